"""The work of `troth test`."""

import sys
import time
from collections.abc import Sequence
from typing import NoReturn

import click

from ..ir.diagnostics import Diagnostic, TrothError
from ..linker.project import find_project
from ..reports.junit import Verdict
from ..reports.junit import junit as junit_xml
from ..reports.mutation import mutation_text, score_line, scores
from ..reports.terminal import render_diagnostics
from ..reports.text import bold, dim, duration, one_line
from ..runtime.host import Host, open_host
from ..testing.cases import Tried, find_test_files, read_cases, try_case
from ..testing.mutation import by_composite
from ..testing.mutation import mutate as mutate_composite
from .output import write_file
from .session import foreground


def test(
    paths: Sequence[str], mutate: bool, min_score: float | None, min_clause_score: float | None, junit: str | None
) -> NoReturn:
    floors = {"score": min_score, "clause score": min_clause_score}
    mutating = mutate or any(floor is not None for floor in floors.values())
    verdicts = foreground(_test(find_test_files(paths or ["."]), floors if mutating else None), prints=True)
    if junit:
        write_file(junit, junit_xml(verdicts))
    sys.exit(1 if any(verdict.failure for verdict in verdicts) else 0)


async def _test(files: list[str], floors: dict[str, float | None] | None) -> list[Verdict]:
    began, verdicts, passed = time.monotonic(), list[Verdict](), list[Tried]()
    async with open_host(find_project()) as host:
        for file in files:
            verdicts += await _test_file(host, file, passed)
        failed = len(verdicts) - len(passed)
        took = dim(f"in {duration(time.monotonic() - began)}, on scripted replies")
        click.echo(f"\n{len(passed)} passed, {failed} failed {took}")
        if floors and not failed:
            verdicts += await _mutate(host, passed, floors)
    return verdicts


async def _test_file(host: Host, file: str, passed: list[Tried]) -> list[Verdict]:
    try:
        cases = read_cases(file)
    except TrothError as fault:
        return [_failed(file, "the file", fault.diagnostics)]
    verdicts = []
    for case in cases:
        try:
            tried = await try_case(host, case)
        except TrothError as fault:
            verdicts.append(_failed(file, case.name, fault.diagnostics))
            continue
        verdicts.append(
            _failed(file, case.name, tried.failures)
            if tried.failures
            else Verdict(file, case.name, None, tried.seconds)
        )
        passed += [] if tried.failures else [tried]
    if not any(verdict.failure for verdict in verdicts):
        click.echo(f"{bold('ok', 'green')}    {one_line(file)} {dim(f'({len(cases)})')}")
    return verdicts


def _failed(file: str, name: str, diagnostics: Sequence[Diagnostic]) -> Verdict:
    report = render_diagnostics(diagnostics)
    click.echo(f"{bold('FAIL', 'red')}  {one_line(file)}: {one_line(name)}\n\n{report}\n")
    return Verdict(file, name, click.unstyle(report))


async def _mutate(host: Host, passed: list[Tried], floors: dict[str, float | None]) -> list[Verdict]:
    mutations = []
    for baseline in by_composite(passed):
        mutations.append(await mutate_composite(host, baseline))
        click.echo("\n".join(["", *mutation_text(mutations[-1])]))
    click.echo(f"\n{bold(score_line(mutations))}")
    verdicts = []
    for (name, floor), score in zip(floors.items(), scores(mutations), strict=True):
        if floor is not None:
            floor = floor / 100 if floor > 1 else floor
            verdicts.append(
                Verdict("mutation", name, f"the {name} is {score:.1%}, below {floor:.1%}" if score < floor else None)
            )
            if verdicts[-1].failure:
                click.echo(f"{bold('FAIL', 'red')}  {verdicts[-1].failure}")
    return verdicts
