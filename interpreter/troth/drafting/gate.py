"""The gate: which proposed rules are worth a person's reading. It asks no model."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..checker.rules import findings
from ..documents import formats
from ..documents.build import build_sidecar, refuse_misplaced
from ..documents.conform import conform
from ..documents.yaml_reader import read_yaml
from ..engine.engine import Engine
from ..ir.clauses import Clause
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Composite
from ..ir.source import Located, Source
from ..ir.values import Json, canonical
from ..ir.wording import counted
from ..linker.catalog import Entry, clauses_matched, is_named
from ..loops.expressions import quoted_parts, words_sought
from ..rules import KINDS
from ..rules.never import Never
from ..testing.cases import read_cases
from .rewording import variants
from .trials import Bench, Example, Trial, edited

Verdict = Literal["violated", "kept", "partial", "rejected"]
FEWEST_EXAMPLES = 3


class Violation(Struct, frozen=True):
    """An edit that should break a clause. It has a `flaw` if it could show nothing, whatever the rule."""

    edit: Json
    # The examples on which the edited loop still comes to its end. Only there can a rule catch it.
    runs_on: list[Example] = []
    caught_on: str | None = None
    flaw: str | None = None
    missed: str = "the rule stays true"


class Ruling(Struct, frozen=True, kw_only=True):
    """What the gate makes of one entry of a draft.

    `leaves_out` becomes the clause's note. A rule has a `fault` if it fails on the loop as written, unless that is
    the loop's bug, which is `shown_by` an example.
    """

    entry: Json
    verdict: Verdict = "rejected"
    why: str = ""
    clauses: tuple[Clause, ...] = ()
    violations: list[Violation] = []
    leaves_out: str | None = None
    fault: str | None = None
    shown_by: Example | None = None

    @property
    def rules(self) -> dict[str, Json]:
        return {key: part for key, part in self.entry.items() if key in (*KINDS, "otherwise")}

    @property
    def is_sound(self) -> bool:
        return self.verdict in ("kept", "partial")

    def to_json(self) -> dict[str, str]:
        return {"match": self.entry["match"], "verdict": self.verdict, "why": self.why}


class Review(Struct, frozen=True):
    """`examples` are the draft's, each as it ran with no rule."""

    composite: Composite
    examples: list[Trial]
    rulings: list[Ruling]

    @property
    def usable(self) -> list[Trial]:
        return [one for one in self.examples if one.returned]

    @property
    def passed_over(self) -> list[Clause]:
        """The clauses that have no rule, and no entry."""
        spoken_of = {id(clause) for one in self.rulings for clause in one.clauses}
        return [one for one in self.composite.clauses if one.is_bare and id(one) not in spoken_of]


def gist_of(case: Json) -> str:
    """The same for examples or cases that would run alike."""
    return canonical([case.get("input") or {}, case.get("replies") or {}])


def subject_of(engine: Engine, name: str) -> Composite:
    document = engine.catalog.open(name).document
    if not isinstance(document, Composite):
        message = f"`{document.name}` is a {document.kind}, and has no loop to try rules on"
        raise error(Kind.USAGE, message, document.span, "give a composite")
    return document


def companion(composite: Composite, kind: str) -> str:
    stem = os.path.splitext(composite.path)[0]
    return f"{stem}.{kind}.yml" if os.path.exists(f"{stem}.{kind}.yml") else f"{stem}.{kind}.yaml"


async def review(engine: Engine, composite: Composite, source: Source) -> Review:
    draft = read_yaml(source)
    conform(draft, formats.DRAFT, "the draft")
    subject = draft.get("subject")
    if not is_named(composite, subject.value):
        message = f"this draft is about `{subject.value}`, not `{composite.name}`"
        raise error(Kind.SIDECAR, message, subject.span, f"give that document, or write `subject: {composite.name}`")
    bench = Bench(engine, composite)
    written = enumerate(draft.get("examples"), 1)
    plain = await bench.run([Example(one.get("name", f"example {number}").value, one) for number, one in written])
    usable = [one for one in plain if one.returned]
    others = [other for one in usable async for other in variants(bench, one.example)]
    gate = _Gate(bench, usable, [*usable, *others, *await bench.run(list(_own_cases(engine, composite)))])
    return Review(composite, plain, [await gate.rule_on(entry) for entry in draft.get("clauses")])


