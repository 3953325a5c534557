"""What is made of a run's result: its glance, the answers to a test's or an eval's questions, and its report."""

import json
from contextlib import closing
from typing import NotRequired, TypedDict

from msgspec.structs import replace

from ..contracts.expressions import Expressions
from ..documents.formats import GLANCE, REPORT
from ..ir.asks import Content
from ..ir.clauses import Clause
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Composite
from ..ir.outcomes import GlanceSection, Usage
from ..ir.source import Code
from ..ir.values import Json, as_text, compact
from ..ir.wording import suggest
from ..journal.events import Answer
from ..journal.history import METRIC_JUDGE, CallRecord, History
from ..runtime.frame import Frame
from ..runtime.judging import NotJudged
from ..sandbox.checks import CheckContext, CheckSetup
from ..sandbox.client import Sandbox
from ..sandbox.pool import PastLimit
from ..sandbox.validation import violations
from .program import Prepared

_VOICES = {"model": "the opinion of {}", "stand-in": "a scripted reply"}


async def glance(composite: Composite, expressions: Expressions, history: History) -> tuple[GlanceSection, ...]:
    """Raises a warning if the document's code for it fails, since the result stands without it."""
    if (code := composite.glance) is None:
        return ()
    try:
        [found] = await expressions.evaluate([replace(code, text=f"(() => {{{code.text}\n}})()")], values=True)
    except TrothError as fault:
        raise _unusable(code, fault.cause.message) from None
    if found.error is not None:
        raise _unusable(code, f"it threw: {found.error}")
    for violation in violations(GLANCE, found.value, most=1):
        raise _unusable(code, violation.describe("what it returns"))
    for section in found.value:
        if (slot := section.get("from", "").partition("/")[0]) and slot not in composite.slots:
            raise _unusable(code, f"there is no slot `{slot}`", suggest(slot, composite.slots))
    return tuple(_section(written, history) for written in found.value if written["rows"])


def _unusable(code: Code, reason: str, help: str = "return a list of `{title, rows}`") -> TrothError:
    return error(Kind.GLANCE, f"the glance is not shown: {reason}", code.span, help)


def _section(written: Json, history: History) -> GlanceSection:
    speakers = _speakers(history.root, written.get("from", ""), written.get("counted", False))
    seats = (attempt.seat for call in speakers for attempt in call.attempts if attempt.replied)
    voices = dict.fromkeys(_VOICES.get(seat.kind, "the reply of the {}").format(seat.label) for seat in seats)
    rows = tuple((as_text(label), as_text(text)) for label, text in written["rows"])
    return GlanceSection(title=written["title"], rows=rows, said_by=tuple(voices))


def _speakers(root: CallRecord, slot_path: str, counted: bool) -> list[CallRecord]:
    """The calls whose replies a section repeats. What a child composite has `counted` repeats none of the child's."""
    if not slot_path:
        return []
    calls = [call for call in root.descendants() if call.slot_path == slot_path]
    if not calls:  # Something else fills the outer slot, so all of that may be speaking.
        return _speakers(root, slot_path.rpartition("/")[0], counted=False)
    return calls if counted else [inner for call in calls for inner in (call, *call.descendants())]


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
        except NotJudged as fault:
            why_not = [f'"{code.text}" was not judged', fault.reason]
            found.append(Answer(value=None, threw=True, why_not=why_not))
        else:
            found.append(
                Answer(value=held, threw=False, why_not=[] if held else [f'"{code.text}" was judged false', reason])
            )
    return found


class Section(TypedDict):
    """`group_by` and `mark` name fields of the rows. A field that holds an object is shown as a panel."""

    title: str
    rows: list[dict[str, Json]]
    note: NotRequired[str]
    group_by: NotRequired[str]
    mark: NotRequired[str]
    alert: NotRequired[bool]


async def report_of(sandbox: Sandbox, prepared: Prepared, history: History) -> list[Section]:
    composite, input, result = _reporter(prepared, history)
    code = composite.report
    assert code
    fields = {"input": [*composite.config, *composite.slots], "state": []}
    with closing(
        CheckContext(sandbox, composite, CheckSetup((), fields, composite.definitions, frozen=False), {"input": input})
    ) as context:
        context.define("result", compact(result))
        try:
            [found] = await context.evaluate([f"(() => {{{code.text}\n}})()"], values=True)
        except PastLimit as past:
            raise sandbox.limit_error("the report", past, code.span) from None
    misfits = (one.describe("what it returns") for one in violations(REPORT, found.value, most=1))
    if fault := found.error or next(misfits, None):
        raise error(Kind.LOOP, f"the report cannot be made: {fault}", code.span, "return a list of `{title, rows}`")
    sections: list[Section] = found.value
    return sections


def _reporter(prepared: Prepared, history: History) -> tuple[Composite, Json, Json]:
    """A composite that returns another's result unchanged has that one's report."""
    if not (history.ending and history.ending.status == "ok" and history.root.finished):
        raise error(Kind.USAGE, "only a run that has ended `ok` has a report", None, "see it with `troth view`")
    plan, result = prepared.plan, history.root.finished.result
    if plan.composite.report:
        return plan.composite, plan.input, result
    documents = (entry.document for entry in prepared.names.entries.values())
    reporters = {one.name: one for one in documents if isinstance(one, Composite) and one.report}
    for call in history.root.descendants():
        if call.composite in reporters and call.queued and call.finished and call.finished.result == result:
            return reporters[call.composite], Content.of(call.queued.request).input or {}, result
    raise error(Kind.USAGE, f"`{plan.composite.name}` has no Report section", plan.composite.span, "add one")
