"""Putting one call to a seat: the pin, reading the reply, and repairs."""

import itertools
import json
import re
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError
from ..ir.slots import KINDS, Schema, Shape, kind_of, shape_of
from ..ir.source import Located
from ..ir.values import Json, as_text, json_fault, parse_json, preview
from ..ir.wording import counted
from ..journal import events as ev
from ..journal.history import Attempt
from ..seats.protocol import Rejection, Reply
from ..seats.reasoning import TAG, after_all_reasoning
from ..seats.spec import HumanSpec, check_reported
from .calls import Call
from .failures import Sealed
from .replies.source import in_doubt
from .scope import RunScope
from .tools import offer_tools, use_tools

# A loop may catch these, as the failure of one call. Anything else ends the whole run.
_CATCHABLE = (
    Kind.SEAT_FAILED,
    Kind.REPLY_SHAPE,
    Kind.CUT_OFF,
    Kind.NO_ANSWER,
    Kind.LOOP,
    Kind.ENSURES,
    Kind.INPUT,
    Kind.REFUSED,
    Kind.TOO_MANY_STEPS,
)
# These are worked out again, from a reply or a ruling that is recorded too.
_DERIVED = (Kind.NO_ANSWER, Kind.REFUSED, Kind.TOO_MANY_STEPS)
_OPENERS = {"object": r'\{\s*+["}]', "array": r'\[\s*+(?:[\]\[{"\d-]|true|false|null)'}
_FENCED = re.compile(r"```[ \w]*+\r?\n((?:(?!\n```).)*+)\n```", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)`[^`\n]++`(?!`)")
_FENCE_OPENS = re.compile(r"```[ \w]*+\s*+\Z")
# The key of a member of something that is not JSON: `{key:`, `, "key": 1` or, at the start of a line, `key: value`.
_IN_BRACES = re.compile(r"""\{\s*+["'“]?([\w -]{1,80}+)["'”]?\s*+[:=]""")
_QUOTED_KEY = re.compile(r"""["'”] *+: *+(?:["'“\[{\d]|\Z)""")
_LABEL = re.compile(r"^ *+([\w-]++) *+[:=] *+(?=\S)", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")


class _Reading(NamedTuple):
    """A reply's value; or what is wrong with it, and the key that is missing."""

    value: Json = None
    problem: str | None = None
    key: str | None = None


def catchable(fault: TrothError) -> bool:
    return not isinstance(fault, Sealed) and all(found.kind in _CATCHABLE for found in fault.diagnostics)


async def ask(run: RunScope, call: Call) -> Json:
    """The value of the reply; or a `ToolUse`, for a call that offers tools."""
    if (recorded := run.playback.failure(call.id)) and recorded.kind not in _DERIVED:
        raise TrothError(recorded)
    if call.exchange and call.exchange.offers is None:
        await offer_tools(run, call, call.exchange)
    history, round_ = run.journal.history, call.repairs + 1
    rejections: tuple[Rejection, ...] = ()
    # A resumed call whose recorded replies were all unusable is asked afresh.
    earlier = run.playback.turns(call.id)
    for number in itertools.count():
        if number:
            call = replace(call, turn=number, rejections=rejections if number % round_ else ())
        if call.screens:
            await call.screen()
        reply = await run.replies.reply(call, run.attempts)
        if pin := call.seat.pin:
            _require_pin(call, reply, pin)
        if call.has_effect:
            run.acted.update(one.id for one in history.calls[call.id].lineage()[:-1])
        if reply.calls and call.exchange and not call.body.describes:
            return await use_tools(run, call, reply)
        if call.schema is None and call.objection is None:
            return reply.content
        attempt, known = history.calls[call.id].reply_at(number), run.playback.verdict(call.id, number)
        assert attempt
        by_person = attempt.seat.kind == HumanSpec.kind
        reading = _as_recorded(known) if known else await _weigh(run, call, reply.content, by_person)
        if reading.problem is None:
            return reading.value
        if attempt.asked.read_only:
            break
        if attempt.asked.acts:
            # A tool is not repaired. If this is on record, the user has asked for another try.
            if not known:
                raise in_doubt(
                    call, f"gave a reply that is not usable: {reading.problem}", f"it was {preview(reply.content)}"
                )
        elif number + 1 >= (earlier // round_ + 1) * round_ and not by_person:
            break
        else:
            rejections = (*call.rejections, Rejection(as_text(reply.content), reading.problem))
    raise _bad_shape(call, reply, reading)


def _require_pin(call: Call, reply: Reply, pin: Located) -> None:
    try:
        check_reported(call.seat.spec.name, reply.model, pin)
    except TrothError as fault:
        raise TrothError(replace(fault.cause, call=call.id)) from None


def _as_recorded(attempt: Attempt) -> _Reading:
    return _Reading(attempt.accepted.value) if attempt.accepted else _Reading(problem=attempt.rejected)


async def _weigh(run: RunScope, call: Call, content: Json, is_value: bool) -> _Reading:
    reading = await _read(run, call.schema, content, call.exact, is_value) if call.schema else _Reading(content)
    if run.readers and reading.problem is None and call.body.schema is None:
        reading = await _typed(run, call, reading, content)
    if reading.problem is None and call.objection:
        reading = reading._replace(problem=await call.objection(call, reading.value))
    if reading.problem is None:
        run.journal.record(ev.ReplyAccepted(call=call.id, turn=call.turn, value=reading.value))
    else:
        run.journal.record(ev.ReplyRejected(call=call.id, turn=call.turn, problem=reading.problem))
    return reading


async def _typed(run: RunScope, call: Call, reading: _Reading, content: Json) -> _Reading:
    """A type's defaults are left out if the document's own schema does not allow them."""
    if not (call.schema and (reader := run.readers.get(call.slot_path))):
        return reading
    try:
        value = reader(reading.value, content)
    except ValueError as fault:
        return _Reading(problem=str(fault))
    return reading if value == reading.value or await run.sandbox.violations(call.schema, value) else _Reading(value)


async def _read(run: RunScope, schema: Schema, content: Json, exact: bool, is_value: bool) -> _Reading:
    try:
        value = read_value(content, schema.value, exact) if isinstance(content, str) and not is_value else content
    except ValueError as fault:
        return _Reading(problem=str(fault))
    value = run.replies.redacted(value)  # Escapes may have hidden a key until now.
    if found := await run.sandbox.violations(schema, value):
        return _Reading(problem="; ".join(violation.describe("it") for violation in found[:5]), key=found[0].key)
    return _Reading(value)


def _bad_shape(call: Call, reply: Reply, reading: _Reading) -> TrothError:
    repairs = f" after {counted(call.repairs, 'repair')}" if call.repairs else ""
    return TrothError(
        Diagnostic(
            Kind.REPLY_SHAPE,
            f"the reply of `{call.slot}` is not usable{repairs}: {reading.problem}",
            call.schema.span.narrow(reading.key or "") if call.schema else call.span,
            "say in the brief what is wanted, raise the slot's `repairs`, or use a stronger model",
            (f"the last reply was {preview(reply.content)}", f"call {call.id} was made at {call.span}"),
            call.id,
        )
    )


def read_value(text: str, schema: Json, exact: bool) -> Json:
    """Raise ValueError, saying what is wrong, unless there is exactly one. `exact` allows nothing around it."""
    shape = shape_of(schema)
    if shape.is_free_text:
        return text
    try:
        return _whole(text, shape)
    except json.JSONDecodeError as fault:
        if exact:
            if shape.is_text:
                return text
            raise ValueError(f"it is not JSON alone ({json_fault(fault)})") from None
    with suppress(json.JSONDecodeError):
        return _whole(_unfenced(text), shape)
    answer = after_all_reasoning(text)
    with suppress(json.JSONDecodeError):
        return _whole(_unfenced(answer), shape)
    return answer if shape.is_text else _embedded(answer, shape)


def _whole(text: str, shape: Shape) -> Json:
    """A string need not be in quotes, where it cannot be taken for anything else."""
    bare = text.strip()
    try:
        value = parse_json(text, raw_breaks=True)
    except json.JSONDecodeError:
        if bare in (shape.words or ()):
            return bare
        if _is_plain_text(text, shape):
            return text
        raise
    except ValueError:
        if bare in (shape.words or ()):
            return bare
        raise
    if kind_of(value) in shape.kinds:
        return value
    if bare in (shape.words or ()):
        return bare
    return text if _is_plain_text(text, shape) else value


def _is_plain_text(text: str, shape: Shape) -> bool:
    """A schema that allows every kind says nothing for text, and asks for JSON."""
    if shape.words is not None or shape.kinds == KINDS:
        return False
    if _FENCED.fullmatch(text.strip()) or "```json" in text or TAG.search(text):
        return False
    return not any(mark in text for mark, kind in (("{", "object"), ("[", "array")) if kind in shape.kinds)


def _unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text


def _embedded(text: str, shape: Shape) -> Json:
    wanted = ["object"] if shape.kinds == KINDS else sorted(shape.kinds & _OPENERS.keys())
    opener = re.compile("|".join(_OPENERS[kind] for kind in wanted) or "(?!)")
    if not (start := opener.search(text)):
        name = next(iter(shape.kinds)) if len(shape.kinds) == 1 else "value"
        raise ValueError(f"it holds no JSON {name}" if wanted else f"it is not a JSON {name} alone")
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
    except (json.JSONDecodeError, RecursionError) as fault:
        raise ValueError(f"its JSON does not parse ({json_fault(fault)})") from None
    value = parse_json(text[start.start() : end], raw_breaks=True)
    before, after = text[: start.start()], text[end:]
    if opener.search(after):
        raise ValueError(f"it holds more than one JSON {wanted[0] if len(wanted) == 1 else 'value'}")
    is_fenced = bool(_FENCE_OPENS.search(before[-100:])) and after.lstrip().startswith("```")
    before, after = (_CODE_SPAN.sub("code", prose) for prose in (before, after))
    if isinstance(value, dict) and any(not value.keys().isdisjoint(_IN_BRACES.findall(one)) for one in (before, after)):
        raise ValueError("it holds a second object, which is not JSON")
    if not is_fenced and _is_part(value, before, after):
        raise ValueError(f"its JSON {kind_of(value)} is only a part of something that is not JSON")
    if not is_fenced and _may_be_citation(value, before, after):
        raise ValueError("its JSON array is among sentences, and may not be the answer")
    return value


def _is_part(value: Json, before: str, after: str) -> bool:
    opened, closed = _unmatched(before, "{[", "}]"), _unmatched(after[::-1], "}]", "{[")
    if "{" in opened or "}" in closed or (opened and (closed or before.rstrip().endswith(("[", ",")))):
        return True
    if (closed and after.lstrip().startswith(("]", ","))) or _QUOTED_KEY.search(before):
        return True
    labels = _LABEL.findall(before) + _LABEL.findall(after)
    return isinstance(value, dict) and not value.keys().isdisjoint(labels)


def _unmatched(text: str, opening: str, closing: str) -> set[str]:
    depths = dict.fromkeys(opening, 0)
    for mark in _BRACKET.findall(text):
        opener = mark if mark in opening else opening[closing.index(mark)]
        depths[opener] = depths[opener] + 1 if mark in opening else max(depths[opener] - 1, 0)
    return {opener for opener, depth in depths.items() if depth}


def _may_be_citation(value: Json, before: str, after: str) -> bool:
    """Prose has brackets of its own, so a list must end its line, and begin it or follow a colon."""
    if isinstance(value, dict) or (value and all(isinstance(item, dict) for item in value)):
        return False
    lead_in = before.rpartition("\n")[2].strip(" *`")
    if (lead_in and not lead_in.endswith(":")) or after.partition("\n")[0].strip(" .`*\r"):
        return True
    # One number under a text is a footnote, even on a line of its own.
    is_one_number = len(value) == 1 and isinstance(value[0], int)
    return is_one_number and bool(after.strip(" .`*\r\n") or re.search(r"[.\n]", before.strip()))
