"""Reading a provider's error: what it says, whether to try again, and when."""

import json
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from ..ir.values import Json, as_text
from .protocol import Reply, SeatError

_LATER = "try again later, or raise the seat's `retries`"
_HELP = {
    400: "correct what the provider names; if the prompt is too long, use a model with a larger context",
    401: "check the seat's key; `troth seats` shows which variable holds it",
    402: "add credit to the account, then resume the run",
    403: "check that the key may use this model",
    404: "check the seat's `model` and `base_url`",
    413: "send less, or use a model with a larger context",
    429: "lower the seat's `concurrency` or set `requests_per_minute`, then resume the run",
}


def status_failure(status: int, headers: Mapping[str, str], body: bytes) -> SeatError:
    fault: Json = body.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        fault = json.loads(body)
        fault = fault[0] if isinstance(fault, list) and fault else fault
        fault = _dig(fault, "error") or fault
    wait = _retry_after(headers)
    override = {"true": True, "false": False}.get(headers.get("x-should-retry", "").lower())
    retry = _transient(status) or (status == 402 and wait is not None)
    return _failure(f"answered HTTP {status}", status, fault, retry, override, wait=wait)


def body_failure(fault: Json, reply: Reply) -> SeatError:
    """An error inside an HTTP 200."""
    code = _dig(fault, "code")
    status = code if isinstance(code, int) else 529 if _dig(fault, "type") == "overloaded_error" else 0
    return _failure("reported an error", status, fault, _transient(status), None, reply=reply)


def _failure(
    what: str,
    status: int,
    fault: Json,
    retry: bool,
    override: bool | None,
    *,
    wait: float | None = None,
    reply: Reply | None = None,
) -> SeatError:
    said = as_text(_dig(fault, "message") or fault)
    help = _HELP.get(status, _LATER if retry else "check the seat in troth.yaml against the provider's message")
    for verdict in (_dig(fault, "availability", "retryable"), override):
        retry = verdict if isinstance(verdict, bool) else retry
    signs = (_dig(fault, "type"), _dig(fault, "code"), _dig(fault, "details", "error_code"))
    if "insufficient_quota" in signs or "enforced_spend_limit_reached" in signs:
        retry, help = False, "the account's quota is spent: raise it, then resume the run"
    return SeatError(f"{what}: {said}" if said else what, help, retry=retry, wait=wait, reply=reply)


def _transient(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _dig(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(ValueError):
            if math.isfinite(seconds := float(headers.get(name, "")) * unit):
                return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0)
    return None
