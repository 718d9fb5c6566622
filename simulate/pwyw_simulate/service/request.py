"""A model, a request to it, and its reply."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import Field, JsonValue, field_validator

from pwyw_simulate.service.endpoint import Endpoint
from pwyw_stats.survey.study.settings import Settings

Message: TypeAlias = dict[str, Any]
CHAT, EMBEDDINGS = "/chat/completions", "/embeddings"
_OURS = (
    "model",
    "messages",
    "input",
    "response_format",
    "stream",
    "n",
    "store",
    "max_tokens",
    "max_completion_tokens",
)
_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_IMAGE_TOKENS = 1000
_Rate = Annotated[float, Field(ge=0)]


class Usage(NamedTuple):
    """`cached` tokens are among the `prompt` ones."""

    prompt: int = 0
    cached: int = 0
    completion: int = 0


class Price(Settings):
    """Per million tokens."""

    input: _Rate
    output: _Rate | None = None
    cached_input: _Rate | None = None

    def of(self, usage: Usage) -> float:
        discount = 0 if self.cached_input is None else (self.input - self.cached_input) * usage.cached
        return (self.input * usage.prompt - discount + (self.output or 0) * usage.completion) / 1e6


class ModelSettings(Settings):
    endpoint: str
    name: str
    price: Price | None = None
    answers: Literal["json", "text"] = "json"
    images: bool = True
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    omit: list[Literal["temperature", "store"]] = Field(default_factory=list)

    @field_validator("parameters")
    @classmethod
    def _not_ours(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in _OURS:
            if name in parameters:
                advice = "; use max_tokens beside name" if "tokens" in name else ""
                raise ValueError(f"{name} cannot be set here{advice}")
        if not isinstance(parameters.get("provider", {}), dict):
            raise ValueError("provider must be a table")
        return parameters


@dataclass(frozen=True, eq=False)
class Model:
    """`label` is its name in the experiment, and in runs."""

    label: str
    settings: ModelSettings
    endpoint: Endpoint

    @property
    def price(self) -> Price | None:
        return self.settings.price or (Price(input=0) if self.endpoint.is_local else None)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """What every chat request to it carries."""
        defaults: dict[str, Any] = {"model": self.settings.name, "temperature": 0, "store": False}
        parameters = {name: value for name, value in defaults.items() if name not in self.settings.omit}
        return parameters | self._routed(self.settings.parameters)

    def chat(
        self, messages: list[Message], max_tokens: int, schema: dict[str, Any] | None = None
    ) -> "Request":
        limit = "max_tokens" if self.endpoint.is_openrouter else "max_completion_tokens"
        body = self.parameters | {limit: max_tokens, "messages": messages}
        if schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        return Request(self, CHAT, body, max_tokens)

    def embedding(self, text: str) -> "Request":
        body = {"model": self.settings.name, "input": text, "encoding_format": "float"}
        return Request(self, EMBEDDINGS, body | self._routed(self.settings.parameters), 0)

    def _routed(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Left alone, OpenRouter drops parameters and uses providers that keep the data."""
        if not self.endpoint.is_openrouter:
            return parameters
        return parameters | {
            "provider": {"require_parameters": True, "data_collection": "deny"}
            | parameters.get("provider", {})
        }


class Request:
    """Stores are keyed by `key`, so changing how it is made needs a new store format."""

    def __init__(self, model: Model, path: str, body: dict[str, Any], max_tokens: int) -> None:
        self.model, self.path, self.body, self.max_tokens = model, path, body, max_tokens
        # Inner keys keep their order, which in a schema decides whether a model reasons before it answers.
        fields = [(_json(name), _json(value)) for name, value in sorted(body.items())]
        pairs = ",".join(f"[{name},{value}]" for name, value in fields)
        self.key = hashlib.sha256(f"[{_json(model.endpoint.base_url + path)},[{pairs}]]".encode()).digest()
        self.content = f"{{{','.join(f'{name}:{value}' for name, value in fields)}}}"

    @property
    def parts(self) -> list[dict[str, Any]]:
        """Every piece of text and every image that is sent."""
        contents = (
            [message["content"] for message in self.body["messages"]]
            if self.path == CHAT
            else [self.body["input"]]
        )
        return [
            part
            for content in contents
            for part in ([{"text": content}] if isinstance(content, str) else content)
        ]

    @property
    def estimated_tokens(self) -> int:
        return sum(
            4 + estimate_tokens(part["text"]) if "text" in part else _IMAGE_TOKENS for part in self.parts
        )


class Reply(NamedTuple):
    """`text` is the message, the refusal, or an embedding as JSON. A plan makes "planned" ones."""

    status: Literal["ok", "refusal", "cut_off", "planned"]
    text: str
    answered_by: str = ""
    provider: str = ""
    usage: Usage = Usage()
    cost: float = 0.0


# Takes a request, and a test of whether a stored reply to it is of any use.
Call: TypeAlias = Callable[[Request, Callable[[Reply], bool]], Reply]


def estimate_tokens(text: str) -> int:
    """Four ASCII characters to a token, and one for each Hangul syllable, which takes three bytes."""
    wide = (len(text.encode()) - len(text)) // 2
    return (len(text) - wide) // 4 + wide
