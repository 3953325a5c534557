"""A question to an open slot, as a form that the caller's user fills in."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from mcp import types

from ..ir.outcomes import Question
from ..ir.values import Json, compact, parse_json
from ..journal.history import History
from ..reports.questions import question_parts

_FIELD_TYPES = ("string", "number", "integer", "boolean")
_FIELD_KEYS = ("type", "enum", "description", "minimum", "maximum", "minLength", "maxLength")


def open_questions(history: History, opened: Collection[str]) -> dict[str, Question]:
    """By call. An approval is never one, nor is anything that is asked in the course of one."""
    calls = ((one, history.calls[one["call"]]) for one in (history.ending.waiting if history.ending else ()))
    return {
        call.id: question
        for question, call in calls
        if call.slot_path in opened and all(one.by_loop for one in call.lineage()[1:])
    }


def form_for(question: Question) -> types.ElicitRequestFormParams:
    schema = question["schema"] or {"type": "string"}
    as_json = {"type": "string", "description": f"JSON that fits {compact(schema)}"}
    fields = _fields(schema) or {"reply": _field(schema) or as_json}
    required = schema.get("required", []) if _fields(schema) else ["reply"]
    return types.ElicitRequestFormParams(
        message="\n\n".join(question_parts(question)),
        requested_schema={"type": "object", "properties": fields, "required": required},
    )


def reply_from(question: Question, filled: Mapping[str, Json]) -> Json:
    schema = question["schema"] or {"type": "string"}
    if _fields(schema):
        return dict(filled)
    reply = filled.get("reply", "")
    with suppress(ValueError, TypeError):  # What is not JSON is then refused for not fitting.
        return reply if _field(schema) else parse_json(reply)
    return reply


def _fields(schema: Json) -> dict[str, Json] | None:
    """A form is flat."""
    fields = {name: _field(part) for name, part in schema.get("properties", {}).items()}
    return fields if fields and all(fields.values()) and fields.keys() >= {*schema.get("required", ())} else None


def _field(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return None
    if all(isinstance(choice, str) for choice in schema.get("enum", [None])):
        schema = {"type": "string"} | schema
    return {key: schema[key] for key in _FIELD_KEYS if key in schema} if schema.get("type") in _FIELD_TYPES else None