def _own_cases(engine: Engine, composite: Composite) -> Iterator[Example]:
    """A rule must not break a test that passes, either."""
    with suppress(TrothError):
        for case in read_cases(companion(composite, "test")):
            is_own = engine.catalog.open(case.subject.value, case.file).document is composite
            expected = case.written.get("expect", {}).value
            if is_own and not (
                expected.get("status") == "broken" or "broken" in expected or "journal" in case.written.value
            ):
                yield Example(f'the test "{case.name}"', case.written)


class _Failure(NamedTuple):
    """With no `trial`, the rule was refused before any."""

    why: str
    trial: Trial | None


class _Gate(Struct, frozen=True):
    """`usable` are the draft's examples that run. A rule must be true on all of `runs`, as far as each gets."""

    bench: Bench
    usable: list[Trial]
    runs: list[Trial]

    async def rule_on(self, entry: Located) -> Ruling:
        ruling, composite = Ruling(entry=entry.value), self.bench.composite
        try:
            matched = clauses_matched(" ".join(entry.value["match"].split()), entry.get("match").span, composite)
            ruling = replace(ruling, clauses=tuple(composite.clauses[at] for at in matched))
            edits = {canonical(one.value): one.value for one in entry.get("violations")}.values()
            ruling = replace(ruling, violations=[await self._inspected(edit) for edit in edits])
            if not ruling.rules:
                why = "no run can show it" if "note" in entry.value else "it has no rule"
                return replace(ruling, why=why, leaves_out=_note_in(entry.value))
            clauses = _with_rule(entry, ruling.clauses)
        except TrothError as fault:
            return replace(ruling, why=fault.cause.message, fault=fault.cause.message)
        if failure := await self._failure(clauses):
            return await self._failed(replace(ruling, why=failure.why, fault=failure.why), clauses, failure)
        ruling = replace(ruling, violations=[await self._tried(one, clauses) for one in ruling.violations])
        return self._graded(ruling, clauses)

    async def _failure(self, clauses: tuple[Clause, ...], fixed: str | None = None) -> _Failure | None:
        """Why the rule cannot stand on the loop, if it cannot. One that is `fixed` may want other replies."""
        for found in findings(Entry(replace(self.bench.form(fixed, clauses), ignored=frozenset()), (), ())):
            is_grave = found.severity == "error" or found.kind is Kind.READS_NOTHING
            if is_grave and found.span and found.span.source is clauses[0].rules[0].span.source:
                return _Failure(f"{found.message} ({found.help})", None)
        trials = await self.bench.run([one.example for one in self.runs], fixed, clauses)
        for trial, before in zip(trials, self.runs, strict=False):
            is_excused = not before.returned or (fixed and trial.ending.run.cause is Kind.SCRIPT)
            if trial.breaches or not (trial.returned or is_excused):
                return _Failure(
                    trial.trouble
                    if trial.ending.run.cause is Kind.NOT_PROVED
                    else f"on {trial.example.name}, {trial.trouble}",
                    trial,
                )
        return None

    async def _failed(self, ruling: Ruling, clauses: tuple[Clause, ...], failure: _Failure) -> Ruling:
        if not ("fix" in ruling.entry and self.usable):
            return ruling
        try:
            shown_by = await self._mended(ruling, clauses, failure.trial)
        except ValueError as fault:
            why = f"{ruling.why}. Its `fix` shows no bug: {fault}"
            return replace(ruling, why=why, fault=why)
        return replace(ruling, verdict="violated", fault=None, shown_by=shown_by)

    async def _mended(self, ruling: Ruling, clauses: tuple[Clause, ...], failed: Trial | None) -> Example:
        """The example that shows the bug. Raises ValueError unless the rule's `fix` mends one."""
        loop = edited(self.bench.composite.loop.text, ruling.entry["fix"])
        if failure := await self._failure(clauses, loop):
            raise ValueError(failure.why)
        # A proof, or a name that is never set, fails on every example alike.
        before = [failed] if failed and failed.ending.run.cause is not Kind.NOT_PROVED else self.usable
        after = [one for one in await self.bench.run([one.example for one in before], loop) if one.returned]
        if not after:
            raise ValueError("the example no longer runs")
        if not (failed and failed.is_false):  # Any rule can throw, so it must show that it can also be false.
            edits = [await self._inspected(one.edit, loop) for one in ruling.violations]
            if not any([(await self._tried(one, clauses, loop)).caught_on for one in edits]):
                raise ValueError("the rule is never false, even under its violations")
        traces = [one.trace for one in before]
        return next((one for one in after if one.trace not in traces), after[0]).example

    async def _inspected(self, edit: Json, loop: str | None = None) -> Violation:
        """With no rule, since whoever wrote the edit may be told of its flaw."""
        try:
            loop = edited(loop or self.bench.composite.loop.text, edit)
        except ValueError as fault:
            return Violation(edit, flaw=str(fault))
        trials = await self.bench.run([one.example for one in self.usable], loop)
        changed = [one for one, before in zip(trials, self.usable, strict=False) if one.trace != before.trace]
        violation = Violation(edit, [one.example for one in trials if one.returned])
        if any(one.returned for one in changed) or not trials:
            return violation
        if not changed:  # A proof may still find it, on a branch that no example takes.
            return replace(violation, flaw="it changes no request, state or result in any example")
        return Violation(edit, flaw=f"the run does not come to an end: {changed[0].trouble}")

    async def _tried(self, violation: Violation, clauses: tuple[Clause, ...], loop: str | None = None) -> Violation:
        if not violation.runs_on:
            return replace(violation, missed=violation.flaw or "no example runs")
        loop = edited(loop or self.bench.composite.loop.text, violation.edit)
        trials = await self.bench.run(violation.runs_on, loop, clauses)
        if trials[-1].is_false:
            return replace(violation, caught_on=trials[-1].example.name)
        thrown = (f"the rule is not false: {one.trouble}" for one in trials if one.breaches)
        return replace(violation, missed=next(thrown, violation.flaw or violation.missed))

    def _graded(self, ruling: Ruling, clauses: tuple[Clause, ...]) -> Ruling:
        distinct = {gist_of(one.example.written.value) for one in self.usable}
        caught, total = sum(bool(one.caught_on) for one in ruling.violations), len(ruling.violations)
        if len(distinct) < FEWEST_EXAMPLES:
            return replace(
                ruling, why=f"it takes {FEWEST_EXAMPLES} different examples that run, and the draft has {len(distinct)}"
            )
        if not caught:
            return replace(ruling, why="it catches no violation" if total else "it has no violation to be tried on")
        why = f"it is true on {counted(len(self.runs), 'run')}, and catches {caught} of {counted(total, 'violation')}"
        gaps = [_note_in(ruling.entry)]
        if caught < total:
            gaps.append(f"The rule missed {total - caught} of {total} edits that were meant to break this clause.")
        if words := list(dict.fromkeys(_keywords(clauses[0]))):
            gaps.append(f"The rule looks for {', '.join(words)}, and would miss the same thing in other words.")
        leaves_out = " ".join(filter(None, gaps)) or None
        return replace(ruling, verdict="partial" if leaves_out else "kept", why=why, leaves_out=leaves_out)


