import sys
import time
from collections.abc import Iterator, Sequence

import click

from ..engine.engine import Engine, open_engine
from ..ir.diagnostics import Diagnostic
from ..ir.errors import TrothError
from ..linker.project import find_project
from ..reports.junit import Verdict
from ..reports.junit import junit as junit_xml
from ..reports.mutation import mutation_text, score_line, scores
from ..reports.terminal import render_diagnostics
from ..reports.text import bold, dim, duration, one_line
from ..testing.cases import Tried, find_test_files, read_cases, try_case
from ..testing.mutation import MutantResult, mutations
from . import options
from .destinations import require_writable
from .output import write_file
from .session import foreground

_SHARE = click.FloatRange(0, 100)


@click.command()
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--mutate", is_flag=True, help="Break each loop and guard, and report what notices.")
@click.option(
    "--min-score",
    type=_SHARE,
    metavar="SHARE",
    help="Fail unless this share of each file's mutants is caught (0.9 or 90).",
)
@click.option(
    "--min-clause-score", type=_SHARE, metavar="SHARE", help="Fail unless a clause catches this share of them all."
)
@options.junit
def command(
    paths: tuple[str, ...], mutate: bool, min_score: float | None, min_clause_score: float | None, junit: str | None
) -> None:
    """Run the *.test.yaml files at or under PATHS (default: the working directory).

    Replies are scripted, so this tests documents and not models, and spends nothing.
    """
    floors = (min_score, min_clause_score)
    mutating = mutate or floors != (None, None)
    require_writable({"junit": [junit]}, paths)
    verdicts = foreground(_test(find_test_files(paths or ["."]), floors if mutating else None), prints=True)
    if junit:
        write_file(junit, junit_xml(verdicts))
    sys.exit(1 if any(verdict.failure for verdict in verdicts) else 0)


async def _test(files: list[str], floors: tuple[float | None, float | None] | None) -> list[Verdict]:
    began, verdicts, passed = time.monotonic(), list[Verdict](), list[Tried]()
    async with open_engine(find_project(), alone=True) as engine:
        for file in files:
            verdicts += await _test_file(engine, file, passed)
        failed = len(verdicts) - len(passed)
        took = dim(f"in {duration(time.monotonic() - began)}, on scripted replies")
        click.echo(f"\n{len(passed)} passed, {failed} failed {took}")
        if floors and not failed:
            done: list[MutantResult] = []
            async for mutation in mutations(engine, passed):
                click.echo("\n".join(["", *mutation_text(mutation)]))
                done += mutation.outcomes
            click.echo(f"\n{bold(score_line(done))}")
            verdicts += _against_floors(done, *floors)
    return verdicts


async def _test_file(engine: Engine, file: str, passed: list[Tried]) -> list[Verdict]:
    try:
        cases = read_cases(file)
    except TrothError as fault:
        return [_failed(file, "the file", fault.diagnostics)]
    verdicts = []
    for case in cases:
        try:
            tried = await try_case(engine, case)
        except TrothError as fault:
            verdicts.append(_failed(file, case.name, fault.diagnostics))
            continue
        if tried.failures:
            verdicts.append(_failed(file, case.name, tried.failures))
        else:
            verdicts.append(Verdict(file, case.name, None, tried.seconds))
            passed.append(tried)
    if not any(verdict.failure for verdict in verdicts):
        click.echo(f"{bold('ok', 'green')}    {one_line(file)} {dim(f'({len(cases)})')}")
    return verdicts


def _failed(file: str, name: str, diagnostics: Sequence[Diagnostic]) -> Verdict:
    report = render_diagnostics(diagnostics)
    click.echo(f"{bold('FAIL', 'red')}  {one_line(file)}: {one_line(name)}\n\n{report}\n")
    return Verdict(file, name, click.unstyle(report))


def _against_floors(outcomes: list[MutantResult], floor: float | None, clause_floor: float | None) -> Iterator[Verdict]:
    """The score holds for each file, so that one which is well tested cannot make up for another."""
    by_file: dict[str, list[MutantResult]] = {}
    for outcome in outcomes:
        by_file.setdefault(outcome.mutant.span.source.path, []).append(outcome)
    if floor is not None:
        yield from (_floor(path, "score", scores(own)[0], floor) for path, own in (by_file or {"mutation": []}).items())
    if clause_floor is not None:
        yield _floor("mutation", "clause score", scores(outcomes)[1], clause_floor)


def _floor(subject: str, name: str, score: float, floor: float) -> Verdict:
    floor = floor / 100 if floor > 1 else floor
    failure = f"the {name} is {score:.1%}, below {floor:.1%}" if score < floor else None
    if failure:
        click.echo(f"{bold('FAIL', 'red')}  {one_line(subject)}: {failure}")
    return Verdict(subject, name, failure)
