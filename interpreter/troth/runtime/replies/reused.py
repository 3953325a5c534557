"""Replies that an earlier run bought, given again where the same seat would be sent the same request."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ...ir.encoding import fingerprint
from ...ir.outcomes import Usage
from ...ir.texts import SharedText
from ...ir.values import Json
from ...journal.history import Attempt, CallRecord, History
from ...seats.spec import ModelSpec, NameOnlySpec, SeatSpec


class Bought(Struct, frozen=True, array_like=True):
    """A reply to the `request`. `origin` is the run, call and turn that paid for it. Batches store these.

    `frame` tells apart the composites of one run, and the loop was given the reply `after` so many others.
    """

    request: str
    seat: str
    slot: str
    frame: str
    after: int
    origin: str
    reply: Json
    model: str | None
    usage: Usage
    tool_calls: Sequence[Sequence[Json]]
    echo: Json


def bought_in(history: History) -> Iterator[Bought]:
    """In the order of their calls. A tool's result and a person's answer are left out."""
    requests = _Requests(history)
    for call in history.calls.values():
        attempts = last_round(call)
        for number, attempt in enumerate(attempts):
            asked, answer, seat, reused = attempt.asked, attempt.answer, attempt.seat, attempt.reused
            if answer and not asked.acts and (seat.kind == ModelSpec.kind or seat.code):
                yield Bought(
                    requests.key(call, asked.system, asked.message, attempts[:number]),
                    _stamp(seat.seat, seat.fingerprint, seat.code),
                    call.slot_path,
                    requests.frame_of(call),
                    history.delivered if call.delivered_after is None else call.delivered_after,
                    reused.origin if reused else f"{history.started.run} {call.id} {asked.turn}",
                    answer.reply,
                    answer.model,
                    reused.usage if reused else answer.usage,
                    answer.tool_calls,
                    answer.echo,
                )


def unused(replies: Sequence[Bought], history: History) -> list[Bought]:
    """Those that the run has neither bought nor reused."""
    if not (replies and history.begun):
        return list(replies)
    attempts = (one for call in history.calls.values() for one in (*call.set_aside, *call.attempts))
    used = {attempt.reused.origin for attempt in attempts if attempt.reused}
    return [one for one in replies if not (one.origin in used or one.origin.startswith(f"{history.started.run} "))]


class Reuse:
    """What one run may still reuse. The nth equal request gets the nth reply, so that samples stay apart."""

    def __init__(self, replies: Sequence[Bought], history: History) -> None:
        self._requests = _Requests(history)
        # By request, then by frame. The next reply is the last.
        self._replies: dict[str, dict[str, list[Bought]]] = {}
        self.left = len(replies := unused(replies, history))
        for one in replies:
            self._replies.setdefault(one.request, {}).setdefault(one.frame, []).append(one)
        for frames in self._replies.values():
            for alike in frames.values():
                alike.reverse()

    def take(
        self, call: CallRecord, spec: SeatSpec, system: str | None, message: SharedText, repairs: int
    ) -> Bought | None:
        """Composites that run at once ask in no fixed order, so each has its own replies first."""
        rejected = [one for one in call.attempts if one.replied][-repairs:] if repairs else ()
        frames = self._replies.get(self._requests.key(call, system, message, rejected), {})
        for alike in (frames.get(self._requests.frame_of(call), []), *frames.values()):
            for at in reversed(range(len(alike))):
                if _could_come_from(spec, alike[at]):
                    self.left -= 1
                    return alike.pop(at)
        return None


def _could_come_from(spec: SeatSpec, one: Bought) -> bool:
    """A dry run may know only a seat's name, and then takes it to be unchanged."""
    if isinstance(spec, ModelSpec) and spec.reply_cap and one.usage.output_tokens > spec.reply_cap:
        return False
    return isinstance(spec, NameOnlySpec) or one.seat == _stamp(spec.name, spec.fingerprint, spec.code)


def _stamp(name: str, fingerprint: str, code: str | None) -> str:
    return f"{name} {fingerprint} {code}"


def last_round(call: CallRecord) -> list[Attempt]:
    """A resumed call whose replies were all unusable began again from its first prompt."""
    replied = [one for one in call.attempts if one.replied]
    starts = [at for at, one in enumerate(replied) if one.asked.message.key == replied[0].asked.message.key]
    return replied[starts[-1] :] if starts else []


class _Requests:
    """Names for a run's requests and frames, which an edit elsewhere in the run does not change."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._exchanges: dict[str, str] = {}
        self._frames = {history.root: ""}
        self._siblings = Counter[tuple[str, str]]()

    def key(self, call: CallRecord, system: str | None, message: SharedText, rejected: Sequence[Attempt]) -> str:
        """The `message` holds the brief and the schema, or what is new in a repair or a later turn."""
        sent = [self._before(call), system, message.key, *(_said(one) for one in rejected)]
        return fingerprint(sent)

    def frame_of(self, call: CallRecord) -> str:
        """Such as `/panel 2`, for the second call to that slot."""
        frame = call.parent
        assert frame
        if frame not in self._frames and frame.parent:
            above = self.frame_of(frame)
            for one in (one for one in frame.parent.children if one not in self._frames):
                assert one.queued
                self._siblings[above, one.queued.slot] += 1
                self._frames[one] = f"{above}/{one.queued.slot} {self._siblings[above, one.queued.slot]}"
        return self._frames[frame]

    def _before(self, call: CallRecord) -> Json:
        """All that is sent ahead of its message. For a later turn, that is the whole exchange so far."""
        assert call.queued
        if not call.queued.continues:
            parts = call.queued.request.value
            tools = [[one["name"], one["description"], one["parameters"]] for one in call.tools or ()]
            return [*map(parts.get, ("records", "messages", "attach", "tool")), call.queued.schema, tools]
        turns = [call]
        while (queued := turns[-1].queued) and queued.continues and queued.continues not in self._exchanges:
            turns.append(self._history.calls[queued.continues])
        for turn in reversed(turns[1:]):
            attempts = last_round(turn)
            self._exchanges[turn.id] = fingerprint([self._before(turn), *map(_said, attempts)])
        return self._exchanges[call.queued.continues]


def _said(attempt: Attempt) -> Json:
    assert attempt.answer
    return [attempt.asked.system, attempt.asked.message.key, attempt.answer.reply, attempt.answer.tool_calls]
