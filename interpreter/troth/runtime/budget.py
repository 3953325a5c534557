"""One budget for everything that a run, or a whole batch, spends. It is reserved before anything is sent."""

import asyncio
import math
import re
import time

from msgspec import Struct
from msgspec.structs import replace

from ..ir.budgets import Limits
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Spending, Usage
from ..ir.values import as_text
from ..ir.wording import counted
from ..seats.prices import priced, require_price
from ..seats.protocol import Prompt, Reply
from ..seats.spec import ModelSpec, SeatSpec

# The cap on the reply of a model whose own limit is not known.
_DEFAULT_CAP = 16_000
# Reserved for the reply of a function or a command, which takes no cap.
_LIKELY_REPLY = 1024
# What a server is taken to add around a prompt, until it has reported on one.
_FRAMING = 10
_WORD = re.compile(r"\w+|[^\w\s]+")


class Reservation(Struct, frozen=True):
    """What is `held` for a prompt of `sent` tokens and its reply. It `is_short` if the budget lowered the `cap`.

    Other calls keep clear of its `worst` case, in which each byte of the prompt is a token.
    """

    held: Spending = Spending()
    sent: int = 0
    cap: int | None = None
    is_short: bool = False
    worst: Spending = Spending()


NOTHING = Reservation()


def spent(limit: str, message: str, *notes: str) -> TrothError:
    help = f"raise it with --limit {limit}=N or under `limits` in troth.yaml; no recorded reply is bought again"
    return error(Kind.BUDGET, message, None, help, *notes)


