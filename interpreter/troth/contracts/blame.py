"""Whether a clause was broken by a reply itself, or by what the loop did. Only a reply can be asked for again."""

from typing import NamedTuple

from ..ir.source import Code
from ..ir.values import Json, strings_in
from ..sandbox.checks import CheckContext
from ..sandbox.worker import PastLimit


class Latest(NamedTuple):
    """The reply that the loop was given last."""

    call: str
    reply: Json

    def shows_in(self, value: Json) -> bool:
        """Whether the value is that reply, or has one of its texts."""
        texts = {text.strip() for text in strings_in(self.reply)} - {""}
        return value == self.reply or any(text.strip() in texts for text in strings_in(value))


async def reply_at_fault(context: CheckContext, code: Code, latest: Latest, *, invariant: bool) -> str | None:
    """The call whose reply makes a check false, even without the requests that the loop went on to make."""
    try:
        [again] = await context.evaluate([code.text], after=latest.call)
        if again.value is not False:
            return None
        if {"result", "state"}.isdisjoint(again.reads):
            return latest.call if invariant and again.heard else again.heard
        if again.heard:  # It compares the result with the replies, which is a promise about the loop.
            return None
        [result] = await context.evaluate(["result"], values=True)
    except PastLimit:
        return None
    return latest.call if latest.shows_in(result.value) else None
