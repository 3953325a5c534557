"""Why a check is false: the part of it that failed, and the values in that part."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ..ir.wording import excerpt
from ..loops.expressions import Applied, Callback, Choice, Every, HelperCall, Junction, Plain, form_of
from ..sandbox.checks import CheckContext, Evaluation

# Wraps an expression so that the parameters of the callbacks around it are bound.
Scope = Callable[[str], str]


@dataclass
class Evidence:
    context: CheckContext
    notes: list[str] = field(default_factory=list)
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