class Budget:
    """One that `is_share` of a larger one refuses a call rather than lower its cap, since more can be had."""

    def __init__(self, limits: Limits, *, is_share: bool = False) -> None:
        self.limits = limits
        self._is_share = is_share
        # By seat, the most that it has counted above the estimate of a prompt: in tokens, and as a multiple.
        self._above: dict[str, tuple[int, float]] = {}
        # A limit that runs share has refused something, so no further run should start.
        self.exhausted = False
        self.used = Spending()
        self._held = Spending()
        self._holders = self._unanswered = 0
        self._settled = asyncio.Event()
        self._start = time.monotonic()
        self._metered = limits.tokens is not None or limits.cost is not None

    def carry(self, earlier: Spending, seconds: float = 0) -> None:
        """Count what was spent before a resume, or on another machine."""
        self.used = self.used.plus(earlier)
        self._start -= seconds

    @property
    def seconds_left(self) -> float | None:
        return None if self.limits.seconds is None else self.limits.seconds - (time.monotonic() - self._start)

    def admit(self, spec: SeatSpec) -> None:
        if self.limits.cost is not None:
            require_price(spec)

    def require_calls(self, wanted: int, made_by_run: int) -> None:
        made = made_by_run if self.limits.calls is None else self.used.calls
        limit = self.limits.calls_per_run
        if wanted and made + wanted > limit:
            self.exhausted |= self.limits.calls is not None
            raise spent("calls", f"{wanted:,} more would pass the limit of {counted(limit, 'call')} ({made:,} made)")

    def require_room(self, spec: SeatSpec, prompt: Prompt) -> None:
        """Raise if a prompt could not fit even alone."""
        if self._metered:
            self._require(self._amount(spec, prompt.estimated_tokens, 0))

    async def reserve(self, spec: SeatSpec, prompt: Prompt, *, is_tool: bool) -> Reservation:
        """Wait while calls in flight hold what it may need. Alone, it gets what is left. A tool uses no tokens."""
        if not self._metered:
            return NOTHING
        sent, wanted = (0, 0) if is_tool else (prompt.estimated_tokens, _LIKELY_REPLY)
        if is_model := isinstance(spec, ModelSpec):
            wanted = spec.reply_cap or spec.dialect.max_tokens or _DEFAULT_CAP
        while True:
            tokens, times = self._above.get(spec.name, (_FRAMING, math.inf))
            most = math.ceil(min(sent + tokens, sent * times)) if is_model else sent
            whole, worst = self._amount(spec, most, wanted), self._amount(spec, max(most, 3 * sent), wanted)
            if not (self._holders and self._excess(self._held.plus(worst))):
                break
            self._settled.clear()
            await self._settled.wait()
        self._require(whole if self._is_share else self._amount(spec, most, int(is_model)))
        reply = self._affordable(self._amount(spec, most, 0), whole, wanted) if self._excess(whole) else wanted
        held = self._amount(spec, most, reply)
        self._held, self._holders = self._held.plus(worst), self._holders + 1
        return Reservation(held, sent, reply if is_model else None, is_model and reply < wanted, worst)

    def too_short(self, spec: SeatSpec, reserved: Reservation) -> TrothError:
        """For a reply that did not fit its lowered cap."""
        self.exhausted = True
        is_tokens = self.limits.tokens is not None and self.limits.tokens - self.used.tokens < reserved.held.tokens
        name = "tokens" if is_tokens or self.limits.cost is None else "cost"
        room = f"left room for a reply of {counted(reserved.cap or 0, 'token')}"
        return spent(name, f"the limit of {self._standing(name)} {room}, and seat `{spec.name}` needs more")

    def count_call(self, made_by_run: int) -> None:
        self.require_calls(1, made_by_run)
        self.used = replace(self.used, calls=self.used.calls + 1)

    def estimate(self, spec: SeatSpec, reserved: Reservation, reply: Reply, *, is_cut: bool) -> Spending | None:
        """What to count for a reply whose seat has not said how many tokens it took."""
        usage, is_answer = reply.usage, is_cut or reply.content is not None
        if usage.input_tokens and reserved.cap:
            (tokens, times), counted, sent = self._above.get(spec.name, (0, 1.0)), usage.input_tokens, reserved.sent
            self._above[spec.name] = max(tokens, counted - sent), max(times, counted / sent)
        if not (reserved.sent and is_answer) or (usage.input_tokens and usage.output_tokens):
            return None
        text = as_text(reply.content) + "".join(map(as_text, reply.calls))
        likely = max(len(text.encode(errors="replace")) // 3, sum(1 for _ in _WORD.finditer(text)))
        received = reserved.cap if reserved.cap and (is_cut or likely > reserved.cap) else likely
        amount = self._amount(spec, usage.input_tokens or reserved.sent, usage.output_tokens or received)
        return replace(amount, cost=max(amount.cost, usage.subtotal))

    def settle(self, reserved: Reservation, used: Usage | Spending | None) -> None:
        """`used` is None if the call was not made after all."""
        if reserved is NOTHING:
            return
        held = reserved.held
        if isinstance(used, Usage):
            self._unanswered += bool(used.unpriced_calls and not used.input_tokens and held.tokens)
            self.used = self.used.plus(held).settled(held.tokens, held.cost, used)
        elif used is not None:
            self.used = self.used.plus(used)
        self._held, self._holders = self._held.minus(reserved.worst), self._holders - 1
        self._settled.set()

    def require_within(self) -> None:
        if self._metered:
            self._require(Spending(), "the run has passed")

    def _require(self, more: Spending, what: str = "the next call could pass") -> None:
        if name := self._excess(more):
            self.exhausted = True
            lost = f"that includes the reserve for {counted(self._unanswered, 'request')} that timed out or was lost"
            raise spent(name, f"{what} the limit of {self._standing(name)}", *[lost] * bool(self._unanswered))

    def _excess(self, more: Spending) -> str | None:
        """The limit that it would pass."""
        total, limits = self.used.plus(more), self.limits
        if limits.tokens is not None and total.tokens > limits.tokens:
            return "tokens"
        return "cost" if limits.cost is not None and total.cost > limits.cost + 1e-12 else None

    def _standing(self, limit: str) -> str:
        if limit == "tokens":
            return f"{self.limits.tokens:,} tokens ({self.used.tokens:,} used)"
        return f"${self.limits.cost:g} (${self.used.cost:.4g} spent)"

    def _affordable(self, prompt: Spending, whole: Spending, wanted: int) -> int:
        """The longest reply that fits. `whole` is the prompt with a reply of `wanted` tokens."""
        spent, limits, most = self.used.plus(prompt), self.limits, wanted
        if limits.tokens is not None:
            most = min(most, limits.tokens - spent.tokens)
        if limits.cost is not None and whole.cost > prompt.cost:
            most = min(most, math.floor((limits.cost + 1e-12 - spent.cost) / (whole.cost - prompt.cost) * wanted))
        return max(most, 1)

    def _amount(self, spec: SeatSpec, sent: int, received: int) -> Spending:
        likely = Usage(input_tokens=sent, output_tokens=received, cost=None)
        cost = 0 if self.limits.cost is None and not spec.price else priced(spec, likely).subtotal
        return Spending(tokens=sent + received, cost=cost)
