"""What became of each mutant."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from ..ir.wording import counted, excerpt
from ..testing.mutation import MutantResult, Mutation
from .text import bold, dim, one_line, table

_COLOURS = {"clause": "green", "test": "cyan", "nothing": "red"}


def scores(outcomes: Sequence[MutantResult]) -> tuple[float, float]:
    """The shares of mutants that were caught at all, and by a clause."""
    counts = Counter(outcome.caught_by for outcome in outcomes)
    return (
        ((len(outcomes) - counts["nothing"]) / len(outcomes), counts["clause"] / len(outcomes)) if outcomes else (0, 0)
    )


def score_line(outcomes: Sequence[MutantResult]) -> str:
    caught, by_clause = scores(outcomes)
    survivors = sum(outcome.caught_by == "nothing" for outcome in outcomes)
    return f"{counted(len(outcomes), 'mutant')}: {caught:.1%} caught, {by_clause:.1%} by a clause, {survivors} survived"


def mutation_text(mutation: Mutation) -> Iterator[str]:
    yield f"{bold(one_line(mutation.composite.path))}  {score_line(mutation.outcomes)}"
    if mutation.outcomes:
        yield table([_row(outcome, mutation.composite.path) for outcome in mutation.outcomes], "  ")
    for clause in mutation.idle_clauses:
        yield dim(f"  line {clause.span.line} never caught anything: {excerpt(one_line(clause.text), 90)}")


def _row(outcome: MutantResult, path: str) -> list[str]:
    verdict = click.style(
        "SURVIVED" if outcome.caught_by == "nothing" else outcome.caught_by, fg=_COLOURS[outcome.caught_by]
    )
    span = outcome.mutant.span
    catcher = min(outcome.clauses) if outcome.clauses else outcome.case or ""
    return [
        verdict,
        f"line {span.line}" if span.source.path == path else one_line(f"{span.source.path}:{span.line}"),
        one_line(outcome.mutant.description),
        dim(excerpt(one_line(catcher), 60)),
    ]
