"""The replies to one loop that were failures, and what they make of its result."""

from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.nodes import Composite, Pattern
from ..ir.values import Json
from ..linker.plan import CompositeTarget
from ..loops.summary import summarise
from .answers import in_words, matching, no_answer
from .calls import Call
from .scope import RunScope


class _Handed(NamedTuple):
    """A failure that the loop was given: as a reply, or `thrown`, as an error's `result`."""

    call: Call
    reply: Json
    pattern: Pattern
    thrown: bool


class Failures:
    def __init__(self, run: RunScope, composite: Composite) -> None:
        self._run = run
        self._composite = composite
        self._handed: list[_Handed] = []

    def answer_in(self, call: Call, reply: Json, declared: Pattern | None) -> Json:
        """The reply, unless it is a failure and the call needs an answer."""
        own = call.declared.failure if call.declared else ()
        if failure := declared or matching(own, reply):
            takes = isinstance(call.target, CompositeTarget) and call.target.take
            thrown = bool(own or takes or self._composite.on_failure == "throw")
            self._handed.append(_Handed(call, reply, failure, thrown))
            if thrown:
                raise no_answer(call.target.name, reply, failure, self._run.journal.history.calls[call.id], call.span)
        return reply

    def weigh(self, result: Json) -> Pattern | None:
        """What makes the result a failure, if it is one.

        A failure that is returned unchanged is still one. One that the loop never looks at earns a warning.
        """
        composite = self._composite
        failure = matching(composite.failure, result)
        for call, reply, pattern, thrown in self._handed:
            if reply == result:
                failure = failure or pattern
            elif not (thrown or composite.on_failure) and summarise(composite.loop.text).words.isdisjoint(pattern):
                message = f"`{call.target.name}` gave no answer ({in_words(pattern)}), and the loop went on with that"
                help = f"add `on_failure: throw` to `{composite.name}`, or `on_failure: return` if this is meant"
                self._run.warnings.append(Diagnostic(Kind.FAILURE_IGNORED, message, call.span, help))
        return failure
