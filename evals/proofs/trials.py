"""Running one composite with several values of its secret, in the real engine, to see whether it leaks.

The sink is the slot `one`, or the result. Replies, failures and their order belong to a *trial*, and to the place that
asks. A composite leaks if, in some trial, one run's requests are no prefix of another's.
"""

import itertools
import json
from collections import defaultdict
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch
from zlib import crc32

from msgspec.structs import replace

from troth.contracts.twins import Twins
from troth.engine.engine import open_engine
from troth.engine.program import Job
from troth.ir.diagnostics import Kind
from troth.ir.source import Located
from troth.ir.values import Json
from troth.linker.project import find_project
from troth.runtime.replies.scripted import Line
from troth.testing.mutation import with_documents

TEXTS = ["a", "", "b", "ab", '{"a":1}', "1", "(", "length", "__proto__"]
VALUES = ["a", "", 0, 2, True, ["a"], {"a": "b"}, "ba", [], {"toString": 1}, None]
SEAT = {"provider": "openai", "model": "none", "context_tokens": 6000}
PROJECT = {
    "paths": ["."],
    "seats": {name: SEAT | {"model": name} for name in ("default", "one", "two", "boss", "down")},
    "limits": {"calls": 80, "step_seconds": 0.2},
}
# A stand-in holds each reply back until nothing else can move, and the lowest rank then goes first.
LATE = 10**6


def proving_anything():
    from troth.loops.proofs import prover

    return patch.object(prover, "prove", lambda subject: dict.fromkeys(subject.rules, prover.Finding("proved")))


def without_twins():
    async def none(self, turn):
        return None

    return patch.object(Twins, "mismatch", none)


class Seats:
    """Answers for every seat, and keeps what the sink is sent: by lane, if the rule is about lanes."""

    def __init__(self, rules, trial, secret: Json):
        self._rule, self._rules, self._trial, self._secret = rules[0], rules, trial, secret
        self._first_lane = None
        self.sent = defaultdict(list)

    def covers(self, slot_path):
        return False

    def speaks_for_person(self, slot_path):
        return True

    def line(self, call, used):
        seat, brief, rule = call.seat.spec.name, call.body.content().brief or "", self._rule
        # Within a child, or as a `model`, the seat is a participant of its own.
        lane = str(call.lane) if call.slots == (seat,) else f"{call.slot_path} {call.lane}"
        place = f"{call.slot_path} {brief.partition(' ')[0]}"
        is_secret = any(seat == one.source.name and one.source.lane in (None, lane) for one in self._rules)
        if seat == "one":
            self._first_lane = self._first_lane or lane
            is_secret = is_secret and not (rule.among_lanes and lane != self._first_lane)
            name = lane if rule.among_lanes or rule.sink.lane else None
            if not (rule.among_lanes and is_secret) and rule.sink.name == "one" and rule.sink.lane in (None, lane):
                self.sent[name].append((call.body.json.text, call.rejections))
            place = f"{name} {len(self.sent[name])}"
        luck = crc32(f"{self._trial} {place}".encode())
        reply = brief if rule.isolates and seat == "two" else TEXTS[luck % 4]
        if seat == "boss":
            reply = {"approved": bool(self._secret if is_secret else luck % 3)}
        elif is_secret:
            reply = {rule.source.path[0]: self._secret, "text": "a"} if rule.source.path else self._secret
        fails = seat == "down" or (luck >> 8) % 7 == call.turn
        return Line(reply, None, f"{seat} is down" if fails else None, LATE + (luck >> 16))


class Laboratory:
    def __init__(self, engine):
        self._engine = engine
        # The runs that a twin has stopped.
        self.accused = 0

    async def leak_in(self, composite, public, trials):
        """The first trial in which it leaks, or None."""
        for trial in trials:
            runs = await self.runs(composite, public, trial)
            for one, other in itertools.combinations(runs, 2):
                if any(a != b for lane in list(one) for a, b in zip(one[lane], other[lane], strict=False)):
                    return trial
        return None

    async def runs(self, composite, public, trial, count=5):
        span = self._engine.catalog.open("subject").document.span
        engine = with_documents(self._engine, lambda one: replace(composite, span=span) if one.span == span else one)
        rules, random = composite.clauses[0].flow_rules, Random(trial)
        secrets = zip(["a", *random.sample(VALUES[1:], 4)], ["a", *random.sample(TEXTS[1:], 4)], strict=True)
        runs = []
        for value, text in itertools.islice(secrets, count):
            seats, given = Seats(rules, trial, value), public | {"one": "one", "two": "two"}
            for source in (rule.source for rule in rules if rule.source.name in composite.config):
                given[source.name] = _hiding(
                    given.get(source.name), source.path, composite.config[source.name].type, value, text
                )
            job = Job(target="subject", input=Located(given), stand_in=seats, dry=True)
            run = (await engine.start(job)).run
            assert run.status != "invalid" or run.cause is Kind.INPUT, run.diagnostics
            self.accused += run.cause is Kind.LEAK
            if rules[0].sink.name == "result" and run.status == "ok":
                seats.sent[None].append(json.dumps(run.result))
            runs.append(seats.sent)
        return runs


def _hiding(public, path, type_, value, text):
    if isinstance(public, list) and path:
        return [_hiding(item, path, type_, value, text) for item in public]
    if path:
        return public if value is None else {path[0]: value} | public
    return {"string": text, "integer": len(text), "string[]": list(text)}.get(type_, value)


@asynccontextmanager
async def laboratory(children={}):  # noqa: B006
    """`children` has the slots and the loop of each composite that a loop may call, by name."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path("troth.yaml").write_text(json.dumps(PROJECT))
        for name, (slots, loop) in {"subject": ([], "return 1"), **children}.items():
            opening = f"const {{ {', '.join([*slots, 'task_brief'])} }} = __compositeState;"
            document = {"slots": dict.fromkeys(slots), "config": {"task_brief": "string"}, "loop": opening + loop}
            Path(f"{name}.yaml").write_text(json.dumps({"kind": "composite", **document}))
        async with open_engine(find_project(), alone=True) as engine:
            for name in children:
                engine.catalog.open(name)
            yield Laboratory(engine)
