"""What an HTTP response holds, and what it cost."""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from pwyw_simulate.service.failures import Failure, nested, parsed, read_error, sanitized
from pwyw_simulate.service.privacy import without_keys
from pwyw_simulate.service.request import EMBEDDINGS, Reply, Request, Usage, estimate_tokens, storable

_COMPLETE = {"stop", "eos", "eos_token", "end_turn", "stop_sequence"}
_CUT_OFF = {"length", "max_tokens", "model_length", "repetition"}
_FILTERED = re.compile("content_filter|safety|prohibited_content|recitation|blocklist|refusal|guardrail")
_MAX_COUNT = 1e12
# Kana, Chinese characters and Hangul lie between these code points.
_FIRST_SYLLABLE, _LAST_SYLLABLE = 0x3040, 0xD7AF
_SMALLEST_CONTEXT, _USUAL_CONTEXT = 256, 2048


class ParsedResponse(NamedTuple):
    """A response's outcome, and whether the server ignored the token limit under the name we sent."""

    outcome: Reply | Failure
    ignores_limit: bool = False


def read_response(
    request: Request, status: int, content: bytes, asks_to_wait: bool = False, price_factor: float = 1
) -> ParsedResponse:
    """Parse a response and compute its cost, at `price_factor` times the model's price."""
    body = parsed(content)
    outcome = _outcome(request, status, body, asks_to_wait)
    usage, cost = _bill(request, body, outcome, price_factor)
    is_ollama = nested(body, "system_fingerprint") == "fp_ollama"
    if isinstance(outcome, Reply):
        answered_by, provider = (
            _safe_to_store(str(nested(body, name) or ""), request) for name in ("model", "provider")
        )
        outcome = Reply(outcome.status, outcome.text, answered_by, provider, usage)
        if reason := cut_prompt(request, outcome, is_ollama):
            outcome = Failure(reason)
    overran = _number(body, "usage", "completion_tokens") > request.max_tokens
    return ParsedResponse(outcome._replace(cost=cost), overran or is_ollama)


def cut_prompt(request: Request, reply: Reply, is_ollama: bool = False) -> str:
    """Return the evidence that the server truncated the prompt, or an empty string.

    Ollama truncates a prompt without reporting an error.
    """
    n_read = reply.usage.prompt
    n_sent = request.estimated_tokens
    if request.path == EMBEDDINGS or not n_read:
        return ""
    # A cut prompt often fills the context, which is a power of two.
    fills_context = n_read > _SMALLEST_CONTEXT and any((n_read + off).bit_count() == 1 for off in (0, 1))
    if fills_context and n_read + 1 >= _USUAL_CONTEXT and (is_ollama or request.model.endpoint.is_ollama):
        # Small models spend several tokens on a Korean syllable, so our estimate proves nothing here.
        evidence = f"it read {n_read:,} tokens, which fills its context"
    elif n_read < n_sent and _is_too_few(request, n_read, fills_context):
        evidence = f"it read {n_read:,} of about {n_sent:,} tokens"
    else:
        return ""
    return (
        f"the server cut the prompt short: {evidence}. Give the model a longer context "
        "(in Ollama, OLLAMA_CONTEXT_LENGTH)"
    )


def _is_too_few(request: Request, n_read: int, fills_context: bool) -> bool:
    """Return whether the server read fewer tokens than any tokeniser could make of the prompt.

    A token holds about 4 letters, or 1 or 2 syllables, and never twice as many.
    """
    text = "".join(request.texts)
    code_points = np.frombuffer(text.encode("utf-32-le"), "<u4")
    syllables = int(np.count_nonzero((code_points >= _FIRST_SYLLABLE) & (code_points <= _LAST_SYLLABLE)))
    if fills_context:
        return n_read < len(text) / 5 + syllables / 4
    could_be_cut = n_read >= _SMALLEST_CONTEXT or request.estimated_tokens > _USUAL_CONTEXT
    return could_be_cut and n_read < len(text) / 8 + syllables / 12


