"""The gate: which proposed rules are worth a person's reading. It asks no model."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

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
from .rewording import reworded
from .trials import Bench, Example, Trial, edited

Verdict = Literal["violated", "kept", "partial", "rejected"]
FEWEST_EXAMPLES = 3


class Violation(Struct, frozen=True):
    """An edit that should break a clause. It has a `flaw` if it could show nothing, whatever the rule."""

    edit: Json
    caught_on: str | None = None
    flaw: str | None = None
    missed: str = "the rule stays true"


class Ruling(Struct, frozen=True, kw_only=True):
    """What the gate makes of one entry of a draft.

    `leaves_out` becomes the clause's note. A rule has a `fault` if it fails on the loop as written, and `shown_by` is
    then the example on which it does.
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

    def to_json(self) -> dict[str, str]:
        return {"match": self.entry["match"], "verdict": self.verdict, "why": self.why}


class Review(Struct, frozen=True):
    """`examples` are the draft's, each as it ran with no rule."""

    composite: Composite
    examples: list[Trial]
    rulings: list[Ruling]

    @property
    def passed_over(self) -> list[Clause]:
        """The clauses that have no rule, and no entry."""
        spoken_of = {id(clause) for one in self.rulings for clause in one.clauses}
        return [one for one in self.composite.clauses if one.is_bare and id(one) not in spoken_of]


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
    others = [other for one in usable if (other := await reworded(bench, one.example))]
    tested = [one.example for one in await bench.run(list(_own_cases(engine, composite))) if one.returned]
    gate = _Gate(bench, usable, [*(one.example for one in usable), *others, *tested])
    return Review(composite, plain, [await gate.rule_on(entry) for entry in draft.get("clauses")])


def _own_cases(engine: Engine, composite: Composite) -> Iterator[Example]:
    """A rule must not break a test that passes, either."""
    with suppress(TrothError):
        for case in read_cases(companion(composite, "test")):
            if engine.catalog.open(case.subject.value, case.file).document is composite:
                yield Example(f'the test "{case.name}"', case.written)


class _Gate(Struct, frozen=True):
    """`usable` are the draft's examples that run. A rule must be true on all of `examples`."""

    bench: Bench
    usable: list[Trial]
    examples: list[Example]

    async def rule_on(self, entry: Located) -> Ruling:
        ruling, composite = Ruling(entry=entry.value), self.bench.composite
        try:
            wanted = Clause(
                section="ensures", text=" ".join(entry.value["match"].split()), span=entry.get("match").span
            )
            ruling = replace(ruling, clauses=tuple(composite.clauses[at] for at in clauses_matched(wanted, composite)))
            ruling = replace(ruling, violations=[await self._inspected(one.value) for one in entry.get("violations")])
            if not ruling.rules:
                why = "no run can show it" if "note" in entry.value else "it has no rule"
                return replace(ruling, why=why, leaves_out=_note_in(entry.value))
            clauses = _with_rule(entry, ruling.clauses)
        except TrothError as fault:
            return replace(ruling, why=fault.cause.message, fault=fault.cause.message)
        if failure := await self._failure(clauses):
            return await self._failed(replace(ruling, why=failure[0], fault=failure[0], shown_by=failure[1]), clauses)
        ruling = replace(ruling, violations=[await self._tried(one, clauses) for one in ruling.violations])
        return self._graded(ruling, clauses)

    async def _failure(self, clauses: tuple[Clause, ...], loop: str | None = None) -> tuple[str, Example | None] | None:
        """Why the rule cannot stand on this loop, if it cannot."""
        form = self.bench.form(loop, clauses)
        for found in findings(Entry(replace(form, ignored=frozenset()), (), ())):
            is_grave = found.severity == "error" or found.kind is Kind.READS_NOTHING
            if is_grave and found.span and found.span.source is clauses[0].rules[0].span.source:
                return f"{found.message} ({found.help})", self.examples[0] if self.examples else None
        for trial in await self.bench.run(self.examples, loop, clauses):
            if trial.breaches or not (trial.returned or loop):
                return f"on {trial.example.name}, {trial.trouble}", trial.example
        return None

    async def _failed(self, ruling: Ruling, clauses: tuple[Clause, ...]) -> Ruling:
        if not ("fix" in ruling.entry and ruling.shown_by):
            return ruling
        try:
            loop = edited(self.bench.composite.loop.text, ruling.entry["fix"])
        except ValueError as fault:
            why = f"{ruling.why}. Its `fix` cannot be made: {fault}"
            return replace(ruling, why=why, fault=why)
        [fixed] = await self.bench.run([ruling.shown_by], loop, clauses)
        if failure := await self._failure(clauses, loop) or (None if fixed.returned else (fixed.trouble, None)):
            why = f"{ruling.why}. With its `fix`, it fails too: {failure[0]}"
            return replace(ruling, why=why, fault=why)
        return replace(ruling, verdict="violated", fault=None)

    async def _inspected(self, edit: Json) -> Violation:
        """With no rule, since whoever wrote the edit may be told of its flaw."""
        try:
            loop = edited(self.bench.composite.loop.text, edit)
        except ValueError as fault:
            return Violation(edit, flaw=str(fault))
        trials = await self.bench.run([one.example for one in self.usable], loop)
        changed = [one for one, before in zip(trials, self.usable, strict=False) if one.trace != before.trace]
        if any(one.returned for one in changed) or not trials:
            return Violation(edit)
        if not changed:
            return Violation(edit, flaw="it changes no request, state or result in any example")
        return Violation(edit, flaw=f"the run does not come to an end: {changed[0].trouble}")

    async def _tried(self, violation: Violation, clauses: tuple[Clause, ...]) -> Violation:
        """Even one with a flaw may break an invariant before its run fails, or a proof."""
        with suppress(ValueError):
            trials = await self.bench.run(
                self.examples, edited(self.bench.composite.loop.text, violation.edit), clauses
            )
            if caught := next((one for one in trials if one.is_false), None):
                return replace(violation, caught_on=caught.example.name)
            if thrown := next((one for one in trials if one.breaches), None):
                return replace(violation, missed=f"the rule is not false: {thrown.trouble}")
        return replace(violation, missed=violation.flaw or violation.missed)

    def _graded(self, ruling: Ruling, clauses: tuple[Clause, ...]) -> Ruling:
        distinct = {
            canonical([one.example.written.value.get(key) for key in ("input", "replies")]) for one in self.usable
        }
        caught, total = sum(bool(one.caught_on) for one in ruling.violations), len(ruling.violations)
        if len(distinct) < FEWEST_EXAMPLES:
            return replace(
                ruling, why=f"it takes {FEWEST_EXAMPLES} different examples that run, and the draft has {len(distinct)}"
            )
        if not caught:
            return replace(ruling, why="it catches no violation" if total else "it has no violation to be tried on")
        why = (
            f"it is true on {counted(len(self.examples), 'run')}, and catches {caught} of {counted(total, 'violation')}"
        )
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
