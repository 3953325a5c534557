"""Reading a provider's error: what it says, whether to try again, and when."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import TypeVar

from ..ir.values import Json, as_text
from .protocol import Reply, SeatError

T = TypeVar("T")

FILTER_HELP = "the provider's filter objects to the text: reword it, change the filter's settings, or use another model"
CONTEXT_HELP = "send less, or use a model with a larger context"
TOOL_HELP = "make the tool's description plainer, or use a model and a server that are made for tools"
_LATER = "try again later, or raise the seat's `retries`"
_QUOTA = "the account's quota is spent: raise it, then resume the run"
_KEY = "check the seat's key; `troth seats` shows where it comes from"
_MODEL = "check the seat's `model` and `base_url`"
_BY_STATUS = {
    400: "correct what the provider names; a field set to null in the seat's `extra_body` is left out",
    401: _KEY,
    402: "add credit to the account, then resume the run",
    403: "check that the key may use this model",
    407: "give the proxy's name and password in its address",
    413: CONTEXT_HELP,
    429: "the provider limits this key's rate: resume the run later, or ask it for a higher limit",
    **dict.fromkeys((301, 302, 307, 308, 404, 405), _MODEL),
}
# No other attempt would get past these.
_BY_CODE = {
    **dict.fromkeys(("insufficient_quota", "enforced_spend_limit_reached", "billing_error"), _QUOTA),
    **dict.fromkeys(("context_length_exceeded", "exceed_context_size_error", "request_too_large"), CONTEXT_HELP),
    **dict.fromkeys(("content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation"), FILTER_HELP),
    "tool_use_failed": TOOL_HELP,
}
# Many providers answer 400 to everything, and give the cause only in words.
_BY_WORDS = {
    CONTEXT_HELP: r"\b(prompt|input|messages|conversation)\b( token count| length)?( is| are)? too (long|large)"
    r"|\bcontext[ _](length|window|size|limit)|too[ _]many[ _](prompt[ _]|input[ _])?tokens"
    r"|(input|prompt) (token count|length|tokens).{0,40} exceed|maximum prompt length",
    _QUOTA: r"credit balance|insufficient (balance|credits|funds)",
    _KEY: r"api[ _-]?key|authentication",
    _MODEL: r"(invalid|unknown|not a valid) model|model\b.{0,80}(not[ _]found|does not exist)|model_not_found",
}
# What an error inside an HTTP 200 would have been.
_IMPLIED = {
    429: r"rate.?limit|slow.?down|resource.?exhausted",
    503: r"overload|unavailable|server.?error|internal|time.?out|timed out|api_error|upstream|try again",
}


class Refusal(SeatError):
    """A provider's own error. `words` are those of its message, which may name a field of the request.

    It is `explained` if its code or its words say what is wrong.
    """

    words: frozenset[str] = frozenset()
    explained = False


def status_failure(status: int, headers: Mapping[str, str], body: bytes, route: str) -> Refusal:
    fault: Json = body.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        fault = _unwrapped(json.loads(body))
    failure = _failure(f"answered HTTP {status}{route}", status, fault)
    if (wait := retry_after(headers)) is not None:
        failure.wait, failure.retry = wait, failure.retry or (status == 402 and not failure.explained)
    if not failure.explained:
        failure.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower(), failure.retry)
    return failure


def body_failure(fault: Json, reply: Reply) -> Refusal:
    """An error inside an HTTP 200."""
    stated = (str(dig(fault, key)) for key in ("status_code", "status", "code"))
    status = next((int(one) for one in stated if re.fullmatch(r"[45]\d\d", one)), None)
    kind = _kind(fault) or as_text(fault)
    failure = _failure("reported an error", status or _first_match(_IMPLIED, kind) or 0, fault)
    failure.reply = reply
    return failure


def dig(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _kind(fault: Json) -> str:
    return " ".join(one for key in ("type", "code", "status") if isinstance(one := dig(fault, key), str))


def _first_match(patterns: Mapping[T, str], text: str) -> T | None:
    return next((key for key, pattern in patterns.items() if re.search(pattern, text[:2000], re.IGNORECASE)), None)


def _unwrapped(body: Json) -> Json:
    body = body[0] if isinstance(body, list) and body else body
    return dig(body, "error") or body


def _failure(what: str, status: int, fault: Json) -> Refusal:
    """A router passes on the error of the provider behind it."""
    faults = [fault]
    if upstream := dig(fault, "metadata", "raw"):
        with suppress(ValueError, TypeError, RecursionError):
            upstream = json.loads(upstream)
        faults.append(_unwrapped(upstream))
    said = ": ".join(filter(None, (as_text(dig(one, "message") or one) for one in faults)))
    known = next(filter(None, map(_known_help, faults)), None)
    if status in (0, 400, 422):
        known = known or _first_match(_BY_WORDS, f"{_kind(fault)} {said}")
    retryable = dig(fault, "availability", "retryable")
    if not isinstance(retryable, bool):
        retryable = status in (408, 409, 429) or status >= 500
    retry = retryable and not known
    otherwise = _LATER if retry else "check the seat in troth.yaml against the provider's message"
    wait = next((wait for one in faults for wait in _retry_delays(one)), None)
    failure = Refusal(
        f"{what}: {said}" if said else what, known or _BY_STATUS.get(status, otherwise), retry=retry, wait=wait
    )
    failure.status, failure.explained = status, bool(known)
    failure.is_slip = known == TOOL_HELP
    failure.is_too_long, failure.is_unexplained = failure.help == CONTEXT_HELP, status in (400, 422) and not known
    is_about_seat = known in (_QUOTA, _KEY, _MODEL) or status in (401, 402, 403, 404, 407, 429) or status >= 500
    failure.outage |= is_about_seat and known not in (FILTER_HELP, CONTEXT_HELP)
    failure.words = frozenset(re.findall(r"\w+", f"{dig(fault, 'param')} {said[:2000]}"))
    return failure


def _known_help(fault: Json) -> str | None:
    quotas = (dig(one, "quotaId") for detail in _listed(fault, "details") for one in _listed(detail, "violations"))
    if any("PerDay" in str(quota) for quota in quotas):
        return "the day's quota is spent: raise it, or resume the run when it renews"
    if dig(fault, "metadata", "flagged_input"):
        return FILTER_HELP
    if str(dig(fault, "message") or fault).startswith(
        "Request too large"
    ):  # For the rate limit, however long one waits.
        return CONTEXT_HELP
    codes = (
        dig(fault, "type"),
        dig(fault, "code"),
        dig(fault, "details", "error_code"),
        dig(fault, "innererror", "code"),
    )
    return next((_BY_CODE[code] for code in map(str, codes) if code in _BY_CODE), None)


def _listed(value: Json, key: str) -> list[Json]:
    return found if isinstance(found := dig(value, key), list) else []


def _retry_delays(fault: Json) -> Iterator[float]:
    for detail in _listed(fault, "details"):
        if delay := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)s", str(dig(detail, "retryDelay"))):
            yield float(delay[1])


def retry_after(headers: Mapping[str, str]) -> float | None:
    """A wait of zero says nothing: some servers send it beside a real one."""
    waits = []
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            waits.append(float(headers.get(name, "")) * unit)
    with suppress(ValueError, OverflowError):
        waits.append(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return next((wait for wait in waits if 0 < wait < math.inf), None)
