"""Would the contract notice? Run each composite's cases against broken copies of its loop and guards."""

from collections.abc import AsyncIterator, Callable, Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import Engine
from ..ir.clauses import Clause
from ..ir.diagnostics import Kind
from ..ir.nodes import Composite, Document
from ..ir.outcomes import Run
from ..linker.catalog import Catalog
from ..linker.plan import Plan
from .cases import Tried, try_case
from .mutants import Mutant, guard_mutants, mutants

# A mutant that spins should not take the whole allowance of an honest step.
MUTANT_STEP_SECONDS = 0.5
_RESULT_SCHEMA = "the schema of the result"


class MutantResult(Struct, frozen=True):
    """`clauses` are the texts of those that caught the mutant; `case` is the first case that failed."""

    mutant: Mutant
    clauses: frozenset[str]
    case: str | None

    @property
    def caught_by(self) -> Literal["clause", "test", "nothing"]:
        return "clause" if self.clauses else "test" if self.case else "nothing"


class Mutation(Struct, frozen=True):
    composite: Composite
    outcomes: list[MutantResult]

    @property
    def idle_clauses(self) -> list[Clause]:
        """The enforced clauses that caught nothing. One that refuses calls is not meant to be broken."""
        useful = {text for outcome in self.outcomes for text in outcome.clauses}
        useful |= {clause.text for clause in self.composite.clauses if any(rule.otherwise for rule in clause.rules)}
        return [c for c in self.composite.clauses if (c.rules or c.promised_field) and c.text not in useful]


def _by_composite(passed: Iterable[Tried]) -> dict[str, list[tuple[Plan, Tried]]]:
    """The cases of a program count towards the composite that it binds."""
    groups: dict[str, list[tuple[Plan, Tried]]] = {}
    for tried in passed:
        if prepared := tried.ending.prepared:  # A case that was refused before the loop ran says nothing about it.
            groups.setdefault(prepared.plan.composite.path, []).append((prepared.plan, tried))
    return groups


async def mutations(engine: Engine, passed: Iterable[Tried]) -> AsyncIterator[Mutation]:
    limits = replace(engine.project.limits, step_seconds=MUTANT_STEP_SECONDS)
    engine = engine.variant(project=replace(engine.project, limits=limits))
    for group in _by_composite(passed).values():
        composite, baseline = group[0][0].composite, [tried for _, tried in group]
        found = mutants(composite, [(plan.input, tried.ending.history.root) for plan, tried in group])
        found += guard_mutants(plan.target for plan, _ in group)
        yield Mutation(composite, [await _fate(engine, composite, mutant, baseline) for mutant in found])


def with_documents(engine: Engine, change: Callable[[Document], Document]) -> Engine:
    """An engine on which each document that has been read is changed."""
    catalog = Catalog(engine.catalog.paths, engine.catalog.contracts)
    for path, entry in engine.catalog.entries.items():
        changed = change(entry.document)
        catalog.entries[path] = entry if changed is entry.document else replace(entry, document=changed, exempt=True)
    return engine.variant(catalog=catalog)


async def _fate(engine: Engine, composite: Composite, mutant: Mutant, baseline: list[Tried]) -> MutantResult:
    engine = with_documents(engine, mutant.change)
    clauses: set[str] = set()
    failed = None
    for before in baseline:
        after = await try_case(engine, before.case)
        clauses |= _broken(after.ending.run, composite) - _broken(before.ending.run, composite)
        failed = failed or (before.case.name if after.failures else None)
        if any(found.kind is Kind.LOOP_LIMIT for found in after.ending.run.diagnostics):
            break
    return MutantResult(mutant, frozenset(clauses), failed)


def _broken(run: Run, composite: Composite) -> set[str]:
    texts = {clause.text for clause in run.clauses if clause.outcome == "broken" and clause.composite == composite.name}
    unproved = [found.span for found in run.diagnostics if found.kind is Kind.NOT_PROVED]
    texts |= {clause.text for clause in composite.clauses if any(rule.span in unproved for rule in clause.flow_rules)}
    schema = composite.schemas.get("result")
    misfit = schema and any(found.kind is Kind.ENSURES and found.line == schema.span.line for found in run.diagnostics)
    return texts | ({_RESULT_SCHEMA} if misfit else set())
