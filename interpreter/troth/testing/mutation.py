"""Would the contract notice? Run each composite's cases against broken copies of its loop."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ..ir.codes import Kind
from ..ir.nodes import Clause, Composite
from ..ir.outcomes import Run
from ..linker.catalog import Catalog
from ..runtime.host import Host
from .cases import Tried, try_case
from .mutants import Mutant, Mutator

# A mutant that spins should not take the whole allowance of an honest step.
_STEP_SECONDS = 0.5
_RESULT_SCHEMA = "the schema of the result"


@dataclass(frozen=True, slots=True)
class Fate:
    """`clauses` are the texts of those that caught the mutant; `case` is the first case that failed."""

    mutant: Mutant
    clauses: frozenset[str]
    case: str | None

    @property
    def caught_by(self) -> Literal["clause", "test", "nothing"]:
        return "clause" if self.clauses else "test" if self.case else "nothing"


@dataclass(frozen=True, slots=True)
class Mutation:
    composite: Composite
    fates: list[Fate]

    @property
    def idle_clauses(self) -> list[Clause]:
        """The enforced clauses that caught nothing."""
        useful = {text for fate in self.fates for text in fate.clauses}
        return [c for c in self.composite.clauses if (c.enforced or c.promised_field) and c.text not in useful]


def by_composite(passed: Iterable[Tried]) -> list[list[Tried]]:
    """The cases of a program count towards the composite that it binds."""
    groups: dict[str, list[Tried]] = {}
    for tried in passed:
        if tried.execution.outcome:  # A case that was refused before the loop ran says nothing about it.
            groups.setdefault(tried.execution.plan.composite.loop.text, []).append(tried)
    return list(groups.values())


async def mutate(host: Host, baseline: list[Tried]) -> Mutation:
    composite = baseline[0].execution.plan.composite
    frames = [(tried.execution.plan.input, tried.execution.context.journal.history.root) for tried in baseline]
    limits = replace(host.project.limits, step_seconds=_STEP_SECONDS)
    host = replace(host, project=replace(host.project, limits=limits))
    return Mutation(
        composite, [await _fate(host, composite, mutant, baseline) for mutant in Mutator(composite, frames).mutants()]
    )


async def _fate(host: Host, composite: Composite, mutant: Mutant, baseline: list[Tried]) -> Fate:
    catalog = Catalog(host.catalog.paths, host.catalog.contracts)
    for path, entry in host.catalog.entries.items():
        if isinstance(entry.document, Composite) and entry.document.loop == composite.loop:
            entry = replace(entry, document=replace(entry.document, loop=replace(composite.loop, text=mutant.loop)))
        catalog.entries[path] = entry
    clauses: set[str] = set()
    failed = None
    for before in baseline:
        after = await try_case(replace(host, catalog=catalog), before.case, vetted=False)
        clauses |= _broken(after.run, composite) - _broken(before.run, composite)
        failed = failed or (before.case.name if after.failures else None)
        if any(found.kind is Kind.LOOP_LIMIT for found in after.run.diagnostics):
            break
    return Fate(mutant, frozenset(clauses), failed)


def _broken(run: Run, composite: Composite) -> set[str]:
    texts = {clause.text for clause in run.clauses if clause.outcome == "broken" and clause.composite == composite.name}
    schema = composite.schemas.get("result")
    misfit = schema and any(found.kind is Kind.ENSURES and found.line == schema.span.line for found in run.diagnostics)
    return texts | ({_RESULT_SCHEMA} if misfit else set())
