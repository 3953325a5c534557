"""What a batch keeps of each row. Ledgers store these, so a key is never renamed and a new one is never required."""

from typing import NotRequired, TypedDict

from ..ir.codes import Status
from ..ir.diagnostics import DiagnosticJson
from ..ir.outcomes import Question, Run, UsageJson
from ..ir.values import Json
from .traces import Trace


class RowRecord(TypedDict):
    """A row that was refused has only the required keys."""

    status: Status
    result: Json
    usage: UsageJson
    diagnostics: list[DiagnosticJson]
    # The value of each of an eval's questions, and why any of them threw.
    answers: NotRequired[list[Json]]
    errors: NotRequired[list[list[str]]]
    seconds: NotRequired[float]
    resumable: NotRequired[bool]
    # The digests of documents that the row came upon only while it ran, and of the built-in ones that it used.
    documents: NotRequired[dict[str, str]]
    library: NotRequired[dict[str, str]]
    # Whether it has called a tool.
    acted: NotRequired[bool]
    failure: NotRequired[Json]
    waiting: NotRequired[list[Question]]
    trace: NotRequired[Trace]


class RowLine(RowRecord):
    """`columns` are those of its row that are no input."""

    row: int
    columns: dict[str, Json]


def record_of(run: Run) -> RowRecord:
    diagnostics = [found.to_json() for found in run.diagnostics]
    record = RowRecord(status=run.status, result=run.result, usage=run.usage.to_json(), diagnostics=diagnostics)
    if run.failure:
        record["failure"] = run.failure
    return {**record, "waiting": run.waiting} if run.waiting else record


def errors_of(record: RowRecord) -> list[str]:
    return [f"{found['code']} {found['message']}" for found in record["diagnostics"] if found["severity"] == "error"]
