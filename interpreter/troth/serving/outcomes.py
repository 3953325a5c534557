"""What a caller is told and asked. Evidence may quote what a clause protects, so that stays with the operator."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from mcp import types

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.outcomes import Question, Run
from ..ir.values import Json, as_text, compact, parse_json
from ..journal.history import History
from ..reports.questions import question_parts

LOOKUP = "troth_result"
_ASK_LATER = f"Do not start it again: call `{LOOKUP}` with this handle later."
_CALLERS_FAULTS = (Kind.INPUT, Kind.FILE, Kind.TOO_LARGE, Kind.UNTRUSTED_NAME, Kind.USAGE)
_FIELD_TYPES = ("string", "number", "integer", "boolean")
_FIELD_KEYS = ("type", "enum", "description", "minimum", "maximum", "minLength", "maxLength")


def output_schema(result: Json) -> Json:
    properties = {
        "status": {"type": "string", "description": "Only `ok` has a result. `waiting` is for a person."},
        "result": result,
        "failure": {"description": "What a `failed` run gave in place of a result, if anything"},
        "handle": {"type": "string", "description": f"What `{LOOKUP}` takes"},
        "message": {"type": "string"},
    }
    return {"type": "object", "properties": properties, "required": ["status"]}


def told(run: Run, remark: str = "") -> types.CallToolResult:
    if run.status == "ok":
        return _result(as_text(run.result), {"status": "ok", "result": run.result}, is_error=bool(run.failure))
    if run.status == "waiting":
        return _about("waiting", f"{remark}The run waits for a person. {_ASK_LATER}", run.id, is_error=False)
    if run.status == "invalid" and run.cause in _CALLERS_FAULTS:
        return refusal(*run.errors)
    if run.failure is not None:  # It is the document's own answer to the caller.
        fields = {"status": run.status, "failure": run.failure, "handle": run.id}
        return _result(as_text(run.failure), fields, is_error=True)
    cause = run.diagnostics[0].kind
    message = f"The run ended `{run.status}`. {cause.code}: {cause.explanation} The server's operator has the details."
    return _about(run.status, message, run.id if run.usage.calls else None, is_error=True)


def unfinished(handle: str) -> types.CallToolResult:
    return _about("unfinished", f"The run is in progress, or was interrupted. {_ASK_LATER}", handle, is_error=False)


def refusal(*faults: Diagnostic) -> types.CallToolResult:
    """A fault that has a place has help for whoever can see that place."""
    lines = (f"{one.code}: {one.message}" + (f"; {one.help}" if one.help and not one.span else "") for one in faults)
    return _about("invalid", "\n".join(lines), None, is_error=True)


def _about(status: str, message: str, handle: str | None, *, is_error: bool) -> types.CallToolResult:
    fields = {"status": status, "message": message} | ({"handle": handle} if handle else {})
    return _result(message + (f" Handle: {handle}" if handle else ""), fields, is_error=is_error)


def _result(text: str, fields: dict[str, Json], *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=fields, is_error=is_error)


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
