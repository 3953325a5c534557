"""What became of each mutant."""

from collections import Counter
from collections.abc import Iterator, Sequence

import click

from ..ir.wording import counted, excerpt
from ..testing.mutation import Fate, Mutation
from .text import bold, dim, one_line, table

_COLOURS = {"clause": "green", "test": "cyan", "nothing": "red"}


def scores(fates: Sequence[Fate]) -> tuple[float, float]:
    """The shares of mutants that were caught at all, and by a clause."""
    counts = Counter(fate.caught_by for fate in fates)
    return ((len(fates) - counts["nothing"]) / len(fates), counts["clause"] / len(fates)) if fates else (0, 0)


def score_line(fates: Sequence[Fate]) -> str:
    caught, by_clause = scores(fates)
    survivors = sum(fate.caught_by == "nothing" for fate in fates)
    return f"{counted(len(fates), 'mutant')}: {caught:.1%} caught, {by_clause:.1%} by a clause, {survivors} survived"


def mutation_text(mutation: Mutation) -> Iterator[str]:
    yield f"{bold(one_line(mutation.composite.path))}  {score_line(mutation.fates)}"
    if mutation.fates:
        yield table([_row(fate, mutation.composite.path) for fate in mutation.fates], "  ")
    for clause in mutation.idle_clauses:
        yield dim(f"  line {clause.span.line} never caught anything: {excerpt(one_line(clause.text), 90)}")


def _row(fate: Fate, path: str) -> list[str]:
    verdict = click.style("SURVIVED" if fate.caught_by == "nothing" else fate.caught_by, fg=_COLOURS[fate.caught_by])
    span = fate.mutant.span
    catcher = min(fate.clauses) if fate.clauses else fate.case or ""
    return [
        verdict,
        f"line {span.line}" if span.source.path == path else one_line(f"{span.source.path}:{span.line}"),
        one_line(fate.mutant.description),
        dim(excerpt(one_line(catcher), 60)),
    ]
