"""Asking a seat whether a clause held. It reads the clause and the named values, and nothing else."""

from ..ir.asks import Body, Content
from ..ir.clauses import JUDGE_SLOT, Clause, Screen
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.slots import Schema
from ..ir.values import Json
from ..journal import events as ev
from .asking import ask, catchable
from .calls import Call
from .scope import RunScope

_BRIEF = (
    "Judge whether this promise is true of the values in the records. "
    "If they do not show that it is, it is broken.\n\nPromise: "
)
_VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "verdict": {"enum": ["held", "broken"]}},
    "required": ["reason", "verdict"],
}


class NotJudged(TrothError):
    def __init__(self, call: Call, cause: Diagnostic) -> None:
        message = f"this clause could not be judged: {cause.message}"
        super().__init__(Diagnostic(Kind.JUDGE, message, call.span, cause.help, cause.notes[:1], call.id))
        self.reason = cause.message


async def judge_clause(
    run: RunScope, id: str, clause: Clause, values: Json, screens: tuple[Screen, ...]
) -> tuple[bool, str, str]:
    content = Content(_BRIEF + clause.text, [{"name": name, "value": value} for name, value in values.items()])
    seat = run.names.default("this clause needs a judge", clause.span, JUDGE_SLOT)
    call = Call(
        id=id,
        slot=JUDGE_SLOT,
        slots=(JUDGE_SLOT,),
        target=seat,
        answered_by=seat.name,
        body=Body(run.journal.history.texts.hold_value(content.to_json())),
        schema=Schema(_VERDICT, clause.span),
        span=clause.span,
        screens=screens,
    )
    run.record_call(call)
    try:
        verdict = await ask(run, call)
    except TrothError as fault:
        if not catchable(fault):
            raise
        raise NotJudged(call, fault.cause) from None
    run.journal.record(ev.CallDelivered(call=id))
    return verdict["verdict"] == "held", verdict["reason"], id
