"""A composite's short account of its result. The document gives the words; who is behind them is worked out here."""

from dataclasses import replace

from ..contracts.expressions import Expressions
from ..documents.formats import GLANCE
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.nodes import Composite
from ..ir.outcomes import GlanceSection
from ..ir.source import Code
from ..ir.values import Json, as_text
from ..ir.wording import suggest
from ..journal.history import CallRecord, History
from ..sandbox.validation import violations

_VOICES = {"model": "the opinion of {}", "stand-in": "a scripted reply"}


async def glance(composite: Composite, expressions: Expressions, history: History) -> tuple[GlanceSection, ...]:
    """Raises a warning if the document's code for it fails, since the result stands without it."""
    if (code := composite.glance) is None:
        return ()
    try:
        [found] = await expressions.evaluate([replace(code, text=f"(() => {{{code.text}\n}})()")], values=True)
    except TrothError as fault:
        raise _unusable(code, fault.cause.message) from None
    if found.error is not None:
        raise _unusable(code, f"it threw: {found.error}")
    for violation in violations(GLANCE, found.value, most=1):
        raise _unusable(code, violation.describe("what it returns"))
    for section in found.value:
        if (slot := section.get("from", "").partition("/")[0]) and slot not in composite.slots:
            raise _unusable(code, f"there is no slot `{slot}`", suggest(slot, composite.slots))
    return tuple(_section(written, history) for written in found.value if written["rows"])


def _unusable(code: Code, reason: str, help: str = "return a list of `{title, rows}`") -> TrothError:
    return error(Kind.GLANCE, f"the glance is not shown: {reason}", code.span, help)


def _section(written: Json, history: History) -> GlanceSection:
    speakers = _speakers(history.root, written.get("from", ""), written.get("counted", False))
    seats = (history.seats[attempt.asked.seat] for call in speakers for attempt in call.attempts if attempt.replied)
    voices = dict.fromkeys(_VOICES.get(seat.kind, "the reply of the {}").format(seat.label) for seat in seats)
    rows = tuple((as_text(label), as_text(text)) for label, text in written["rows"])
    return GlanceSection(title=written["title"], rows=rows, said_by=tuple(voices))


def _speakers(root: CallRecord, slot_path: str, counted: bool) -> list[CallRecord]:
    """The calls whose replies a section repeats. What a child composite has `counted` repeats none of the child's."""
    if not slot_path:
        return []
    calls = [call for call in root.descendants() if call.slot_path == slot_path]
    if not calls:  # Something else fills the outer slot, so all of that may be speaking.
        return _speakers(root, slot_path.rpartition("/")[0], counted=False)
    return calls if counted else [inner for call in calls for inner in (call, *call.descendants())]
