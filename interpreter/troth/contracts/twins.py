"""Twins: copies of a loop that get a stand-in for a secret, and call nobody. They watch the proofs.

A proof says that a twin sends the sink what the real loop does, except that one of them may stop sooner. So a request
that equals the twin's cannot carry the secret, whatever the prover missed.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from functools import cache, partial
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Ask, Delivery
from ..ir.clauses import RESULT, FlowRule
from ..ir.errors import TrothError
from ..ir.texts import Texts
from ..ir.values import Json, as_text
from ..linker.plan import Plan
from ..linker.proofs import Proofs
from ..loops.proofs.subject import input_schema
from ..sandbox.client import Sandbox
from ..sandbox.loop import IDLE, Loop, Setup, Step
from .standins import TEXT, has_field, stand_in, with_stand_in

# Each lane that has had a reply needs a twin of its own.
_MOST_LANES = 16
# What a twin does in one message: so many steps, which make requests of about so many characters.
_MOST_STEPS, _ROOM = 32, 65_536
_OUTLINE = attrgetter("ordinal", "slot", "index", "lane", "stack", "reaches", "body.schema")


class Turn(Struct, frozen=True):
    """One step of the real loop: the call that was answered, unless it is the first, and what the loop then did."""

    answered: Ask | None
    delivery: Delivery | None
    step: Step


class Mismatch(NamedTuple):
    """`request` is None for the result. `part` names what differs."""

    rule: FlowRule
    request: Ask | None
    part: str


class _Place(Struct, frozen=True):
    """Calls are paired within one. That of the sink has no `stack`."""

    slot: str
    lane: str | None
    position: int = 0
    stack: str | None = None


class _Cast(Struct, frozen=True, eq=False):
    """A twin has none of these rules' secrets: it lacks the inputs that are `left_out`, and the rest are stand-ins."""

    rules: tuple[FlowRule, ...]
    left_out: frozenset[str]


def _watches(plan: Plan) -> list[tuple[FlowRule, list[_Cast]]]:
    """Each rule, with the twins to try for it in turn. Rules share those that they can."""
    rules, config, cast = list(dict.fromkeys(plan.compiled(Proofs.of).rules)), plan.target.config, cache(_Cast)
    whole = (rule.source.name for rule in rules if not rule.source.path)
    optional = {name for name in whole if (field := config.get(name)) and field.optional and field.default is None}

    def casts(rule: FlowRule) -> Iterator[_Cast]:
        peers = [one for one in rules if _terms(one) == _terms(rule)]
        joint = tuple(one for one in peers if one.sink == rule.sink and one.source.name in config)
        alike = tuple(one for one in peers if one.source == rule.source)
        # Whether an input is there is a secret too, so a twin does without it, unless it then stops.
        for some in (joint, alike) if rule in joint and joint[1:] else (alike,):
            yield cast(some, frozenset(one.source.name for one in some if not one.source.path) & optional)
        yield cast(alike, frozenset())

    return [(rule, list(dict.fromkeys(casts(rule)))) for rule in rules]


def _inputs(plan: Plan) -> dict[str, tuple[Json, Json]]:
    """The schema of each that is a secret, and a stand-in for the whole of it."""
    secrets, config = {rule.source.name for rule in plan.compiled(Proofs.of).rules}, plan.target.config
    schemas = {name: input_schema(plan.composite, config[name]) for name in secrets & config.keys()}
    return {name: (schema, stand_in(schema)) for name, schema in schemas.items()}


class Twins:
    """Those of one run of one loop. Each starts when a request first needs it, and catches up from there."""

    def __init__(self, sandbox: Sandbox, plan: Plan, setup: Setup) -> None:
        self._new = partial(_Twin, sandbox, plan, setup)
        self._turns: list[Turn] = []
        self._twins: dict[tuple[_Cast, str | None], _Twin] = {}
        # With the lanes of each rule's source that have been answered. An input is there from the start, if at all.
        self._watches = [
            (rule, casts, {""} if _is_input(plan, rule) else set[str]()) for rule, casts in plan.compiled(_watches)
        ]

    async def mismatch(self, turn: Turn) -> Mismatch | None:
        """Take one step of the real loop."""
        self._turns.append(turn)
        answered, step = turn.answered, turn.step
        for rule, casts, heard in self._watches:
            if answered and rule.source.selects(answered):
                heard.add(str(answered.lane))
            if not heard:
                continue
            if step.result is not None:
                if rule.sink.name == RESULT and await self._difference(rule, casts, None, step.result):
                    return Mismatch(rule, None, RESULT)
                continue
            for request in filter(rule.sink.selects, step.requests):
                # One twin serves all the lanes that have had no reply.
                lane = str(request.lane) if rule.among_lanes and str(request.lane) in heard else None
                if heard != {lane} and (part := await self._difference(rule, casts, lane, request)):
                    return Mismatch(rule, request, part)
        return None

    def close(self) -> None:
        for twin in self._twins.values():
            twin.stop()

    async def _difference(self, rule: FlowRule, casts: list[_Cast], lane: str | None, sent: Ask | str) -> str | None:
        """For a request, or the result. A twin that lacks other secrets too can only clear it."""
        for cast in casts:
            twin = await self._twin(cast, lane)
            own = twin and (twin.pairs.get(sent.ordinal) if isinstance(sent, Ask) else twin.result)
            if own and ((part := _differing_part(sent, own, rule)) is None or cast.rules == casts[-1].rules):
                return part
        return None

    async def _twin(self, cast: _Cast, lane: str | None) -> "_Twin | None":
        if not (twin := self._twins.get((cast, lane))):
            if lane is not None and sum(one is not None for _, one in self._twins) >= _MOST_LANES:
                return None
            # Under `isolate`, what a call is answered depends on what the twin's own says.
            twin = self._twins[cast, lane] = self._new(cast, lane, in_step=not cast.rules[0].isolates)
        if not await twin.catch_up(self._turns):
            twin.stop()
            twin = self._twins[cast, lane] = self._new(cast, lane, in_step=False)
            await twin.catch_up(self._turns)
        return twin