def _note_in(entry: Json) -> str | None:
    if "note" not in entry:
        return None
    return (isinstance(entry["note"], str) and entry["note"].strip()) or "Not all of it can be checked."


def _with_rule(entry: Located, clauses: tuple[Clause, ...]) -> tuple[Clause, ...]:
    """The clauses with that entry's rule alone, read as a sidecar's would be."""
    for key in entry.value.keys() & {"judge", "cap", "otherwise"}:
        raise error(Kind.STRUCTURE, f"`{key}` asks a model or changes what a run does, so it is for a person to write")
    own = {key: part for key, part in entry.value.items() if key in (*KINDS, "match")}
    if any(isinstance(one.value, bool) for key in own for one in entry.get(key)):
        raise error(Kind.READS_NOTHING, "this rule reads nothing from the run")
    sidecar = Located({"subject": "it", "clauses": [own]}, lambda path: entry.marks((*entry.path, *path[2:])))
    rules = build_sidecar(sidecar).clauses[0].rules
    # At the entry's place, so that what is found there is known to be about this rule.
    ruled = tuple(
        Clause(section=one.section, text=one.text, rules=rules, span=entry.get("match").span) for one in clauses
    )
    for clause in ruled:
        refuse_misplaced(clause)
    return ruled


def _keywords(clause: Clause) -> Iterator[str]:
    for rule in clause.rules:
        for code in rule.expressions:
            yield from words_sought(code.text)
            if isinstance(rule, Never):
                yield from (piece.text for word, piece in quoted_parts(code.text) if word.strip())
