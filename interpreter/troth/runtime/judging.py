"""Asking a seat whether a clause held. It reads the clause and the named values, and nothing else."""

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic, TrothError
from ..ir.nodes import Clause, Schema
from ..ir.values import Json, canonical, digest
from ..journal import events as ev
from ..seats.protocol import Prompt
from .asking import Question, ask
from .context import Context, catchable

_SLOT = "clause-judge"
_BRIEF = (
    "Judge whether this promise is true of the values in the records. "
    "If they do not show that it is, it is broken.\n\nPromise: "
)
_VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "verdict": {"enum": ["held", "broken"]}},
    "required": ["reason", "verdict"],
}


async def judge_clause(context: Context, call: str, clause: Clause, values: Json) -> tuple[bool, str, str]:
    target = context.names.default("this clause needs a judge", clause.span, _SLOT)
    records = [{"name": name, "value": value} for name, value in values.items()]
    prompt = Prompt(brief=_BRIEF + clause.text, records=records, schema=_VERDICT, slot_path=_SLOT)
    queued = ev.CallQueued(
        call=call,
        slot=_SLOT,
        lane=1,
        target=target.name,
        hash=digest(canonical([clause.text, records])),
        brief=prompt.brief,
        records=records,
        input=None,
        schema=_VERDICT,
        place=ev.store_place(clause.span),
    )
    context.recording.verify(queued, clause.span)
    context.journal.record(queued)
    try:
        schema = Schema(_VERDICT, clause.span)
        verdict = await ask(
            context, Question(call=call, slot=_SLOT, target=target, prompt=prompt, schema=schema, span=clause.span)
        )
    except TrothError as fault:
        if not catchable(fault):
            raise
        cause = fault.cause
        message = f"this clause could not be judged: {cause.message}"
        raise TrothError(Diagnostic(Kind.JUDGE, message, clause.span, cause.help, cause.notes[:1], call)) from None
    context.journal.record(ev.CallDelivered(call=call))
    return verdict["verdict"] == "held", verdict["reason"], call
