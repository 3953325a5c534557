"""One budget for everything that a run, or a whole batch, spends. It is reserved before anything is sent."""

import asyncio
import time

from msgspec.structs import replace

from ..ir.budgets import Limits
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Spending, Usage
from ..ir.wording import counted
from ..seats.prices import priced, require_price
from ..seats.protocol import Prompt
from ..seats.spec import ModelSpec, SeatSpec

# Reserved for the reply of a seat that sets no `max_tokens`.
_LIKELY_REPLY = 1024
_NOTHING = Spending()


def spent(limit: str, message: str) -> TrothError:
    help = f"raise it with --limit {limit}=N or under `limits` in troth.yaml; no recorded reply is bought again"
    return error(Kind.BUDGET, message, None, help)


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        # A limit that runs share has refused something, so no further run should start.
        self.exhausted = False
        self.used = Spending()
        self._held = Spending()
        self._holders = 0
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
        if made + wanted > limit:
            self.exhausted |= self.limits.calls is not None
            raise spent("calls", f"{wanted:,} more would pass the limit of {counted(limit, 'call')} ({made:,} made)")

    def require_room(self, spec: SeatSpec, prompt: Prompt) -> None:
        """Raise if a call could not fit even alone."""
        if self._metered and (excess := self._excess(self._amount(spec, prompt, reply=0))):
            self.exhausted = True
            raise spent(excess[0], f"the next call could pass the limit of {excess[1]}")

    async def reserve(self, spec: SeatSpec, prompt: Prompt) -> Spending:
        """Wait while calls in flight hold what this one may need."""
        if not self._metered:
            return _NOTHING
        likely = self._amount(spec, prompt, _LIKELY_REPLY)
        while self._holders and self._excess(self._held.plus(likely)):
            self._settled.clear()
            await self._settled.wait()
        self.require_room(spec, prompt)
        self._held, self._holders = self._held.plus(likely), self._holders + 1
        return likely

    def count_call(self, made_by_run: int) -> None:
        self.require_calls(1, made_by_run)
        self.used = replace(self.used, calls=self.used.calls + 1)

    def settle(self, held: Spending, usage: Usage | None) -> None:
        """`usage` is None if the call was not made after all."""
        if usage is not None and self._metered:
            self.used = self.used.plus(held).settled(held.tokens, held.cost, usage)
        if held.tokens:
            self._held, self._holders = self._held.minus(held), self._holders - 1
            self._settled.set()

    def require_within(self) -> None:
        if self._metered and (excess := self._excess(Spending())):
            self.exhausted = True
            raise spent(excess[0], f"the run has passed the limit of {excess[1]}")

    def _excess(self, more: Spending) -> tuple[str, str] | None:
        total, limits = self.used.plus(more), self.limits
        if limits.tokens is not None and total.tokens > limits.tokens:
            return "tokens", f"{limits.tokens:,} tokens ({self.used.tokens:,} used)"
        if limits.cost is not None and total.cost > limits.cost + 1e-12:
            return "cost", f"${limits.cost:g} (${self.used.cost:.4g} spent)"
        return None

    def _amount(self, spec: SeatSpec, prompt: Prompt, reply: int) -> Spending:
        """`reply` is the length to assume where the seat sets no cap."""
        sent, received = prompt.estimated_tokens, (isinstance(spec, ModelSpec) and spec.reply_cap) or reply
        likely = Usage(input_tokens=sent, output_tokens=received, cost=None)
        cost = 0 if self.limits.cost is None and not spec.price else priced(spec, likely).subtotal
        return Spending(tokens=sent + received, cost=cost)