class _Twin:
    """Under `independent`, its secrets are the replies of every lane but `lane`.

    While it is `in_step`, it has made the calls that the real loop made. It is then expected to go on so, and is given
    replies to calls that it has yet to make, which saves a message for each.
    """

    def __init__(
        self, sandbox: Sandbox, plan: Plan, setup: Setup, cast: _Cast, lane: str | None, *, in_step: bool
    ) -> None:
        self._lane = lane
        self.result: str | None = None
        self._plan, self._rules, self._rule = plan, cast.rules, cast.rules[0]
        self._left_out = cast.left_out
        self._loop: Loop | None = Loop(sandbox, plan.composite, replace(setup, repeats=self._rule.excepts), Texts(), "")
        self._in_step = in_step
        self._position = 0
        self._released: list[Json] = []
        # Its own calls: those that no real one has been paired with yet, and the others by the real one's ordinal.
        self._unpaired: dict[_Place, deque[Ask]] = defaultdict(deque)
        self.pairs: dict[int, Ask] = {}
        # Calls are paired in order. A secret may add calls at a place, so once the two loops have made unequal numbers
        # at one that has had a pair, that pair may have been wrong.
        self._paired_at: set[_Place] = set()
        self._made_alike: list[Ask] = []  # While it was in step. Their places are worked out only once it is not.
        # What the real loop (True) or the twin has said at a place, where the other said something else.
        self._said_alone: set[tuple[bool, str, str]] = set()
        # Releases are paired in order too. By place: how many it has yet to take, and whether it has taken any.
        self._untaken: dict[str, int] = defaultdict(int)
        self._taken_at: set[str] = set()

    async def catch_up(self, turns: list[Turn]) -> bool:
        """False if it was given a reply to a call that it did not make as expected, and so must begin again."""
        while self._loop and self._position < len(turns):
            ahead, was_in_step = turns[self._position : self._position + _MOST_STEPS], self._in_step
            try:
                steps = await self._advance(self._loop, ahead)
            except TrothError:  # It went past a limit.
                self.stop()
                break
            for turn, step in zip(ahead, steps, strict=False):
                if real := turn.answered:
                    own = self.pairs.pop(real.ordinal, None)
                    if self._loop and was_in_step and not (own and _is_in_step(own, real)):
                        return False
                self._follow(turn, step)
            self._position += len(steps)
        return True

    def stop(self) -> None:
        """From here on, the proof stands alone."""
        if self._loop:
            self._loop.close()
        self._loop = None

    def _doubt(self) -> None:
        """It may have been told what was meant for another call, so it can accuse none."""
        self.stop()
        self.pairs.clear()

    async def _advance(self, loop: Loop, turns: list[Turn]) -> list[Step]:
        """Its step on each of the first turns. The real loop's call stands for one that it is only expected to make."""
        released, deliveries = [*self._released, *turns[0].step.released], list[Delivery]()
        if turns[0].answered is None:
            return [await loop.start(self._plan.first_state(self._input()), released)]
        for turn in turns:
            assert turn.answered and turn.delivery
            if not (call := self.pairs.get(turn.answered.ordinal, turn.answered if self._in_step else None)):
                break
            changed, told = self._changed(turn.delivery, turn.answered, call), turn.step.released
            deliveries.append(replace(changed, ordinal=call.ordinal, released=told if deliveries else released))
            if (made := turn.step.requests) and (len(made) > 1 or made[0].body.json.texts):
                break  # Those after it might find no room, and be sent again.
        self._released = [] if deliveries else released
        if not deliveries:
            return [IDLE]
        steps = await loop.deliver_several(deliveries, _ROOM) if len(deliveries) > 1 else []
        return steps or [await loop.deliver(deliveries[0])]

    def _follow(self, turn: Turn, step: Step) -> None:
        if self._loop and (step.failure or step.result is not None):
            self.result = step.result if self._releases_agree(turn, step) else None
            self.stop()
        if not self._loop:
            return
        theirs, own = turn.step.requests, step.requests
        self._in_step = self._in_step and len(own) == len(theirs) and all(map(_is_in_step, own, theirs))
        if self._in_step:
            self.pairs.update((request.ordinal, request) for request in own)
            self._made_alike += theirs
        else:
            self._pair_by_place(theirs, own)
        if not self._releases_agree(turn, step) or any(map(self._is_crossed, theirs)):
            self._doubt()

    def _releases_agree(self, turn: Turn, step: Step) -> bool:
        """A release that it has only repeated comes with no value."""
        if not (turn.step.released or step.released):
            return True
        for place, _ in turn.step.released:
            self._untaken[place] += 1
        for place in (place for place, value in step.released if value is None):
            self._untaken[place] -= 1
            self._taken_at.add(place)
        return not any(map(self._untaken.get, self._taken_at))

    def _is_crossed(self, real: Ask) -> bool:
        """Whether each loop has made the call in another turn. A helper that has awaited looks alike to all callers."""
        own = self.pairs.get(real.ordinal)
        if not own or _says_the_same(real, own) or self._place_of(real).stack is None:
            return False
        said = (True, real.body.json.key), (False, own.body.json.key)
        self._said_alone.update((is_real, real.stack, key) for is_real, key in said)
        return any((not is_real, real.stack, key) in self._said_alone for is_real, key in said)

    def _pair_by_place(self, theirs: list[Ask], own: list[Ask]) -> None:
        self._paired_at.update(place for place in map(self._place_of, self._made_alike) if place.stack is not None)
        self._made_alike = []
        places = [self._place_of(request) for request in own]
        for place, request in zip(places, own, strict=True):
            self._unpaired[place].append(request)
        for real in theirs:
            places.append(place := self._place_of(real))
            if not self._pair(real, place):
                return self.stop() if place.stack is None else self._doubt()
        if any(self._unpaired[place] for place in self._paired_at.intersection(places)):
            self._doubt()

    def _place_of(self, call: Ask) -> _Place:
        """The sink's calls come in one order. Any other is known by where the loop makes it."""
        lane = str(call.lane) if self._rule.among_lanes and call.slot == self._rule.sink.name else None
        for rule in self._rules:
            if rule.sink.selects(call) and self._lane in (None, lane):
                return _Place(rule.sink.name, lane or rule.sink.lane)
        return _Place(call.slot, lane, call.index, call.stack)

    def _pair(self, real: Ask, place: _Place) -> bool:
        """False if the two loops can no longer be kept in step."""
        if not (waiting := self._unpaired[place]):
            return place.stack is not None and place not in self._paired_at
        if place.stack is not None:
            self._paired_at.add(place)
        self.pairs[real.ordinal] = waiting.popleft()
        return True

    def _input(self) -> dict[str, Json]:
        plan, input = self._plan, self._plan.input
        for source in (rule.source for rule in self._rules if _is_input(plan, rule)):
            schema, whole = plan.compiled(_inputs).get(source.name, (None, TEXT))
            if source.name in self._left_out:
                input.pop(source.name, None)
            elif source.name in input:
                input[source.name] = with_stand_in(input[source.name], source.path, schema) if source.path else whole
        return input

    def _changed(self, delivery: Delivery, real: Ask, own: Ask) -> Delivery:
        rule = self._rule
        is_tainted = rule.isolates and not _says_the_same(real, own)
        if not (is_tainted or (rule.source.selects(real) and self._lane != str(real.lane))) or delivery.routes:
            return delivery
        reply, path, schema = delivery.reply, () if is_tainted else rule.source.path, self._schema_of(own)
        if path and real.slot != rule.source.name and not has_field(reply, path):
            path = ()  # A slot that was handed on may have its reply anywhere in the result.
        if delivery.has_reply:
            reply = with_stand_in(reply, path, schema) if path else stand_in(schema)
        return replace(delivery, reply=reply, error=delivery.error and TEXT, beside=None)

    def _schema_of(self, call: Ask) -> Json:
        if call.body.schema is not None or not (targets := self._plan.targets.get(call.slot)):
            return call.body.schema
        schema = self._plan.target.reply_schema(call.slot, targets[call.index])
        return schema and schema.value


def _terms(rule: FlowRule) -> object:
    return rule.isolates, rule.among_lanes, rule.excepts


def _is_input(plan: Plan, rule: FlowRule) -> bool:
    return not rule.among_lanes and rule.source.name in plan.values


def _is_in_step(one: Ask, other: Ask) -> bool:
    """Whether they are the same call, but for what they say."""
    return _OUTLINE(one) == _OUTLINE(other)


def _says_the_same(one: Ask, other: Ask) -> bool:
    return one.body.json.key == other.body.json.key


def _differing_part(real: Ask | str, twin: Ask | str, rule: FlowRule) -> str | None:
    """Of two requests, or two results. Its text is not shown, since that may be the secret."""
    if isinstance(real, str) or isinstance(twin, str):
        return None if real == twin else RESULT
    if not _says_the_same(real, twin):
        ours, theirs = real.body.parts(), twin.body.parts()
        return next((name for name in ours if as_text(ours[name]) != as_text(theirs.get(name))), "options")
    if (real.slot, real.index) != (twin.slot, twin.index):
        return "use"
    return "lane" if real.slot == rule.sink.name and str(real.lane) != str(twin.lane) else None
