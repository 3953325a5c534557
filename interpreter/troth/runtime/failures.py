"""Failures: telling one from an answer, what it makes of a loop's result, and those that a loop may not catch."""

from collections.abc import Iterable

from msgspec.structs import replace

from ..ir.clauses import FlowRule
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.nodes import Composite
from ..ir.slots import Pattern
from ..ir.source import Span
from ..ir.values import Json, canonical, preview
from ..ir.wording import excerpt, suggest
from ..journal.history import CallRecord
from ..linker.plan import CompositeTarget
from ..linker.proofs import Proofs
from .calls import Call
from .scope import RunScope

_CAUSES_SHOWN = 3

# What a reply, or a child's result, may bring about by what it holds. So may it any failure of a repair.
_OF_A_REPLY = (Kind.REPLY_SHAPE, Kind.ENSURES, Kind.LOOP)


class NoAnswer(TrothError):
    """A call that fails because its reply is a failure. The loop gets that reply as the error's `result`."""

    def __init__(self, diagnostic: Diagnostic, result: Json) -> None:
        super().__init__(diagnostic)
        self.result = result


def matching(patterns: Iterable[Pattern], value: Json) -> Pattern | None:
    """The first pattern all of whose fields the value has. They are compared as JSON, so 0 is not false."""
    if not isinstance(value, dict):
        return None
    for pattern in patterns:
        if all(key in value and canonical(value[key]) == canonical(wanted) for key, wanted in pattern.items()):
            return pattern
    return None


def in_words(pattern: Pattern) -> str:
    return " and ".join(f"`{key}` is {preview(value, 40)}" for key, value in pattern.items())


def no_answer(name: str, result: Json, pattern: Pattern, call: CallRecord, span: Span) -> NoAnswer:
    """The notes name the calls that failed within it, which are the true cause."""
    causes = dict.fromkeys(excerpt(inner.error["message"]) for inner in call.descendants() if inner.error)
    notes = list(causes)[:_CAUSES_SHOWN] or [f"its result is {preview(result, 400)}"]
    help = "mend what made it fail and resume the run, catch the error in the loop, or set `on_failure: return`"
    message = f"`{name}` gave no answer: {in_words(pattern)}"
    return NoAnswer(Diagnostic(Kind.NO_ANSWER, message, span, help, tuple(notes), call.id or None), result)


def taken(name: str, result: Json, path: Iterable[str], span: Span) -> Json:
    for key in path:
        if not isinstance(result, dict) or key not in result:
            help = suggest(key, result) if isinstance(result, dict) else "remove `take`: only an object has fields"
            message = f"the result of `{name}` has no field `{key}` to take"
            raise TrothError(Diagnostic(Kind.REPLY_SHAPE, message, span, help, (f"it is {preview(result)}",)))
        result = result[key]
    return result


class Failures:
    def __init__(self, run: RunScope, composite: Composite) -> None:
        self._run = run
        self._composite = composite
        # Those that the loop was given: as a reply, or as an error's `result`.
        self._given: list[tuple[Json, Pattern]] = []

    def answer_in(self, call: Call, reply: Json, declared: Pattern | None) -> Json:
        """The reply, unless it is a failure and the call needs an answer."""
        own = call.declared.failure if call.declared else ()
        if failure := declared or matching(own, reply):
            self._given.append((reply, failure))
            takes = isinstance(call.target, CompositeTarget) and call.target.take
            if own or takes or self._composite.on_failure == "throw":
                raise no_answer(call.target.name, reply, failure, self._run.journal.history.calls[call.id], call.span)
        return reply

    def weigh(self, result: Json) -> Pattern | None:
        """What makes the result a failure, if it is one. One that is returned unchanged still is."""
        passed_on = (pattern for reply, pattern in self._given if reply == result)
        return matching(self._composite.failure, result) or next(passed_on, None)


class TooLong(TrothError):
    """troth's own finding that a prompt does not fit its seat."""


class Sealed(TrothError):
    """A failure that ends the run, since a secret may have caused it. A proof relies on that."""


def sealed_off(run: RunScope, proofs: Proofs, call: Call, fault: TrothError) -> Sealed | None:
    """One that a loop has been given already stays so."""
    if run.playback.failure(call.id) or not (rule := _at_stake(run, proofs, call, fault)):
        return None
    note = f"no loop is told of this failure, since that could break `{rule}`"
    return Sealed(replace(fault.cause, notes=(*fault.cause.notes, note)), *fault.diagnostics[1:])


def _at_stake(run: RunScope, proofs: Proofs, call: Call, fault: TrothError) -> FlowRule | None:
    if not proofs.rules:
        return None
    if call.is_unforeseen and fault.cause.kind in (Kind.REFUSED, Kind.INPUT):
        return proofs.rules[0]  # No proof knew of that guard.
    is_for_request = isinstance(fault, TooLong) or isinstance(call.target, CompositeTarget)
    rule = proofs.broken_by_catching(call.slot, "given") if is_for_request else None
    is_for_reply = fault.cause.kind in _OF_A_REPLY or any(
        one.rejected for one in run.journal.history.calls[call.id].attempts
    )
    return rule or (proofs.broken_by_catching(call.slot, "reply") if is_for_reply else None)