def rechecked(request: Request, stored: Reply | None) -> Reply | None:
    """Mark a stored reply as cut off if its prompt was truncated, so that it counts as no answer."""
    reason = cut_prompt(request, stored) if stored else ""
    return stored._replace(status="cut_off", text=reason) if stored and reason else stored


def _outcome(request: Request, status: int, body: Any, asks_to_wait: bool) -> Reply | Failure:
    failed = next((part for part in (body, nested(body, "choices", 0)) if nested(part, "error")), None)
    if status != 200 or failed or nested(body, "object") == "error":
        return read_error(request, status, failed or body, asks_to_wait)
    try:
        return _vector(body) if request.path == EMBEDDINGS else _message(request, body["choices"][0])
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        return Failure("the server answered 200 with something that is not a reply, such as a proxy's page")


def _vector(body: dict[str, Any]) -> Reply | Failure:
    vector = [float(value) for value in body["data"][0]["embedding"]]
    return Reply("ok", json.dumps(vector, allow_nan=False)) if vector else Failure("the embedding is empty")


def _message(request: Request, choice: dict[str, Any]) -> Reply | Failure:
    finish_reason = str(choice.get("finish_reason") or "").lower()
    message = choice.get("message") or {}
    content = message.get("refusal") or message.get("content") or ""
    if not isinstance(content, str):
        content = "".join(part.get("text", "") for part in content if part.get("type", "text") == "text")
    text = _safe_to_store(content, request)
    if finish_reason in _CUT_OFF:
        return Reply("cut_off", text)
    if _FILTERED.match(finish_reason) or message.get("refusal"):
        return Reply("refusal", text)
    # Where a server gives no reason, a JSON object that closes is known to be whole.
    if finish_reason in _COMPLETE or (not finish_reason and isinstance(parsed(text), dict)):
        return Reply("refusal" if choice["message"].get("content") is None else "ok", text)
    return Failure(
        f"the model did not finish its reply (finish_reason: {sanitized(finish_reason, request) or 'none'})"
    )


def _bill(
    request: Request, body: object, outcome: Reply | Failure, price_factor: float
) -> tuple[Usage, float]:
    """Return a call's tokens and cost. Where counts disagree or are missing, take the higher cost."""
    stated = nested(body, "usage")
    prompt = count_in(stated, "prompt_tokens")
    completion = count_in(stated, "completion_tokens")
    details = nested(stated, "prompt_tokens_details")
    cached = max(count_in(details, "cached_tokens"), count_in(stated, "cache_read_input_tokens"))
    written = max(count_in(details, "cache_write_tokens"), count_in(stated, "cache_creation_input_tokens"))
    thinking = count_in(stated, "completion_tokens_details", "reasoning_tokens")
    if thinking > completion:
        # This server counts reasoning beside the completion, not within it.
        completion += thinking
    completion = max(completion, count_in(stated, "total_tokens") - prompt)
    if cached + written > prompt:
        # This server counts its cache beside the prompt, not within it.
        prompt += cached + written
    usage = billed = Usage(prompt, cached, completion)
    if not prompt and (nested(body, "choices", 0) or nested(body, "data", 0)):
        n_visible = estimate_tokens(outcome.text) if isinstance(outcome, Reply) and request.max_tokens else 0
        usage = Usage(request.estimated_tokens, 0, completion or n_visible)
        billed = usage._replace(completion=completion or max(n_visible, request.max_tokens))
    if price_factor < 1 and (request.model.endpoint.is_groq or nested(body, "x_groq")):
        # Groq's discount for a batch replaces that for a cached prompt.
        billed = billed._replace(cached=0)
    price = request.model.price
    cost = price_factor * price.of(billed, written) if price else 0.0
    return usage, max(cost, _number(stated, "cost"))


def _safe_to_store(text: str, request: Request) -> str:
    return without_keys(storable(text), request.model.keys)


def count_in(body: object, *path: str) -> int:
    return int(_number(body, *path))


def _number(part: object, *path: str) -> float:
    """Return a count or a charge from a response, or 0 if it is missing or implausible."""
    try:
        number = float(nested(part, *path))
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return number if 0 < number < _MAX_COUNT else 0.0
