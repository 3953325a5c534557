"""Proving a composite's flow rules from its loop. None of the author's code is run."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from tree_sitter import Node as Syntax

from ...ir.clauses import FlowRule
from .. import syntax as js
from ..definitions import definitions_in
from ..summary import summarise
from ..syntax import Piece
from .core import Unknown
from .interpreter import Interpreter
from .lowering import lower
from .memory import Restart
from .secrets import Secrets
from .subject import Failure, Subject
from .values import Trail

_STEPS_AT_EACH_END = 10
_MISSPELT = "correct the name, or declare a field in a schema; lanes that are not named count from 1"
_REWRITE = "write that part in plainer JavaScript; docs/proofs.md lists what the prover follows"


class Step(NamedTuple):
    """`piece` is None for what is not code, such as an input. It is in the loop, or else in Definitions."""

    piece: Piece | None
    text: str
    in_loop: bool = True


class Finding(NamedTuple):
    """`steps` lead from the secret to the request, for a possible leak; or name what the prover does not follow."""

    verdict: Literal["proved", "possible leak", "unknown"]
    steps: tuple[Step, ...] = ()
    remedy: str | None = None
    # The secret may decide where the sink's requests end.
    cuts_short: bool = False
    # The failures, by slot, that it took to end the run.
    excused: frozenset[tuple[str, Failure]] = frozenset()


@lru_cache(maxsize=256)
def prove(subject: Subject) -> Mapping[FlowRule, Finding]:
    machine, obstacle, root = Interpreter(subject), None, js.syntax(subject.loop).root

    def step(at: Syntax | None, text: str) -> Step:
        return Step(at and js.piece(at), text, at is None or (js.around(at, ("program",)) or at) == root)

    try:
        loop, settled = lower(subject.loop, definitions_in(subject.definitions), subject.excepts), False
        while not settled:
            with suppress(Restart):
                machine.run_pass(loop)
                settled = machine.secrets.is_settled()
    except Unknown as unknown:
        obstacle = step(unknown.at, f"the prover does not follow {unknown.reason}")
    except RecursionError:
        obstacle = Step(None, "the prover does not follow calls that nest this deeply")
    except Exception as defect:  # The rule is then refused, which is safe.
        obstacle = Step(None, f"the prover failed with {type(defect).__name__}, which is a fault in troth")

    def verdict(number: int, rule: FlowRule) -> Finding:
        if path := _from_the_source(machine.secrets.leak(number)):
            steps = tuple(dict.fromkeys(step(one.at, one.text) for one in path))
            if len(steps) > 2 * _STEPS_AT_EACH_END:
                steps = steps[:_STEPS_AT_EACH_END] + steps[-_STEPS_AT_EACH_END:]
            return Finding("possible leak", steps, next(one.remedy for one in path if one.remedy))
        if obstacle:
            return Finding("unknown", (obstacle,), _REWRITE)
        if misspelt := next(_unheard_of(rule, machine.secrets), None):
            return Finding("unknown", (Step(None, misspelt),), _MISSPELT)
        excused = frozenset(machine.requests.excused[number])
        return Finding("proved", cuts_short=number in machine.control.cut_short, excused=excused)

    return {rule: verdict(number, rule) for number, rule in enumerate(subject.rules)}


def _from_the_source(trail: Trail | None) -> list[Trail]:
    path = []
    while trail:
        path.append(trail)
        trail = trail.before
    return path[::-1]


def _unheard_of(rule: FlowRule, secrets: Secrets) -> Iterator[str]:
    """A rule about a misspelt name would be true of any loop."""
    subject = secrets.subject
    for end in (rule.source, rule.sink):
        if (taken := secrets.lanes.get(end.name)) and not any(lane.may_be(end.lane) for lane in taken):
            yield f"no call to `{end.name}` has the lane `{end.lane}`"
    summary = summarise(subject.loop)
    schemas = [one.schema for one in subject.inputs] + [role.reply_schema for role in subject.roles]
    lanes = [end.lane for end in (rule.source, rule.sink) if end.lane and not end.lane.lstrip("0").isdigit()]
    for what, names in (("lane", lanes), ("field", rule.source.path)):
        for name in names:
            is_in_code = (
                name in summary.words or name in summary.strings or any(name in one for one in subject.definitions)
            )
            if not (is_in_code or any(f'"{name}"' in one for one in schemas)):
                yield f"neither the loop nor a schema mentions the {what} `{name}`"
