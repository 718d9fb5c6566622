"""A model, a request to it, and its reply."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from pydantic import Field, JsonValue, field_validator
from pydantic_core import to_json

from pwyw_simulate.errors import ExperimentError
from pwyw_simulate.service.discarded import ADD_ONS, REASONS, AddOn, discarded_fields
from pwyw_simulate.service.endpoint import Endpoint
from pwyw_simulate.service.privacy import secrets_among
from pwyw_stats.messages import listing
from pwyw_stats.survey.study.settings import Settings

Message: TypeAlias = dict[str, Any]
CHAT, EMBEDDINGS = "/chat/completions", "/embeddings"
# A batch costs this share of the usual price.
BATCH_SHARE = 0.5
_RESERVED_FIELDS = (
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
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_IMAGE_TOKENS = 1000
_Rate = Annotated[float, Field(ge=0)]
TokenLimit = Annotated[int, Field(gt=0)]
_MAX_RATE, _MAX_TOKENS = 1e15, 2**63 - 1
# Hosts charge up to this many times the input rate for writing to their cache.
_CACHE_WRITE_FACTOR = 2


class Usage(NamedTuple):
    """The token counts of a call. The `cached` tokens are among those of the `prompt`."""

    prompt: int = 0
    cached: int = 0
    completion: int = 0


def require_token_limit(max_tokens: int) -> None:
    if max_tokens > _MAX_TOKENS:
        raise ExperimentError(f"max_tokens: the limit is {_MAX_TOKENS:,}.")


class Price(Settings):
    """A model's rates per million tokens."""

    input: _Rate
    output: _Rate | None = None
    cached_input: _Rate | None = None
    cache_write: _Rate | None = None

    def of(self, usage: Usage, written: int = 0) -> float:
        """Return the cost of a call, of whose prompt `written` tokens went into the host's cache."""
        read_rate = self.input if self.cached_input is None else self.cached_input
        write_rate = _CACHE_WRITE_FACTOR * self.input if self.cache_write is None else self.cache_write
        prompt = self.input * (usage.prompt - usage.cached - written) + read_rate * usage.cached
        return (prompt + write_rate * written + (self.output or 0) * usage.completion) / 1e6


