"""One run's check expressions: the data that they see, why one is false, and whether a reply is to blame."""

import json
from collections.abc import Callable, Sequence

from msgspec import Struct

from ..ir.asks import Ask
from ..ir.source import Code
from ..ir.values import Json, strings_in
from ..ir.wording import excerpt
from ..linker.plan import Plan
from ..loops.expressions import Applied, Callback, Choice, Every, HelperCall, Junction, Plain, form_of
from ..loops.summary import summarise
from ..sandbox.checks import CheckContext, CheckSetup, Evaluation
from ..sandbox.client import Sandbox
from ..sandbox.pool import PastLimit

# Wraps an expression so that the parameters of the callbacks around it are bound.
Scope = Callable[[str], str]


class Evidence(Struct):
    context: CheckContext
    notes: list[str] = []
    call: str | None = None

    async def gather(self, expression: str, scope: Scope) -> None:
        match form_of(expression):
            case Junction(both, sides):
                for side in sides:
                    if not await self._holds(side, scope):
                        await self.gather(side, scope)
                        if both:
                            return
            case Choice(test, then, otherwise):
                await self.gather(then if await self._holds(test, scope) else otherwise, scope)
            case Every(items, test):
                await self._gather_every(items, test, scope)
            case Applied(function, arguments):
                await self._gather_within(function, arguments, scope)
            case HelperCall(text):
                self.notes += filter(None, [(await self._evaluate(text, scope)).reason])
            case Plain(operands):
                for operand in operands:
                    await self._show(operand, scope)

    async def _gather_every(self, items: str, test: Callback, scope: Scope) -> None:
        search = f"{items}.findIndex((...item) => !({test.text})(...item))"
        index = (await self.context.evaluate([scope(search)], values=True))[0].value
        if not isinstance(index, int) or index < 0:
            return
        await self._show(f"{items}[{index}]", scope)
        await self._gather_within(test, f"({items}[{index}], {index}, {items})", scope)

    async def _gather_within(self, function: Callback, arguments: str, scope: Scope) -> None:
        if function.body is not None:
            await self.gather(function.body, lambda text: scope(f"({function.parameters} => ({text})){arguments}"))

    async def _holds(self, text: str, scope: Scope) -> bool:
        return (await self.context.evaluate([scope(f"Boolean({text})")]))[0].value is True

    async def _show(self, text: str, scope: Scope) -> None:
        if (found := await self._evaluate(text, scope)).error is None:
            self.notes.append(f"`{excerpt(' '.join(text.split()), 80)}` is {found.shown}")

    async def _evaluate(self, text: str, scope: Scope) -> Evaluation:
        [found] = await self.context.evaluate([scope(text)])
        self.call = self.call or found.call
        return found


class Failure(Struct, frozen=True):
    """Why a check is not `true`."""

    verb: str
    notes: tuple[str, ...]
    call: str | None


def _setup(plan: Plan) -> CheckSetup:
    composite, inputs = plan.composite, plan.target.input_names
    summary = summarise(composite.loop.text)
    # Where the state escapes analysis, any word of the loop may be a field that is not yet set.
    state = {"result", *inputs, *summary.state_fields(composite), *(summary.words if summary.state_escapes else ())}
    fields = {"input": inputs, "state": sorted(state)}
    has_proofs = any(clause.flow_rules for clause in plan.target.clauses)
    return CheckSetup(sorted(summary.call_groups(composite)), fields, plan.target.definitions, frozen=has_proofs)


class Expressions:
    def __init__(self, sandbox: Sandbox, plan: Plan, data: dict[str, Json]) -> None:
        self.context = CheckContext(sandbox, plan.composite, plan.compiled(_setup), {"input": plan.input, **data})
        self._sandbox = sandbox

    async def evaluate(self, codes: Sequence[Code], *, values: bool = False) -> list[Evaluation]:
        if not codes:
            return []
        try:
            return await self.context.evaluate([code.text for code in codes], values=values)
        except PastLimit as past:
            subject = "this check" if len(codes) == 1 else "this check, or one after it,"
            raise self._sandbox.limit_error(subject, past, codes[0].span) from None

    async def objection(self, call: Ask, reply: Json, codes: Sequence[Code]) -> str | None:
        """Why a reply is not accepted, in words for the seat that gave it."""
        with self.context.about(call):
            self.context.define("reply", json.dumps(reply))
            for code, found in zip(codes, await self.evaluate(codes, values=True), strict=True):
                if isinstance(found.value, str) and found.value.strip():
                    return excerpt(found.value, 2000)
                if found.value is not True:
                    return f"it does not pass the check `{excerpt(' '.join(code.text.split()), 400)}`"
        return None

    async def failure(self, code: Code, found: Evaluation, scope: Scope = str) -> Failure | None:
        if found.value is True:
            return None
        if found.error is not None:
            return Failure("threw", (found.error,), None)
        if found.value is not False:
            return Failure("is not a boolean", (f"it is {found.shown}",), None)
        evidence = Evidence(self.context)
        try:
            await evidence.gather(code.text, scope)
        except PastLimit:
            evidence.notes.append("working out why took too long")
        return Failure("is false", tuple(dict.fromkeys(evidence.notes)), evidence.call)


class Latest(Struct, frozen=True):
    """The reply that the loop was given last."""

    call: str
    reply: Json

    def shows_in(self, value: Json) -> bool:
        """Whether the value is that reply, or has one of its texts."""
        texts = {text.strip() for text in strings_in(self.reply)} - {""}
        return value == self.reply or any(text.strip() in texts for text in strings_in(value))


async def reply_at_fault(context: CheckContext, code: Code, latest: Latest, *, invariant: bool) -> str | None:
    """The call whose reply makes a check false, even without the requests that the loop went on to make."""
    try:
        [again] = await context.evaluate([code.text], after=latest.call)
        if again.value is not False:
            return None
        if {"result", "state"}.isdisjoint(again.reads):
            return latest.call if invariant and again.heard else again.heard
        if again.heard:  # It compares the result with the replies, which is a promise about the loop.
            return None
        [result] = await context.evaluate(["result"], values=True)
    except PastLimit:
        return None
    return latest.call if latest.shows_in(result.value) else None
