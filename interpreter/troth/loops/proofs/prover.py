"""Proving a composite's flow rules from its loop. None of the author's code is run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from ...ir.clauses import FlowRule
from .. import syntax as js
from ..summary import summarise
from ..syntax import Piece
from .core import Unknown
from .interpreter import Interpreter
from .lowering import lower
from .memory import Restart
from .subject import Subject
from .values import Trail

_STEPS_AT_EACH_END = 10


class Step(NamedTuple):
    """`piece` is None for what is not in the loop, such as an input."""

    piece: Piece | None
    text: str


class Finding(NamedTuple):
    """`steps` lead from the secret to the request, for a possible leak; or name what the prover does not follow."""

    verdict: Literal["proved", "possible leak", "unknown"]
    steps: tuple[Step, ...] = ()
    # The secret may decide where the sink's requests end.
    cuts_short: bool = False


@lru_cache(maxsize=256)
def prove(subject: Subject) -> Mapping[FlowRule, Finding]:
    if not subject.rules:
        return {}
    machine, obstacle = Interpreter(subject), None
    try:
        loop, settled = lower(subject.loop), False
        while not settled:
            with suppress(Restart):
                machine.run_pass(loop)
                settled = machine.requests.is_settled()
    except Unknown as unknown:
        obstacle = Step(js.piece(unknown.at), f"the prover does not follow {unknown.reason}")
    except RecursionError:
        obstacle = Step(None, "the prover does not follow calls that nest this deeply")
    except Exception as defect:  # The loop can still run, under shadows.
        obstacle = Step(None, f"the prover failed with {type(defect).__name__}, which is a fault in troth")

    def verdict(number: int, rule: FlowRule) -> Finding:
        if trail := machine.requests.leaks.get(number):
            steps = tuple(dict.fromkeys(_steps(trail)))[::-1]
            if len(steps) > 2 * _STEPS_AT_EACH_END:
                steps = steps[:_STEPS_AT_EACH_END] + steps[-_STEPS_AT_EACH_END:]
            return Finding("possible leak", steps)
        if reason := obstacle or next(_unheard_of(rule, machine), None):
            return Finding("unknown", (reason,))
        return Finding("proved", cuts_short=number in machine.control.cut_short)

    return {rule: verdict(number, rule) for number, rule in enumerate(subject.rules)}


def _steps(trail: Trail | None) -> Iterator[Step]:
    while trail:
        yield Step(trail.at and js.piece(trail.at), trail.text)
        trail = trail.before


def _unheard_of(rule: FlowRule, machine: Interpreter) -> Iterator[Step]:
    """A rule about a misspelt name would be true of any loop."""
    subject = machine.requests.subject
    for end in (rule.source, rule.sink):
        if (taken := machine.requests.lanes.get(end.name)) and not any(lane.may_be(end.lane) for lane in taken):
            yield Step(None, f"no call to `{end.name}` has the lane `{end.lane}`")
    summary = summarise(subject.loop)
    schemas = [one.schema for one in subject.inputs] + [role.reply_schema for role in subject.roles]
    lanes = [end.lane for end in (rule.source, rule.sink) if end.lane and not end.lane.lstrip("0").isdigit()]
    for what, names in (("lane", lanes), ("field", rule.source.path)):
        for name in names:
            if (
                name not in summary.words
                and name not in summary.strings
                and not any(f'"{name}"' in one for one in schemas)
            ):
                yield Step(None, f"neither the loop nor a schema mentions the {what} `{name}`")
