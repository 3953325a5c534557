"""One run's check expressions, and the data that they see."""

import json
from collections.abc import Sequence

from ..ir.frozen import frozen
from ..ir.source import Code
from ..ir.values import Json
from ..ir.wording import excerpt
from ..linker.inputs import input_names
from ..linker.plan import Plan
from ..loops.summary import summarise
from ..sandbox.checks import CheckContext, CheckSetup, Evaluation, Seen
from ..sandbox.client import Sandbox
from ..sandbox.worker import PastLimit
from .evidence import Evidence, Scope


@frozen(slots=True)
class Failure:
    """Why a check is not `true`."""

    verb: str
    notes: tuple[str, ...]
    call: str | None


def _setup(plan: Plan) -> CheckSetup:
    composite, inputs = plan.composite, input_names(plan.target)
    summary = summarise(composite.loop.text)
    # Where the state escapes analysis, any word of the loop may be a field that is not yet set.
    state = {"result", *inputs, *summary.state_fields(composite), *(summary.words if summary.state_escapes else ())}
    definitions = "\n;\n".join(code.text for code in plan.target.definitions) + "\n"
    return CheckSetup(sorted(summary.call_groups(composite)), {"input": inputs, "state": sorted(state)}, definitions)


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

    async def failure_on(self, call: Seen, code: Code) -> Failure | None:
        """Why an expression about one call is not true."""
        with self.context.about(call):
            [found] = await self.evaluate([code])
            return await self.failure(code, found)

    async def objection(self, call: Seen, reply: Json, codes: Sequence[Code], *, quotes: bool) -> str | None:
        """Why a reply is not accepted, in words for the seat that gave it. They are the check's own if it `quotes`."""
        with self.context.about(call):
            self.context.define("reply", json.dumps(reply))
            for code, found in zip(codes, await self.evaluate(codes, values=True), strict=True):
                if quotes and isinstance(found.value, str) and found.value.strip():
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