class ModelSettings(Settings):
    endpoint: str
    name: str
    price: Price | None = None
    answers: Literal["json", "text"] = "json"
    images: bool = True
    max_tokens: TokenLimit | None = None
    parameters: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    omit: list[Literal["temperature", "store", AddOn]] = Field(default_factory=list)

    @field_validator("parameters")
    @classmethod
    def _check_parameters(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for name in _RESERVED_FIELDS:
            if name in parameters:
                advice = "; use max_tokens beside name" if "tokens" in name else ""
                reason = f", because {REASONS[name]}" if name in REASONS else ""
                raise ValueError(f"{name} cannot be set here{reason}{advice}")
        if not isinstance(parameters.get("provider", {}), dict):
            raise ValueError("provider must be a table")
        try:
            json.dumps(parameters, allow_nan=False)
        except ValueError:
            raise ValueError("a request cannot hold nan or inf") from None
        return parameters


@dataclass(frozen=True, eq=False)
class Model:
    """A model on its endpoint. `label` is its name in the experiment and in runs."""

    label: str
    settings: ModelSettings
    endpoint: Endpoint

    def __post_init__(self) -> None:
        # Format 1 allows these, so they are refused when a model is used, and the file still opens.
        if self.settings.price and max(rate or 0 for _, rate in self.settings.price) > _MAX_RATE:
            raise ExperimentError(f"models.{self.label}.price: the limit is {_MAX_RATE:g}.")
        require_token_limit(self.settings.max_tokens or 0)
        if not self.endpoint.has_valid_host:
            raise ExperimentError(f"endpoints.{self.settings.endpoint}.base_url: the host name is not valid.")

    @property
    def price(self) -> Price | None:
        return self.settings.price or (Price(input=0) if self.endpoint.is_local else None)

    @cached_property
    def keys(self) -> list[str]:
        """Every key that goes with this model's requests, and that a server could echo."""
        among_parameters = (value for _, value in secrets_among(self.settings.parameters))
        return " ".join([self.endpoint.unchecked_key, *among_parameters]).replace("Bearer ", "").split()

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """The fields that every chat request to this model carries."""
        defaults: dict[str, Any] = {"model": self.settings.name, "temperature": 0, "store": False}
        parameters = {name: value for name, value in defaults.items() if name not in self.settings.omit}
        return parameters | self._with_routing(self.settings.parameters)

    @cached_property
    def discarded(self) -> dict[str, str]:
        """The fields that would be sent although their results are not kept, each with the reason."""
        fields = discarded_fields(self.settings.parameters)
        return {name: reason for name, reason in fields if name not in self.settings.omit}

    def require_nothing_discarded(self) -> None:
        """Refuse a new call that asks for more than is kept. Replies in a store need no such check."""
        if not self.discarded:
            return
        names = list(self.discarded)
        reasons = "; ".join(dict.fromkeys(self.discarded.values()))
        advice = ""
        if set(names) <= set(ADD_ONS):
            advice = (
                " If a store holds replies that were made with it, keep the setting and add "
                f"{json.dumps(names)} to the model's omit instead: those replies then stay in use."
            )
        raise ExperimentError(
            f"models.{self.label}.parameters: the result of {listing(names, 10)} would be discarded, because "
            f"{reasons}. Remove the setting.{advice}"
        )

    @property
    def is_sampled(self) -> bool:
        """Whether one prompt can bring different replies. A host's own temperature is above 0."""
        return bool(self.parameters.get("temperature") != 0)

    def chat(
        self, messages: list[Message], max_tokens: int, schema: dict[str, Any] | None = None, draw: str = ""
    ) -> "Request":
        """Build a chat request. The name of a `draw` enters its hash, so that draws never share a reply."""
        require_token_limit(max_tokens)
        limit = "max_tokens" if self.endpoint.is_openrouter else "max_completion_tokens"
        body = self.parameters | {limit: max_tokens, "messages": messages}
        if schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            }
        if draw and isinstance(body.get("seed"), int):
            # One seed would bring one reply.
            body["seed"] = zlib.crc32(f"{body['seed']} {draw}".encode()) >> 1
        return Request(self, CHAT, body, max_tokens, draw)

    def embedding(self, text: str) -> "Request":
        body = {"model": self.settings.name, "input": text, "encoding_format": "float"}
        return Request(self, EMBEDDINGS, body | self._with_routing(self.settings.parameters), 0)

    def _with_routing(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Tell OpenRouter not to drop parameters, and not to use providers that train on the data."""
        if not self.endpoint.is_openrouter:
            return parameters
        defaults = {"require_parameters": True, "data_collection": "deny"}
        return parameters | {"provider": defaults | parameters.get("provider", {})}


@dataclass(eq=False, repr=False)
class Request:
    """A request to a model. Its hash, `key`, identifies it in the store and is part of that format."""

    model: Model
    path: str
    body: dict[str, Any]
    max_tokens: int
    draw: str = ""

    def __post_init__(self) -> None:
        self.key = _hash(self.model.endpoint.base_url + self.path, self.body, self.draw)
        # A field that is both set and omitted stays in the hash, so that its stored replies are still found.
        self.body = {name: value for name, value in self.body.items() if name not in self.model.settings.omit}
        self.estimated_tokens = sum(
            _IMAGE_TOKENS if text is None else 4 + estimate_tokens(text) for text in self._parts()
        )

    @property
    def texts(self) -> list[str]:
        """Every piece of text that is sent."""
        return [text or "" for text in self._parts()]

    def _parts(self) -> Iterator[str | None]:
        """Yield each piece of text that is sent, and None for each image."""
        if self.path == EMBEDDINGS:
            yield self.body["input"]
        for message in self.body.get("messages", ()):
            content = message["content"]
            yield from [content] if isinstance(content, str) else (part.get("text") for part in content)

    @property
    def full_cost(self) -> float:
        """The cost if the reply reaches the token limit."""
        price = self.model.price
        return price.of(Usage(self.estimated_tokens, 0, self.max_tokens)) if price else 0.0


class Reply(NamedTuple):
    """A model's reply.

    `text` is the message, the refusal, or an embedding as JSON. The status "planned" marks a placeholder.
    """

    status: Literal["ok", "refusal", "cut_off", "planned"]
    text: str
    answered_by: str = ""
    provider: str = ""
    usage: Usage = Usage()
    cost: float = 0.0


# Takes a request, and a test of whether a stored reply to it is of any use.
Call: TypeAlias = Callable[[Request, Callable[[Reply], bool]], Reply]


def encoded(body: dict[str, Any]) -> bytes:
    return b"{%b}" % b",".join(b"%b:%b" % field for field in _json_fields(body))


def _hash(url: str, body: dict[str, Any], draw: str) -> bytes:
    """Hash the JSON of `[url, [[name, value], ...]]` and then the draw, without copying a long value."""
    digest = hashlib.sha256(b"[" + to_json(url))
    for position, (name, value) in enumerate(_json_fields(body)):
        digest.update((b"],[" if position else b",[[") + name + b",")
        digest.update(value)
    digest.update(b"]]]" + draw.encode())
    return digest.digest()


def _json_fields(body: dict[str, Any]) -> Iterator[tuple[bytes, bytes]]:
    """Yield the name and the value of each field as compact JSON, in the order of the names.

    Inner keys keep their order, which in a schema decides whether a model reasons before it answers.
    Text is written by pydantic, which halves the time of a plan with images. It spells some numbers unlike
    the standard library, so any other field would change the request's hash.
    """
    for name, value in sorted(body.items()):
        is_text = name == "messages" or isinstance(value, str)
        yield to_json(name), to_json(value) if is_text else _ENCODER.encode(value).encode()


def storable(text: str) -> str:
    """Replace characters that cannot be encoded, such as half of an emoji at the token limit."""
    return text.encode(errors="replace").decode()


def estimate_tokens(text: str) -> int:
    """Count a token for every four ASCII characters, and one for each Hangul syllable (three bytes)."""
    wide = (len(text.encode()) - len(text)) // 2
    return (len(text) - wide) // 4 + wide
