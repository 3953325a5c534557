"""What a run on placeholder replies says about a real one."""

from msgspec import Struct
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.handle import Ending
from ..engine.program import Job
from ..engine.transcript import whole_prompt
from ..ir.diagnostics import Kind
from ..ir.nodes import Composite
from ..ir.outcomes import Run, Usage
from ..ir.source import Span
from ..journal.events import restore_place
from ..journal.history import CallRecord
from ..loops.replies import forks
from ..runtime.replies.scripted import Placeholder, ScriptedReplies
from ..seats.prices import priced
from ..seats.spec import ModelSpec, NameOnlySpec, SeatSpec

ASSUMED_REPLY_TOKENS = 300
_CHARACTERS_A_TOKEN = 4


class PlannedCall(Struct, frozen=True):
    id: str
    slot: str
    seat: SeatSpec
    prompt: str
    # The length of its reply, if an earlier one gives a hint.
    reply_tokens: int = 0

    @property
    def usage(self) -> Usage:
        cap = self.seat.max_tokens if isinstance(self.seat, ModelSpec) else None
        reply = self.reply_tokens or min(cap or ASSUMED_REPLY_TOKENS, ASSUMED_REPLY_TOKENS)
        tokens = Usage(
            calls=1, input_tokens=len(self.prompt) // _CHARACTERS_A_TOKEN + 1, output_tokens=reply, cost=None
        )
        return tokens if isinstance(self.seat, NameOnlySpec) else priced(self.seat, tokens)


class Forecast(Struct, frozen=True):
    """`forks` are the places where a real reply could send a loop another way."""

    calls: list[PlannedCall]
    longest_chain: list[str]
    forks: list[Span]
    reused: int

    @property
    def by_seat(self) -> dict[SeatSpec, Usage]:
        totals: dict[SeatSpec, Usage] = {}
        for call in self.calls:
            totals[call.seat] = totals.get(call.seat, Usage()) + call.usage
        return totals


class DryRun(Struct, frozen=True):
    """A job that was refused has no `forecast`."""

    run: Run
    forecast: Forecast | None

    @property
    def excused(self) -> bool:
        """Placeholders prove nothing about a result, so one that does not satisfy the loop is no failure."""
        by_a_reply = self.run.cause in (Kind.ENSURES, Kind.LOOP, Kind.REPLY_SHAPE, Kind.JUDGE, Kind.NO_ANSWER)
        return by_a_reply and bool(self.forecast and self.forecast.calls)

    @property
    def outcome(self) -> Run:
        """As much of the run as says something about a real one."""
        clauses = tuple(
            clause
            if clause.outcome == "broken" and not self.excused
            else replace(clause, outcome="unchecked", evidence=("dry run",))
            for clause in self.run.clauses
        )
        status = "ok" if self.excused else self.run.status
        return Run(id=self.run.id, status=status, clauses=clauses, diagnostics=self.run.diagnostics)


async def dry_run(engine: Engine, job: Job) -> DryRun:
    ending = await engine.start(replace(job, stand_in=Placeholder(items=1), dry=True))
    if ending.run.status != "ok" and not ending.refused:  # Perhaps a made-up item of a list names nothing real.
        plainer = await engine.start(replace(job, stand_in=Placeholder(items=0), dry=True))
        ending = plainer if plainer.run.status == "ok" else ending
    return DryRun(ending.run, _forecast(ending))


def _forecast(ending: Ending) -> Forecast | None:
    if not (prepared := ending.prepared):
        return None
    assert isinstance(prepared.replies, ScriptedReplies)
    history, seats = ending.history, prepared.replies.stands_for
    calls = [
        PlannedCall(call.id, call.slot_path, seats[call.attempts[0].asked.seat], whole_prompt(call))
        for call in history.root.descendants()
        if call.attempts and not call.attempts[0].reused
    ]
    ran = {call.composite for call in history.calls.values()}
    documents = (entry.document for entry in prepared.names.entries.values())
    loops = [one.loop for one in documents if isinstance(one, Composite) and one.name in ran]
    with_tools = (call.queued.place for call in history.calls.values() if call.queued and call.tools)
    places = [fork.span(loop) for loop in loops for fork in forks(loop.text)]
    places += filter(None, (restore_place(place, history.sources) for place in dict.fromkeys(with_tools)))
    return Forecast(calls, _longest_chain(history.root), places, history.usage.reused)


def _longest_chain(frame: CallRecord) -> list[str]:
    """A call is taken to wait for every reply that was delivered before it was made."""
    if frame.attempts:
        return [] if frame.attempts[0].reused else [frame.slot_path]
    # Linked back through what each waited for, since copying chains would be quadratic.
    ends: dict[CallRecord, tuple[int, CallRecord | None, list[str]]] = {}
    slowest: CallRecord | None = None
    seen = 0
    for call in frame.children:
        for delivered in frame.deliveries[seen : call.queued_after]:
            if slowest is None or ends[delivered][0] > ends[slowest][0]:
                slowest = delivered
        seen, own = call.queued_after, _longest_chain(call)
        ends[call] = (ends[slowest][0] if slowest else 0) + len(own), slowest, own
    chain: list[str] = []
    last = max(ends, key=lambda call: ends[call][0], default=None)
    while last:
        _, last, own = ends[last]
        chain += reversed(own)
    return chain[::-1]
