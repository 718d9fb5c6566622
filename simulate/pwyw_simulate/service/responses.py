"""What an HTTP response means: a reply, a failure of one call, or a reason to stop."""

import json
import re
from typing import Any, Literal, NamedTuple

from pwyw_simulate.service.request import EMBEDDINGS, Price, Reply, Request, Usage, estimate_tokens

_NO_CREDIT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "project_spend_limit_exceeded",
}
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|not a valid model|model\b.{0,80}(not exist|not found)|unknown model", re.I
)
_BAD_PARAMETER = re.compile(
    r"unsupported_(parameter|value)|unknown_parameter|unrecognized request"
    r"|response_format|json_schema|temperature",
    re.I,
)
_ECHO_LENGTH = 14
_Ending = Literal["ok", "refusal", "cut_off", "error"]


class Failure(NamedTuple):
    """`is_fatal` if every other call to this model would fail alike."""

    reason: str
    is_fatal: bool = False
    cost: float = 0.0


def read_response(request: Request, status: int, content: bytes) -> Reply | Failure:
    body = _json_object(content)
    price = request.model.price or Price(input=0)
    stated = _usage(body)
    billed = price.of(stated) if stated else 0.0
    if status != 200 or body.get("error"):
        return _failure(request, status, body)._replace(cost=billed)
    try:
        outcome, text = _vector(body) if request.path == EMBEDDINGS else _message(body)
    except (LookupError, TypeError, AttributeError, ValueError):
        return Failure(
            "the server answered 200 with something that is not a reply, such as a proxy's page", cost=billed
        )
    usage = stated or Usage(request.estimated_tokens, 0, estimate_tokens(text) if request.max_tokens else 0)
    if outcome == "error":
        return Failure("the model failed in the middle of its reply", cost=price.of(usage))
    answered_by, provider = (_storable(str(body.get(name) or "")) for name in ("model", "provider"))
    return Reply(outcome, _storable(text), answered_by, provider, usage, price.of(usage))


def _storable(text: str) -> str:
    """Half of an emoji, as a token limit can leave it, has no encoding."""
    return text.encode(errors="replace").decode()


def is_out_of_credit(content: bytes) -> bool:
    error = _error(_json_object(content))
    return not _NO_CREDIT.isdisjoint({str(error.get("type")), str(error.get("code"))})


def _json_object(content: bytes) -> dict[str, Any]:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}


def _error(body: dict[str, Any]) -> dict[str, Any]:
    error = body.get("error", body)
    return error if isinstance(error, dict) else {"message": error}


def _vector(body: dict[str, Any]) -> tuple[_Ending, str]:
    vector = [float(value) for value in body["data"][0]["embedding"]]
    return "ok" if vector else "error", json.dumps(vector, allow_nan=False)


def _message(body: dict[str, Any]) -> tuple[_Ending, str]:
    choice = body["choices"][0]
    ending, message = choice.get("finish_reason"), choice["message"]
    content = message.get("refusal") or message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    if ending == "error" or choice.get("error"):
        return "error", text
    if ending == "length":
        return "cut_off", text
    is_refused = ending == "content_filter" or message.get("refusal") or message.get("content") is None
    return "refusal" if is_refused else "ok", text


def _usage(body: dict[str, Any]) -> Usage | None:
    try:
        usage = body["usage"]
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return Usage(int(usage["prompt_tokens"]), int(cached), int(usage.get("completion_tokens") or 0))
    except (LookupError, TypeError, AttributeError, ValueError):
        return None


def _failure(request: Request, status: int, body: dict[str, Any]) -> Failure:
    error, model = _error(body), request.model
    # OpenRouter can answer 200, with the real status inside.
    status = error["code"] if status == 200 and isinstance(error.get("code"), int) else status
    facts = " ".join(str(error.get(name, "")) for name in ("type", "code", "param", "message"))
    said = f"{status}: {_without_echo(str(error.get('message') or 'no explanation'), request)}"
    host = model.endpoint.host
    if status == 401:
        return Failure(f"{host} did not accept the key. Check {model.endpoint.key_variable}", True)
    if status == 402 or not _NO_CREDIT.isdisjoint(facts.split()):
        return Failure(f"the account at {host} is out of credit or over its quota", True)
    if status == 404 or _UNKNOWN_MODEL.search(facts):
        return Failure(
            f"{host} does not offer the model {model.settings.name!r} at this address ({said})", True
        )
    if 300 <= status < 400:
        return Failure(f"{host} redirects elsewhere, and personas go only to the address you gave", True)
    if status == 403 and not re.search("flagged|moderation", facts, re.I):
        return Failure(f"{host} denies access to {model.settings.name!r} ({said})", True)
    if status in (400, 422) and _BAD_PARAMETER.search(facts):
        advice = f'Under [models.{model.label}], see parameters, omit and answers = "text"'
        return Failure(f"{host} rejects a parameter ({said}). {advice}", True)
    return Failure(f"the server answered {said}")


def _without_echo(message: str, request: Request) -> str:
    """Some servers quote the request in an error, and the request holds a persona."""
    plain = re.split(r"[{\[\\\n]", message, maxsplit=1)[0].strip()[:300]
    sent = "\n".join(part.get("text", "") for part in request.parts)
    plain = re.sub(
        r"""(['"`‘“])(.+?)['"`’”]""",
        lambda quoted: "…" if quoted[2].casefold() in sent.casefold() else quoted[0],
        _storable(plain),
    )
    for start in range(len(plain) - _ECHO_LENGTH + 1):
        if plain[start : start + _ECHO_LENGTH] in sent:
            return f"{plain[:start]}…"
    return plain.rstrip(".")
