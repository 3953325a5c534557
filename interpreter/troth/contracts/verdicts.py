"""What has become of each clause in one run of its composite."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from ..ir.asks import Ask, Delivery
from ..ir.clauses import Clause, Endpoint, FlowRule
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.outcomes import ClauseOutcome, Outcome
from ..ir.source import Span
from ..ir.wording import excerpt
from ..linker.plan import Plan
from ..linker.proofs import Proof
from .flow import selects
from .perturb import has_field


def _is_declared(plan: Plan, source: Endpoint) -> bool:
    return sum(name in fields for name, fields in plan.composite.fields_along(source)) == len(source.path)


class _Stop(Struct, frozen=True):
    """A clause that ended the run: because it was broken, or because that could not be ruled out."""

    outcome: Outcome
    evidence: tuple[str, ...]
    call: str | None


class Verdicts:
    """`finished` is set once every check has had its turn. Clauses are told apart by identity.

    `usual` keeps, for all runs of the plan, what comes of the clauses when nothing is noted of any.
    """

    def __init__(self, plan: Plan, proofs: Mapping[FlowRule, Proof], usual: list[ClauseOutcome]) -> None:
        self.finished = False
        self._composite = plan.composite.name
        self._usual = usual
        self._proofs = proofs
        # Whether each hidden field that no schema declares has turned up, or None until there is a value to look in.
        self._fields: dict[Endpoint, bool | None] = {}
        for source in (rule.source for rule in proofs) if proofs else ():
            if source.path and not _is_declared(plan, source):
                given = plan.values.get(source.name)
                self._fields[source] = has_field(given.value, source.path) if given is not None else None
        self._stops: dict[int, _Stop] = {}
        self._gaps: dict[int, dict[str, None]] = {}
        self._judged: dict[int, str | None] = {}
        self._rulings: dict[int, list[str]] = {}

    def look_for_fields(self, call: Ask, delivery: Delivery) -> None:
        for source, found in self._fields.items():
            if not found and delivery.has_reply and selects(source)(call):
                self._fields[source] = has_field(delivery.reply, source.path)

    def note_gaps(self, clause: Clause, gaps: Iterable[str]) -> None:
        self._gaps.setdefault(id(clause), {}).update(dict.fromkeys(gaps))

    def await_judgement(self, clause: Clause) -> None:
        self._judged[id(clause)] = None

    def note_judgement(self, clause: Clause, words: str) -> None:
        self._judged[id(clause)] = words

    def note_ruling(self, clause: Clause, words: str) -> None:
        self._rulings.setdefault(id(clause), []).append(words)

    def stop(
        self, kind: Kind, clause: Clause, evidence: tuple[str, ...], call: str | None, site: Span | None, help: str
    ) -> Diagnostic:
        undecided = kind is Kind.INCONCLUSIVE
        self._stops.setdefault(id(clause), _Stop("unchecked" if undecided else "broken", evidence, call))
        what = "an invariant" if clause.section == "invariants" else "an ensures clause"
        verb = "was stopped, since troth could not check" if undecided else "broke"
        message = f"`{self._composite}` {verb} {what}: {excerpt(clause.text, 300)}"
        notes = (*evidence, f"call {call} was made at {site}") if site else evidence
        return Diagnostic(kind, message, clause.span, help, notes, call)

    def outcomes(self, clauses: Iterable[Clause]) -> list[ClauseOutcome]:
        noted = self._stops or self._gaps or self._judged or self._rulings or False in self._fields.values()
        if noted or not self.finished:
            return list(map(self._outcome, clauses))
        if not self._usual:
            self._usual += map(self._outcome, clauses)
        return self._usual

    def _outcome(self, clause: Clause) -> ClauseOutcome:
        stop, rulings = self._stops.get(id(clause)), tuple(self._rulings.get(id(clause), ()))
        outcome, evidence = (stop.outcome, stop.evidence) if stop else self._standing(clause)
        return ClauseOutcome(
            composite=self._composite,
            section=clause.section,
            text=clause.text,
            outcome=outcome,
            evidence=tuple(evidence),
            proved=bool(clause.flow_rules) and all(self._proofs[rule].proved for rule in clause.flow_rules),
            rulings=rulings,
            call=stop.call if stop else None,
            span=clause.span,
        )

    def _standing(self, clause: Clause) -> tuple[Outcome, Sequence[str]]:
        """Of a clause that is not broken. Only what was really checked is `held`."""
        noted = [] if clause.note is None else [f"note: {clause.note or 'it cannot be checked'}"]
        judged = [words] if (words := self._judged.get(id(clause))) else []
        if clause.waived is not None:
            return "unchecked", [f"waived: {clause.waived}"]
        if not clause.rules and not clause.promised_field:
            return "unchecked", noted or ["nothing enforces it"]
        if not self.finished or (id(clause) in self._judged and not judged):
            return "unchecked", ["the run ended before it was settled"]
        if clause.promised_field:
            return "partial", [f"`{clause.promised_field}` is set; the rest is not checked"]
        proofs = {rule: self._proofs[rule] for rule in clause.flow_rules}
        paths = (str(step) for proof in proofs.values() for step in proof.steps)
        unseen = (f"`{rule.source}` never turned up" for rule in proofs if self._fields.get(rule.source) is False)
        gaps = [*paths, *self._gaps.get(id(clause), ()), *unseen, *noted]
        ways = clause.enforcements({rule: proof.summary(rule) for rule, proof in proofs.items()})
        return "partial" if gaps else "held", [*ways, *judged, *gaps]
