"""Reading a provider's error: what it says, whether to try again, and when."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ..ir.values import Json, as_text
from .protocol import Reply, SeatError

FILTER_HELP = "the provider's filter objects to the text: reword it, change the filter's settings, or use another model"
CONTEXT_HELP = "send less, or use a model with a larger context"
_LATER = "try again later, or raise the seat's `retries`"
_QUOTA = "the account's quota is spent: raise it, then resume the run"
_BY_STATUS = {
    400: "correct what the provider names; a field set to null in the seat's `extra_body` is left out",
    401: "check the seat's key; `troth seats` shows where it comes from",
    402: "add credit to the account, then resume the run",
    403: "check that the key may use this model",
    404: "check the seat's `model` and `base_url`",
    407: "give the proxy's name and password in its address",
    413: CONTEXT_HELP,
    429: "the provider limits this key's rate: resume the run later, or ask it for a higher limit",
}
# No other attempt would get past these.
_BY_CODE = {
    **dict.fromkeys(("insufficient_quota", "enforced_spend_limit_reached"), _QUOTA),
    **dict.fromkeys(("context_length_exceeded", "exceed_context_size_error", "request_too_large"), CONTEXT_HELP),
    **dict.fromkeys(("content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation"), FILTER_HELP),
}


_IMPLIED = {
    "overloaded_error": 529,
    "api_error": 500,
    "server_error": 500,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
# Some providers say these with a 400.
_ABOUT_SEAT = re.compile(
    r"api[ _]key|credit balance|valid model|model\b.{0,80}(not found|does not exist)", re.IGNORECASE
)


class Refusal(SeatError):
    """A provider's own error. `words` are those of its message, which may name a field of the request.

    It is `explained` if its code says what is wrong.
    """

    words: frozenset[str] = frozenset()
    explained = False


def status_failure(status: int, headers: Mapping[str, str], body: bytes, route: str) -> Refusal:
    fault: Json = body.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        fault = _unwrapped(json.loads(body))
    failure = _failure(f"answered HTTP {status}{route}", status, fault)
    if (wait := _retry_after(headers)) is not None:
        failure.wait, failure.retry = wait, failure.retry or (status == 402 and not failure.explained)
    if not failure.explained:
        failure.retry = {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower(), failure.retry)
    return failure


def body_failure(fault: Json, reply: Reply) -> Refusal:
    """An error inside an HTTP 200."""
    code = dig(fault, "code")
    implied = _IMPLIED.get(str(dig(fault, "type"))) or _IMPLIED.get(str(code), 0)
    failure = _failure("reported an error", code if isinstance(code, int) else implied, fault)
    failure.reply = reply
    return failure


def dig(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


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
    is_about_seat = known == _QUOTA or status in (401, 402, 403, 404, 407, 429) or status >= 500
    is_about_seat |= bool(_ABOUT_SEAT.search(said[:2000]))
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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None
