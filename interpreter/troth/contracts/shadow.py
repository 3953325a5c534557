"""A copy of a loop that gets the real replies, one source perturbed, and never calls a model."""

import asyncio
from collections.abc import Callable
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Ask, Delivery
from ..ir.errors import TrothError
from ..ir.texts import Texts
from ..ir.values import strings_in
from ..linker.plan import Plan
from ..loops.flows import vocabulary
from ..loops.scopes import may_share_realm
from ..sandbox.client import Sandbox
from ..sandbox.loop import Loop, SlotWatch, Step
from .perturb import Perturbation, has_field


class Turn(Struct, frozen=True):
    """One step of the real loop: the call that was answered, unless it is the first, and what it then asked."""

    answered: tuple[Ask, Delivery] | None
    requests: list[Ask]


class Secret(Struct, frozen=True):
    """What is perturbed: an input, or the replies to some calls; all of it, or the field at `path`.

    If it `spreads`, so is the whole reply to each request that the change has altered.
    """

    input: str | None = None
    covers: Callable[[Ask], bool] = lambda call: False
    path: tuple[str, ...] = ()
    spreads: bool = False


# The stack tells a retry, say, from the next question to the same slot.
_role = attrgetter("slot", "index", "lane", "stack")


class Shadow:
    """It is retired, which is never a leak, once it stops making the same calls as the real loop."""

    def __init__(self, sandbox: Sandbox, plan: Plan, watch: SlotWatch | None, secret: Secret, style: str) -> None:
        self.style = style
        self.retired: str | None = None
        # Its versions of the latest turn's requests, by ordinal, as far as it kept in step.
        self.twins: dict[int, Ask] = {}
        self._loop = Loop(sandbox, plan.composite, Texts(), "", may_share_realm(plan.composite.loop.text))
        self._plan = plan
        self._watch = watch
        self._secret = secret
        self._altered: set[int] = set()
        self._known = vocabulary(plan.composite.loop.text)
        if secret.input is None:  # A reply may be expected to be one of the labels that the input lists.
            labels = {text.lower() for text in strings_in(plan.input) if len(text) < 40 and " " not in text}
            self._known = replace(self._known, verdicts=self._known.verdicts | labels)
        self._position = 0
        self._stepping = asyncio.Lock()

    async def catch_up(self, turns: list[Turn]) -> None:
        async with self._stepping:
            while self._position < len(turns) and not self.retired:
                turn = turns[self._position]
                self._position += 1
                try:
                    step = await self._step(turn)
                except TrothError:
                    step = None
                self._compare(turn.requests, step)
        if self.retired:
            self.close()

    def close(self) -> None:
        self._loop.close()

    async def _step(self, turn: Turn) -> Step:
        secret = self._secret
        if turn.answered is None:
            input = self._plan.input
            if secret.input in input:
                input[secret.input] = Perturbation(self.style, self._known, 0).apply(input[secret.input], secret.path)
            return await self._loop.start(self._plan.first_state(input), self._plan.slots, self._watch)
        call, delivery = turn.answered
        if call.ordinal in self._altered or secret.covers(call):
            # A slot that was handed on may have its reply anywhere in the result.
            whole = call.ordinal in self._altered or (call.reaches and not has_field(delivery.reply, secret.path))
            path = () if whole else secret.path
            change = Perturbation(self.style, self._known, call.ordinal).apply
            if delivery.has_reply:
                delivery = replace(delivery, reply=change(delivery.reply, path))
            if delivery.error is not None and not path:
                delivery = replace(delivery, error=change(delivery.error))
        return await self._loop.deliver(delivery)

    def _compare(self, real: list[Ask], step: Step | None) -> None:
        self.twins = {}
        if step is None or step.failure:
            self.retired = "threw" if step else "went past a limit"
            return
        # A secret may decide which calls are made. That shifts the others, without shaping any.
        fewer = len(step.requests) < len(real)
        shifted = {theirs.body.json.key for theirs in step.requests} if len(step.requests) > len(real) else set()
        for ours, theirs in zip(real, step.requests, strict=False):
            if _role(ours) != _role(theirs) or (
                ours.body.json.key != theirs.body.json.key and (fewer or ours.body.json.key in shifted)
            ):
                break
            self.twins[ours.ordinal] = theirs
            if self._secret.spreads and ours.body.json.key != theirs.body.json.key:
                self._altered.add(ours.ordinal)
        if not len(self.twins) == len(real) == len(step.requests):
            self.retired = "made other calls"
