"""Test files: offline cases on scripted or recorded replies."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ..checker.files import files_under, naming_faults
from ..documents import formats
from ..documents.conform import conform
from ..documents.files import read_source
from ..documents.parse import companion_kind, meant_name
from ..documents.yaml_reader import read_yaml
from ..engine.engine import Engine
from ..engine.handle import Ending, refused
from ..engine.program import Job
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DATA_BYTES
from ..ir.source import Code, Located
from ..ir.values import Json
from ..ir.wording import counted, excerpt
from ..journal.files import read_journal
from ..linker.files import files_read
from ..linker.library import resolve_path
from ..linker.names import outline
from ..runtime.replies.scripted import Script, ScriptedReplies


class Case(Struct, frozen=True, eq=False):
    file: str
    subject: Located
    written: Located

    @property
    def name(self) -> str:
        return str(self.written.value["name"])


class Tried(Struct, frozen=True):
    case: Case
    ending: Ending
    failures: list[Diagnostic]
    seconds: float


def find_test_files(paths: Sequence[str]) -> list[str]:
    files = dict(files_under(paths))
    Faults(
        one for path in files if (meant_name(path) or "").endswith(".test.yaml") for one in naming_faults(path)
    ).raise_any()
    found = [path for path in files if companion_kind(path) == "test"]
    stems = (os.path.splitext(path)[0] for path in map(resolve_path, paths) if os.path.isfile(path))
    beside = (f"{stem}.test.{ending}" for stem in stems for ending in ("yaml", "yml"))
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
        for other in ("input", "replies"):
            if "journal" in case.value and other in case.value:
                message = f"a case with a `journal` takes no `{other}`"
                raise error(Kind.STRUCTURE, message, case.get(other).key_place, "remove one")
    return [Case(path, written.get("subject"), case) for case in written.get("cases")]


async def try_case(engine: Engine, case: Case) -> Tried:
    """Raises if the case itself is at fault. A test's outcome does not depend on the project's budget."""
    began, written = time.monotonic(), case.written
    engine.catalog.open(case.subject.value, case.file, case.subject.span)
    engine = engine.variant(project=replace(engine.project, limits=engine.project.limits.without_spending()))
    checks = tuple(Code(check.value.strip(), check.span) for check in written.get("expect").get("checks"))
    job = Job(
        target=case.subject.value,
        beside=case.file,
        input=_input(engine, case),
        questions=checks,
        questions_failure=True,
    )
    attempt = _try_journal if "journal" in written.value else _try_script
    ending, leftovers = await attempt(engine, case, job)
    return Tried(case, ending, list(_unmet(written, ending, checks)) or leftovers, time.monotonic() - began)


def _input(engine: Engine, case: Case) -> Located:
    try:
        target = outline(engine.catalog, engine.project.seats, case.subject.value, case.file)
    except TrothError:  # The run is refused for it too, which the case may expect.
        return case.written.get("input", {})
    return files_read(target, case.written.get("input", {}), case.file)


async def _try_script(engine: Engine, case: Case, job: Job) -> tuple[Ending, list[Diagnostic]]:
    script = Script(case.written.get("replies", {}))
    ending = await engine.start(replace(job, stand_in=script))
    replies = ending.prepared and ending.prepared.replies
    return ending, list(script.unused(replies.used if isinstance(replies, ScriptedReplies) else Counter()))


async def _try_journal(engine: Engine, case: Case, job: Job) -> tuple[Ending, list[Diagnostic]]:
    named = case.written.get("journal")
    history = read_journal(Path(case.file).parent / named.value)
    recorded = history.run()
    try:
        ending, unasked = await engine.rerun(job, history)
    except TrothError as fault:
        return Ending(refused(fault)), []
    if unused := sum(history.calls[id].state == "delivered" for id in unasked):
        message = f"{counted(unused, 'recorded reply', 'recorded replies')} went unused"
        return ending, [Diagnostic(Kind.EXPECTATION, message, named.span, "record the run again")]
    if (
        recorded
        and recorded.status == ending.run.status == "ok"
        and "result" not in case.written.get("expect", {}).value
    ):
        return ending, list(_other_result(named.holding(recorded.result), ending.run.result))
    return ending, []


def _unmet(case: Located, ending: Ending, checks: Sequence[Code]) -> Iterator[Diagnostic]:
    run, expect = ending.run, case.get("expect", {})
    wanted, errors = expect.value, run.errors
    status = wanted.get(
        "status", run.status if wanted.keys() & {"broken", "code"} else "failed" if "failure" in wanted else "ok"
    )
    by_accident = errors and errors[0].kind in (Kind.SCRIPT, Kind.DIVERGED) and wanted.get("code") != errors[0].code
    if run.status != status or by_accident:
        message = "the replies do not fit the calls" if by_accident else f"the run ended `{run.status}`, not `{status}`"
        span = expect.get("status").span if "status" in wanted else case.get("name").span
        help = "if that is meant, expect `status: failed`, and `failure` in place of `result`" if run.failure else None
        yield Diagnostic(Kind.EXPECTATION, message, span, help)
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
    warned = [found.message for found in run.diagnostics if found.kind is Kind.LOOP_WARNING]
    parts = wanted.get("warnings", warned)
    if len(parts) != len(warned) or not all(map(str.__contains__, warned, parts)):
        notes = tuple(warned) or ("the loop gave no warning",)
        yield Diagnostic(Kind.EXPECTATION, "the loop's warnings differ", expect.get("warnings").span, notes=notes)
    usable = ("checks", "result") if run.status == "ok" else ("checks", "failure") if run.failure else ()
    for key, found in {"checks": None, "result": run.result, "failure": run.failure}.items():
        if wanted.get(key) and key not in usable:
            message = f"`{key}` needs a run that " + ("returns a declared failure" if key == "failure" else "ends `ok`")
            help = "write `failure` in its place" if run.failure else "remove it"
            yield Diagnostic(Kind.EXPECTATION, message, expect.get(key).key_place, help)
        elif key in wanted and key != "checks":
            yield from _other_result(expect.get(key), found)
    for code, answer in zip(checks, ending.answers, strict=False):
        if why_not := answer["why_not"]:
            yield Diagnostic(Kind.EXPECTATION, excerpt(why_not[0], 300), code.span, notes=tuple(why_not[1:]))


def _other_result(expected: Located, result: Json) -> Iterator[Diagnostic]:
    def lines(value: Json) -> list[str]:
        plain = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
        multiline = isinstance(value, str) and "\n" in value
        return (value if multiline else json.dumps(plain, indent=2, sort_keys=True, ensure_ascii=False)).split("\n")

    if difference := list(unified_diff(lines(expected.value), lines(result), "expected", "actual", lineterm="")):
        yield Diagnostic(
            Kind.EXPECTATION, "the result is not the one expected", expected.span, notes=("\n".join(difference[:60]),)
        )
