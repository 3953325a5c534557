"""One example on one form of a composite. Replies are scripted, so no seat is opened and no tool is called."""

import os
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.handle import Ending, refused
from ..ir.budgets import Limits
from ..ir.clauses import Clause
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Composite
from ..ir.slots import takes_files
from ..ir.source import Located
from ..ir.values import Json, strings_in
from ..ir.wording import excerpt
from ..linker.proofs import Proofs
from ..sandbox.syntax import syntax_fault
from ..testing.cases import Case, try_case
from ..testing.mutation import MUTANT_STEP_SECONDS, with_documents


class Example(Struct, frozen=True, eq=False):
    name: str
    written: Located


class Trial(Struct, frozen=True, dict=True):
    """`clauses` are those whose rule is on trial."""

    example: Example
    ending: Ending
    clauses: tuple[Clause, ...]

    @property
    def returned(self) -> bool:
        """The loop came to its end, and every rule held."""
        return self.ending.run.status == "ok" or self.ending.run.failure is not None

    @cached_property
    def breaches(self) -> list[Diagnostic]:
        places = {span for clause in self.clauses for span in (clause.span, *(rule.span for rule in clause.rules))}
        kinds = Kind.INVARIANT, Kind.ENSURES, Kind.LEAK, Kind.NOT_PROVED
        return [one for one in self.ending.run.errors if one.kind in kinds and one.span in places]

    @cached_property
    def is_false(self) -> bool:
        """Rather than throwing, or being more than the prover can follow."""
        if any(one.kind is Kind.NOT_PROVED for one in self.breaches) and (prepared := self.ending.prepared):
            proofs = prepared.plan.compiled(Proofs.of)
            return any(map(proofs.may_leak, proofs.rules))
        return any(one.kind is Kind.LEAK or one.notes[0].endswith("` is false") for one in self.breaches)

    @property
    def trouble(self) -> str:
        """Why it did not return."""
        found = (self.breaches or self.ending.run.diagnostics)[0]
        if found.kind is Kind.NOT_PROVED:
            return excerpt("; ".join([found.message, *(step.text for step in found.steps[1:])]), 600)
        said = (note for note in found.notes if not (found.call and note.startswith(f"call {found.call} was made")))
        return excerpt("; ".join(said) if self.breaches else found.message, 600)

    @property
    def trace(self) -> Json:
        """All that a rule could see of it."""
        run, calls = self.ending.run, self.ending.history.root.children
        made = [(one.queued.hash, one.queued.lane, one.queued_after) for one in calls if one.queued]
        return made, run.result, run.state, run.failure

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(call.slot_path for call in self.ending.history.root.children)


class Bench:
    """Runs a composite, with the rules and the loop that it is given in place of its own."""

    def __init__(self, engine: Engine, composite: Composite) -> None:
        limits = Limits(depth=engine.project.limits.depth, step_seconds=MUTANT_STEP_SECONDS)
        self._engine = engine.variant(project=replace(engine.project, limits=limits))
        self.composite = composite

    def form(self, loop: str | None = None, clauses: tuple[Clause, ...] = ()) -> Composite:
        """Its own rules could hide the one on trial, so only those stay that change what a run does."""
        own = self.composite
        acting = (replace(one, rules=tuple(rule for rule in one.rules if rule.otherwise)) for one in own.clauses)
        is_taken = "result" in (*own.config, *own.slots)
        return replace(
            own,
            loop=own.loop if loop is None else replace(own.loop, text=loop),
            clauses=(*(one for one in acting if one.rules), *clauses),
            schemas={name: schema for name, schema in own.schemas.items() if name != "result" or is_taken},
        )

    async def run(
        self, examples: list[Example], loop: str | None = None, clauses: tuple[Clause, ...] = ()
    ) -> list[Trial]:
        """It stops once the rule is false, and at an edit or a rule that spins."""
        form, trials = self.form(loop, clauses), []
        engine = with_documents(self._engine, lambda document: form if document is self.composite else document)
        for example in examples:
            trials.append(trial := Trial(example, await self._ending(engine, example), clauses))
            if trial.is_false or (trial.ending.run.cause is Kind.LOOP_LIMIT and (loop is not None or clauses)):
                break
        return trials

    async def _ending(self, engine: Engine, example: Example) -> Ending:
        written, path = example.written, self.composite.path
        case = {"name": example.name} | {key: written.value.get(key) or {} for key in ("input", "replies")}
        try:
            for name in self._files(case["input"]):
                if os.path.isabs(name) or ".." in name.split("/") or name.startswith("~"):
                    raise error(Kind.FILE, "an example may name only files in its document's folder")
            subject = written.holding(os.path.basename(path))
            return (await try_case(engine, Case(path, subject, written.holding(case)))).ending
        except TrothError as fault:
            return Ending(refused(fault))

    def _files(self, input: Json) -> Iterator[str]:
        fields = self.composite.config.values()
        return strings_in([input.get(field.name) for field in fields if takes_files(field.type)])


def edited(loop: str, edit: Json) -> str:
    """Raises ValueError, saying why the edit cannot be made."""
    if (count := loop.count(edit["find"])) != 1:
        raise ValueError(
            f"its `find` is in the loop {count} times, not once" if count else "its `find` is not in the loop"
        )
    if fault := syntax_fault(loop := loop.replace(edit["find"], edit["replace"])):
        raise ValueError(f"it leaves a syntax error: {fault.message}")
    return loop
