"""Flow rules that are not proved, tested by replaying the loop with the secret changed.

Shadows start only when a request could depend on a secret. One that is queued before any secret reply
was delivered cannot.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from os.path import commonprefix
from typing import Literal

from msgspec import Struct

from ..ir.asks import Ask, Delivery
from ..ir.clauses import Endpoint, FlowRule
from ..ir.values import as_text
from ..linker.plan import Plan
from ..sandbox.client import Sandbox
from ..sandbox.loop import SlotWatch
from .perturb import STYLES
from .shadow import Secret, Shadow, Turn

_IDLE_SECONDS = 0.05


class Finding(Struct, frozen=True):
    """What the shadows made of one request, short of all agreeing with it."""

    verdict: Literal["partial", "inconclusive", "leak"]
    rule: FlowRule
    request: Ask
    evidence: tuple[str, ...]


class _Lanes(Struct):
    """A slot's lanes, numbered as they appear, and those that have had a reply."""

    slot: str
    numbers: dict[str | int, int] = {}
    answered: set[int] = set()

    def number(self, call: Ask) -> int:
        """A call that hands the slot on is a lane of its own."""
        return self.numbers.setdefault(str(call.lane) if call.slot == self.slot else call.ordinal, len(self.numbers))


def selects(endpoint: Endpoint) -> Callable[[Ask], bool]:
    name, lane = endpoint.name, endpoint.lane
    return lambda call: name in call.reaches or (call.slot == name and lane in (None, str(call.lane)))


class Flow:
    def __init__(self, sandbox: Sandbox, plan: Plan, rules: Sequence[FlowRule], watch: SlotWatch | None) -> None:
        self._sandbox = sandbox
        self._plan = plan
        self._rules = rules
        self._watch = watch
        self._lanes = {rule.sink.name: _Lanes(rule.sink.name) for rule in self._rules if rule.among_lanes}
        self._answered: set[Endpoint] = set()
        self._turns: list[Turn] = []
        self._shadows: dict[object, list[Shadow]] = {}
        self._idle_timer: asyncio.TimerHandle | None = None
        self._warming: list[asyncio.Task[None]] = []

    async def check(self, answered: tuple[Ask, Delivery] | None, requests: list[Ask]) -> list[Finding]:
        """Take one step of the real loop, and judge its requests."""
        self._turns.append(Turn(answered, requests))
        if self._idle_timer is None:
            self._idle_timer = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._warm_up)
        if answered:
            call = answered[0]
            self._answered.update(rule.source for rule in self._rules if selects(rule.source)(call))
            for lanes in (lanes for slot, lanes in self._lanes.items() if call.goes_to(slot)):
                lanes.answered.add(lanes.number(call))
        trials = [
            (rule, request, self._team(key, secret))
            for request in requests
            for rule in self._rules
            for key, secret in self._secrets(rule, request)
        ]
        if involved := {shadow for _, _, team in trials for shadow in team}:
            await asyncio.gather(*(shadow.catch_up(self._turns) for shadow in involved))
        return list(filter(None, (_judge(*trial) for trial in trials)))

    def _warm_up(self) -> None:
        """The shadows of a hidden input will be needed, so they start while the loop waits for a model."""
        inputs = (rule for rule in self._rules if rule.source.name in self._plan.values)
        teams = dict(map(self._hidden, inputs))
        shadows = (shadow for key, secret in teams.items() for shadow in self._team(key, secret))
        self._warming = [asyncio.create_task(shadow.catch_up(self._turns[:1])) for shadow in shadows]

    def close(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        for task in self._warming:
            task.cancel()
        for team in self._shadows.values():
            for shadow in team:
                shadow.close()

    def _team(self, key: object, secret: Secret) -> list[Shadow]:
        if key not in self._shadows:
            self._shadows[key] = [Shadow(self._sandbox, self._plan, self._watch, secret, style) for style in STYLES]
        return self._shadows[key]

    def _hidden(self, rule: FlowRule) -> tuple[object, Secret]:
        """Rules with the same key share their shadows."""
        source, key = rule.source, (rule.source, rule.isolates)
        if source.name in self._plan.values:
            return key, Secret(input=source.name, path=source.path, spreads=rule.isolates)
        return key, Secret(covers=selects(source), path=source.path, spreads=rule.isolates)

    def _secrets(self, rule: FlowRule, request: Ask) -> Iterator[tuple[object, Secret]]:
        """What the request must not depend on, and by now could."""
        if not selects(rule.sink)(request):
            return
        if rule.among_lanes:
            yield from self._other_lanes(rule.sink.name, request)
        elif rule.source.name in self._plan.values or rule.source in self._answered:
            yield self._hidden(rule)

    def _other_lanes(self, slot: str, request: Ask) -> Iterator[tuple[object, Secret]]:
        lanes = self._lanes[slot]
        own = lanes.number(request)
        if own not in lanes.answered:
            if lanes.answered:  # It has no reply of its own, so it may see none at all.
                yield slot, Secret(covers=lambda call: call.goes_to(slot))
            return
        # Two lanes differ in some bit of their numbers, so L lanes need 2 log L secrets rather than L.
        for bit in (1 << shift for shift in range((len(lanes.numbers) - 1).bit_length())):
            if any((own ^ other) & bit for other in lanes.answered):
                yield (slot, bit, own & bit), Secret(covers=_across(slot, lanes, bit, own))


def _across(slot: str, lanes: _Lanes, bit: int, own: int) -> Callable[[Ask], bool]:
    return lambda call: call.goes_to(slot) and bool((lanes.number(call) ^ own) & bit)


def _judge(rule: FlowRule, request: Ask, team: list[Shadow]) -> Finding | None:
    twins = {shadow: shadow.twins.get(request.ordinal) for shadow in team}
    for twin in twins.values():
        if twin and twin.body.json.key != request.body.json.key:
            return Finding("leak", rule, request, _difference(request, twin))
    retired = tuple(f"the {shadow.style} shadow {shadow.retired}" for shadow, twin in twins.items() if not twin)
    if not retired:
        return None
    return Finding("inconclusive" if len(retired) == len(team) else "partial", rule, request, retired)


def _difference(real: Ask, twin: Ask) -> tuple[str, ...]:
    queued, changed = real.body.json.value, twin.body.json.value
    part = next((name for name in queued if as_text(queued[name]) != as_text(changed.get(name))), "brief")
    ours, theirs = as_text(queued[part]), as_text(changed.get(part))
    at = len(commonprefix([ours, theirs]))  # noqa: RUF071 (characters are what is wanted)
    start = max(at - 30, 0)

    def around(text: str) -> str:
        shown = ("…" if start else "") + text[start : at + 60] + ("…" if len(text) > at + 60 else "")
        return shown.replace("\n", "\\n")

    name = "compositeState" if part == "input" else part
    return (
        f"its `{name}` differs from character {at + 1}",
        f"as queued:        {around(ours)}",
        f"with it changed:  {around(theirs)}",
    )
