"""Test files: offline cases on scripted or recorded replies."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from pathlib import Path

from ..checker.files import files_under
from ..documents import formats
from ..documents.conform import conform
from ..documents.files import read_source
from ..documents.parse import companion_kind
from ..documents.yaml_reader import read_yaml
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError, counted, error, excerpt
from ..ir.limits import DATA_BYTES
from ..ir.located import Located
from ..ir.outcomes import Run
from ..ir.source import Code
from ..ir.values import Json
from ..journal.files import read_journal
from ..journal.writer import Journal
from ..runtime.budget import Budget
from ..runtime.execution import Execution, execute
from ..runtime.host import Host
from ..runtime.job import Job
from ..runtime.recording import Recording
from ..runtime.resuming import recorded_job, recorded_project
from ..seats.script import Script


@dataclass(frozen=True, eq=False)
class Case:
    file: str
    subject: Located
    written: Located

    @property
    def name(self) -> str:
        return str(self.written.value["name"])


@dataclass(frozen=True)
class Tried:
    case: Case
    run: Run
    execution: Execution
    failures: list[Diagnostic]
    seconds: float


def find_test_files(paths: Sequence[str]) -> list[str]:
    found = [path for path in dict(files_under(paths)) if companion_kind(path) == "test"]
    beside = (f"{os.path.splitext(path)[0]}.test.yaml" for path in paths if os.path.isfile(path))
    if found := list(dict.fromkeys([*found, *filter(os.path.isfile, beside)])):
        return found
    raise error(
        Kind.EXPECTATION,
        f"found no test in {', '.join(paths)}",
        None,
        "write NAME.test.yaml; `troth new NAME` shows how",
    )


def read_cases(path: str) -> list[Case]:
    written = read_yaml(read_source(path, DATA_BYTES))
    conform(written, formats.TESTS, "the test file")
    for case in written.get("cases"):
        if "journal" in case.value and (
            other := next((key for key in ("input", "replies") if key in case.value), None)
        ):
            raise error(
                Kind.STRUCTURE, f"a case with a `journal` takes no `{other}`", case.get(other).key_place, "remove one"
            )
    return [Case(path, written.get("subject"), case) for case in written.get("cases")]


async def try_case(host: Host, case: Case, *, vetted: bool = True) -> Tried:
    """Raises if the case itself is at fault. A test's outcome does not depend on the project's budget."""
    began, written = time.monotonic(), case.written
    host.catalog.open(case.subject.value, case.file, case.subject.span)
    host = replace(host, budget=Budget(replace(host.project.limits, tokens=None, cost=None, seconds=None)))
    checks = tuple(Code(check.value.strip(), check.span) for check in written.get("expect").get("checks"))
    script = Script(written.get("replies", {}))
    job = Job(
        target=case.subject.value,
        beside=case.file,
        input=written.get("input", {}),
        stand_in=script,
        questions=checks,
        vetted=vetted,
    )
    if "journal" in written.value:
        run, execution, leftovers = await _try_journal(host, case, job)
    else:
        run, execution = await execute(host, job)
        leftovers = list(script.unused())
    failures = list(_unmet(written, run, execution)) or leftovers
    return Tried(case, run, execution, failures, time.monotonic() - began)


async def _try_journal(host: Host, case: Case, job: Job) -> tuple[Run, Execution, list[Diagnostic]]:
    named = case.written.get("journal")
    history = read_journal(Path(case.file).parent / named.value)
    recorded = recorded_job(history, offline=True)
    host = replace(host, project=replace(host.project, seats=recorded_project(history).seats))
    execution = Execution(host, replace(job, input=recorded.input, stand_in=recorded.stand_in))
    try:
        await execution.prepare()
    except TrothError as fault:
        return execution.refusal(fault), execution, []
    recording, ending = Recording(history, final=True), history.run()
    run = await execution.run(Journal(history=history), recording)
    if unasked := [id for id in recording.unasked if history.calls[id].state == "delivered"]:
        message = f"{counted(len(unasked), 'recorded reply', 'recorded replies')} went unused"
        return run, execution, [Diagnostic(Kind.EXPECTATION, message, named.span, "record the run again")]
    if ending and ending.status == run.status == "ok" and "result" not in case.written.get("expect", {}).value:
        return run, execution, list(_other_result(named.holding(ending.result), run.result))
    return run, execution, []


def _unmet(case: Located, run: Run, execution: Execution) -> Iterator[Diagnostic]:
    expect = case.get("expect", {})
    wanted, errors = expect.value, [found for found in run.diagnostics if found.severity == "error"]
    status = wanted.get("status", run.status if wanted.keys() & {"broken", "code"} else "ok")
    by_accident = errors and errors[0].kind in (Kind.SCRIPT, Kind.DIVERGED) and wanted.get("code") != errors[0].code
    if run.status != status or by_accident:
        message = "the replies do not fit the calls" if by_accident else f"the run ended `{run.status}`, not `{status}`"
        yield Diagnostic(
            Kind.EXPECTATION, message, expect.get("status").span if "status" in wanted else case.get("name").span
        )
        yield from errors
        return
    if "code" in wanted and wanted["code"] not in (found.code for found in run.diagnostics):
        yield Diagnostic(
            Kind.EXPECTATION,
            f"the run did not report {wanted['code']}",
            expect.get("code").span,
            notes=tuple(map(str, errors)),
        )
    broken = [clause.text for clause in run.clauses if clause.outcome == "broken"]
    if "broken" in wanted and not any(
        " ".join(wanted["broken"].split()).casefold() in text.casefold() for text in broken
    ):
        notes = tuple(f"broken: {text}" for text in broken) or ("no clause was broken", *map(str, errors))
        yield Diagnostic(Kind.EXPECTATION, "this clause was not broken", expect.get("broken").span, notes=notes)
    if run.status != "ok" and (unusable := next((key for key in ("checks", "result") if wanted.get(key)), None)):
        yield Diagnostic(
            Kind.EXPECTATION, f"`{unusable}` needs a run that ends `ok`", expect.get(unusable).span, "remove it"
        )
    elif "result" in wanted:
        yield from _other_result(expect.get("result"), run.result)
    for code, answer in zip(execution.job.questions, execution.answers, strict=False):
        if answer.why_not:
            yield Diagnostic(
                Kind.EXPECTATION, excerpt(answer.why_not[0], 300), code.span, notes=tuple(answer.why_not[1:])
            )


def _other_result(expected: Located, result: Json) -> Iterator[Diagnostic]:
    def lines(value: Json) -> list[str]:
        plain = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
        multiline = isinstance(value, str) and "\n" in value
        return (value if multiline else json.dumps(plain, indent=2, sort_keys=True, ensure_ascii=False)).split("\n")

    if difference := list(unified_diff(lines(expected.value), lines(result), "expected", "actual", lineterm="")):
        yield Diagnostic(
            Kind.EXPECTATION, "the result is not the one expected", expected.span, notes=("\n".join(difference[:60]),)
        )
