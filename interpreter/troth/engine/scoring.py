"""What is asked of a run once it is `ok`: a test's checks, or an eval's metrics."""

import json
from dataclasses import replace

from ..ir.clauses import Clause
from ..ir.codes import Kind
from ..ir.errors import TrothError
from ..ir.outcomes import Usage
from ..ir.values import Json
from ..journal.history import METRIC_JUDGE
from ..journal.stored import Answer
from ..runtime.frame import Frame
from .program import Prepared


async def answers(prepared: Prepared, frame: Frame, result: Json, usage: Usage) -> list[Answer]:
    return await _to_questions(prepared, frame, usage) + await _to_statements(prepared, frame, result)


async def _to_questions(prepared: Prepared, frame: Frame, usage: Usage) -> list[Answer]:
    job, expressions, found = prepared.job, frame.contract.expressions, []

    def scope(text: str) -> str:
        return f"(() => {{ {job.definitions}\n; return ({text}\n); }})()" if job.definitions else text

    # Null would pass for less than any price, so an unknown cost throws.
    known = {name: amount for name, amount in usage.to_json().items() if amount is not None}
    expressions.context.define("usage", json.dumps(known))
    scoped = [replace(code, text=scope(code.text)) for code in job.questions]
    for code, one in zip(job.questions, await expressions.evaluate(scoped, values=True), strict=True):
        failure = await expressions.failure(code, one, scope)
        why_not = [f"`{code.text}` {failure.verb}", *failure.notes] if failure else []
        found.append(Answer(value=one.value, threw=one.error is not None, why_not=why_not))
    return found


async def _to_statements(prepared: Prepared, frame: Frame, result: Json) -> list[Answer]:
    """The judge is not told which seats did the work."""
    job, plan, found = prepared.job, prepared.plan, []
    input = {name: value for name, value in plan.input.items() if name not in plan.composite.slots}
    values = {"input": input, "result": result} | {name: value for name, value in job.data.items() if value}
    for number, code in enumerate(job.statements, 1):
        clause = Clause(section="ensures", text=code.text, span=code.span)
        try:
            held, reason, _ = await frame.judge(f"{METRIC_JUDGE}{number}", clause, values)
        except TrothError as fault:
            if fault.cause.kind is not Kind.JUDGE:
                raise
            why_not = [f'"{code.text}" was not judged', fault.cause.message.partition(": ")[2]]
            found.append(Answer(value=None, threw=True, why_not=why_not))
        else:
            found.append(
                Answer(value=held, threw=False, why_not=[] if held else [f'"{code.text}" was judged false', reason])
            )
    return found
