"""The replies to one loop that were failures, and what they make of its result."""

from ..ir.nodes import Composite
from ..ir.slots import Pattern
from ..ir.values import Json
from ..linker.plan import CompositeTarget
from .answers import matching, no_answer
from .calls import Call
from .scope import RunScope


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
