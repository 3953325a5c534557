"""The guards that a recorded run's documents have today. A resume holds a call to these as well."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ..ir.clauses import Clause, Guard
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.nodes import Composite, Program
from ..ir.source import Code
from ..ir.values import Json
from ..journal.documents import recorded_documents
from ..journal.history import History
from ..rules.allow import Allow
from .catalog import Catalog, split_service
from .library import in_library
from .names import outline
from .plan import CompositeTarget, Plan
from .project import Project


class Today:
    """Nothing is read until a guarded call is about to leave."""

    def __init__(self, project: Project, history: History, journal: str | None) -> None:
        self._project = project
        # It may be resumed from another project than the one that holds its journal.
        self._roots = [
            project.root,
            *(one.parent for one in Path(journal or "").resolve().parents if one.name == ".troth"),
        ]
        self._history = history
        self._found: dict[CompositeTarget, CompositeTarget | None] = {}

    def missing(self, plan: Plan, *, is_root: bool) -> Diagnostic | None:
        if self._counterpart(plan.target, is_root):
            return None
        message = f"`{plan.composite.name}` is not found today, so its calls met only the guards in the journal"
        return Diagnostic(Kind.GUARDS_GONE, message, None, "resume in the project that has the document", plain=True)

    def new_guards(self, plan: Plan, slot: str, *, is_root: bool) -> Iterator[tuple[Clause, Guard, list[Code]]]:
        """Those that are not as recorded, each with its expressions as they can be evaluated in the recorded run."""
        if (target := self._counterpart(plan.target, is_root)) is None:
            return
        if (was := plan.composite.slots[slot]).tool and slot not in target.composite.slots:
            clause = Clause(section="invariants", text=f"Today's document has no tool `{slot}`", span=was.span)
            never = Allow(slot=slot, code=Code("false", was.span), refuses=True, span=was.span)
            yield clause, never, [never.code]
        values, shared = _changed_values(plan, target), "\n;".join(code.text for code in target.definitions)
        is_same = not values and shared == "\n;".join(code.text for code in plan.target.definitions)
        recorded = {str(rule) for clause in plan.target.clauses for rule in clause.guards} if is_same else ()
        input = f"Object.create(input, {json.dumps({name: {'value': one} for name, one in values.items()})})"

        def scoped(code: Code) -> Code:
            return replace(code, text=f"(input => {{ {shared}\n; return ({code.text}\n); }})({input})")

        for clause in target.clauses:
            new = (rule for rule in clause.guards if rule.slot == slot and str(rule) not in recorded)
            yield from ((clause, rule, list(map(scoped, rule.expressions))) for rule in new)

    def _counterpart(self, recorded: CompositeTarget, is_root: bool) -> CompositeTarget | None:
        if recorded not in self._found:
            try:
                self._found[recorded] = self._root if is_root else self._like(recorded)
            except TrothError as fault:
                if self._history.is_strict or not self._is_as_recorded(fault.cause.file or ""):
                    note = "the call was not sent, since it must pass today's guards too, and these cannot be read"
                    raise TrothError(replace(fault.cause, kind=Kind.NOT_GUARDED, notes=(note,))) from None
                self._found[recorded] = recorded  # An earlier release took what this one refuses.
        return self._found[recorded]

    def _like(self, recorded: CompositeTarget) -> CompositeTarget | None:
        others = (one for target in (self._root, *self._named) if target for one in _with_bound(target))
        return next((one for one in others if _names(one) == _names(recorded)), None)

    @cached_property
    def _catalog(self) -> Catalog:
        given = filter(os.path.exists, map(self._place, self._history.started.lookup["contracts"]))
        return Catalog(self._project.paths, list(dict.fromkeys([*self._project.contracts, *given])))

    @cached_property
    def _root(self) -> CompositeTarget | None:
        path, service = split_service(self._history.started.target)
        return self._outline(path, service and f"#{service}")

    @cached_property
    def _named(self) -> list[CompositeTarget | None]:
        documents = recorded_documents(self._history).items()
        return [self._outline(path) for path, document in documents if isinstance(document, Composite | Program)]

    def _is_as_recorded(self, file: str) -> bool:
        return self._catalog.digest_of(file) in {source.digest for source in self._history.sources.values()}

    def _outline(self, path: str, service: str = "") -> CompositeTarget | None:
        if self._catalog.digest_of(place := self._place(path)) is None:
            return None
        return outline(self._catalog, self._project.seats, place + service)

    def _place(self, path: str) -> str:
        """The run may be resumed from another folder than the one that it began in, and its file may have moved."""
        if in_library(path):
            return path
        within = os.path.relpath(path, self._history.started.lookup.get("root", "."))
        places = [path] if os.path.isabs(path) else [os.path.normpath(root / within) for root in self._roots]
        places += (
            os.path.join(folder, os.path.basename(path)) for folder in (*self._project.paths, str(self._project.root))
        )
        return next(filter(os.path.isfile, places), places[0])


def _names(target: CompositeTarget) -> tuple[str, str]:
    return target.name, target.composite.name


def _with_bound(target: CompositeTarget) -> Iterator[CompositeTarget]:
    yield target
    for one in (one for some in target.slots.values() for one in some if isinstance(one, CompositeTarget)):
        yield from _with_bound(one)


def _changed_values(plan: Plan, today: CompositeTarget) -> dict[str, Json]:
    """The inputs that a document sets, such as a ceiling that is a default, where it now sets another value."""
    was, now = _set_by(plan.target), _set_by(today)
    given = {name: part.value for name, part in plan.values.items()}
    return {name: value for name, value in now.items() if given.get(name) == was.get(name) != value}


def _set_by(target: CompositeTarget) -> Mapping[str, Json]:
    defaults = {name: field.default for name, field in target.config.items() if field.default is not None}
    return defaults | {name: part.value for name, part in target.values.items()}
