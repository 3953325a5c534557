"""A result laid out for a reader, by its composite's Report section."""

from contextlib import closing
from typing import NotRequired, TypedDict

from ..documents.formats import REPORT
from ..ir.asks import Content
from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.nodes import Composite
from ..ir.values import Json, compact
from ..journal.history import History
from ..sandbox.checks import CheckContext, CheckSetup
from ..sandbox.client import Sandbox
from ..sandbox.validation import violations
from ..sandbox.worker import PastLimit
from .program import Prepared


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
    shared = "\n;\n".join(one.text for one in composite.definitions) + "\n"
    fields = {"input": [*composite.config, *composite.slots], "state": []}
    with closing(CheckContext(sandbox, composite, CheckSetup((), fields, shared), {"input": input})) as context:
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
