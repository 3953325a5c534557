"""Answering MCP requests: each call of a tool is one run, on a journal that the operator can resume."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import mcp
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from ..engine.engine import Engine
from ..engine.handle import Ending, RunHandle
from ..engine.resuming import ResumeOptions
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Question, Run
from ..ir.values import Json, as_text, compact, parse_json
from ..ir.wording import counted, excerpt, suggest
from ..journal import events as ev
from ..journal.files import create_journal, new_run_id, read_journal, reopen_journal, runs_folder
from ..journal.history import History
from ..reports.questions import question_parts
from .offers import Offer

_LOOKUP = "troth_result"
_ASK_LATER = f"Do not start it again: call `{_LOOKUP}` with this handle later."
_CALLERS_FAULTS = (Kind.INPUT, Kind.FILE, Kind.TOO_LARGE, Kind.UNTRUSTED_NAME, Kind.USAGE)
_FIELD_TYPES = ("string", "number", "integer", "boolean")
_FIELD_KEYS = ("type", "enum", "description", "minimum", "maximum", "minLength", "maxLength")

_Context = ServerRequestContext[object]
_Answer = types.CallToolResult | types.InputRequiredResult
_HANDLE_BYTES = 16
# The ids of the command's own runs are short enough to guess, and are no handles.
_HANDLE = re.compile(rf"\d{{8}}-\d{{6}}-[0-9a-f]{{{2 * _HANDLE_BYTES}}}", re.ASCII)
# From this version of the protocol, a server asks by answering, and is called again.
_ASKS_BY_ANSWERING = "2026-07-28"
_FORMS = types.ClientCapabilities(elicitation=types.ElicitationCapability(form=types.FormElicitationCapability()))


def output_schema(result: Json) -> Json:
    properties = {
        "status": {"type": "string", "description": "Only `ok` has a result. `waiting` is for a person."},
        "result": result,
        "failure": {"description": "What a `failed` run gave in place of a result, if anything"},
        "handle": {"type": "string", "description": f"What `{_LOOKUP}` takes"},
        "message": {"type": "string"},
    }
    return {"type": "object", "properties": properties, "required": ["status"]}


def told(run: Run, remark: str = "") -> types.CallToolResult:
    """What a caller hears of a run. Evidence may quote what a clause protects, so that stays with the operator."""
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


def _unfinished(handle: str) -> types.CallToolResult:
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


def _open_questions(history: History, opened: Collection[str]) -> dict[str, Question]:
    """By call. An approval is never one, nor is anything that is asked in the course of one."""
    calls = ((one, history.calls[one["call"]]) for one in (history.ending.waiting if history.ending else ()))
    return {
        call.id: question
        for question, call in calls
        if call.slot_path in opened and all(one.by_loop for one in call.lineage()[1:])
    }


def _form_for(question: Question) -> types.ElicitRequestFormParams:
    schema = question["schema"] or {"type": "string"}
    as_json = {"type": "string", "description": f"JSON that fits {compact(schema)}"}
    fields = _fields(schema) or {"reply": _field(schema) or as_json}
    required = schema.get("required", []) if _fields(schema) else ["reply"]
    return types.ElicitRequestFormParams(
        message="\n\n".join(question_parts(question)),
        requested_schema={"type": "object", "properties": fields, "required": required},
    )


def _reply_from(question: Question, filled: Mapping[str, Json]) -> Json:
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


class Service:
    """`opened` are the slots whose questions go to callers. `report` tells the operator of each run's end."""

    def __init__(
        self,
        engine: Engine,
        offers: Sequence[Offer],
        opened: Collection[str],
        concurrency: int,
        report: Callable[[Ending], None],
    ) -> None:
        self._engine = engine
        self._offers = {offer.name: offer for offer in offers}
        self._opened = opened
        self._concurrency = concurrency
        self._report = report
        self._running = 0

    def server(self) -> Server[object]:
        return Server("troth", version=version("troth"), on_list_tools=self._list, on_call_tool=self._call)

    async def _list(self, context: _Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=offer.description,
                input_schema=offer.parameters,
                output_schema=output_schema(offer.result_schema),
            )
            for name, offer in self._offers.items()
        ]
        lookup = types.Tool(
            name=_LOOKUP,
            description="Get the outcome of a run that was waiting for a person, by the handle that it gave.",
            input_schema={"type": "object", "properties": {"handle": {"type": "string"}}, "required": ["handle"]},
            output_schema=output_schema({}),
        )
        return types.ListToolsResult(tools=[*tools, lookup])

    async def _call(self, context: _Context, params: types.CallToolRequestParams) -> _Answer:
        arguments = params.arguments or {}
        if params.name not in (*self._offers, _LOOKUP):
            help = suggest(params.name, self._offers)
            raise mcp.MCPError(types.INVALID_PARAMS, f"there is no tool `{excerpt(params.name, 80)}`; {help}")
        try:
            if params.request_state or params.name == _LOOKUP:
                history = await self._recorded(params.request_state or arguments.get("handle"))
                return await self._conclude(context, history, params.input_responses or {})
            job, id = self._offers[params.name].job_for(arguments), new_run_id(_HANDLE_BYTES)
            ending = await self._follow(context, lambda: self._engine.start(job, create_journal(self._journal(id)), id))
            return await self._conclude(context, ending.history, {}) if ending.run.waiting else told(ending.run)
        except TrothError as fault:
            return refusal(*fault.diagnostics)

    async def _conclude(self, context: _Context, history: History, responses: Mapping[str, object]) -> _Answer:
        """Put the run's open questions to the caller, for as long as it has any and they are answered."""
        id = history.started.run
        while questions := _open_questions(history, self._opened):
            forms = {call: _form_for(question) for call, question in questions.items()}
            if not responses and context.session.check_client_capability(_FORMS):
                if context.protocol_version >= _ASKS_BY_ANSWERING:
                    requests = {call: types.ElicitRequest(params=form) for call, form in forms.items()}
                    return types.InputRequiredResult(input_requests={**requests}, request_state=id)
                responses = {call: await _elicit(context, form) for call, form in forms.items()}
            replies = {
                call: _reply_from(questions[call], response.content or {})
                for call, response in responses.items()
                if call in questions and isinstance(response, types.ElicitResult) and response.action == "accept"
            }
            if not replies:
                break
            ending = await self._resume(context, id, replies)
            if ending.refused and (run := history.run()):
                fault = ending.run.diagnostics[0]
                return told(
                    run, f"The answer was not taken: {fault.message if fault.kind is Kind.INPUT else fault.code}. "
                )
            history, responses = ending.history, {}
        return told(run) if (run := history.run()) else _unfinished(id)

    async def _resume(self, context: _Context, id: str, replies: Mapping[str, Json]) -> Ending:
        journal = reopen_journal(self._journal(id))
        return await self._follow(context, lambda: self._engine.resume(journal, id, ResumeOptions(replies=replies)))

    async def _follow(self, context: _Context, start: Callable[[], RunHandle]) -> Ending:
        """Cancelling the request cancels the run."""
        if self._running >= self._concurrency:
            message = f"the server is busy with {counted(self._running, 'run')}, which is its limit"
            raise error(Kind.USAGE, message, None, "nothing was done, so call again later")
        handle, replies = start(), 0
        self._running += 1
        handle.task.add_done_callback(self._ended)
        try:
            async for event, _ in handle.events():
                if isinstance(event, ev.CallDelivered) and (call := handle.history.calls.get(event.call)):
                    replies += 1
                    await context.session.report_progress(replies, None, call.slot_path)
            return await handle
        finally:
            handle.cancel()

    def _ended(self, task: asyncio.Task[Ending]) -> None:
        self._running -= 1
        if not (task.cancelled() or task.exception()):
            self._report(task.result())

    async def _recorded(self, handle: Json) -> History:
        if isinstance(handle, str) and _HANDLE.fullmatch(handle) and self._journal(handle).is_file():
            history = await asyncio.to_thread(read_journal, self._journal(handle))
            if any(history.started.name == offer.target.name for offer in self._offers.values()):
                return history
        raise error(Kind.USAGE, "no run has this handle", None, "pass the whole `handle` that a call gave")

    def _journal(self, id: str) -> Path:
        return runs_folder(self._engine.project.root) / f"{id}.jsonl"


async def _elicit(context: _Context, form: types.ElicitRequestFormParams) -> types.ElicitResult | None:
    try:
        return await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
    except mcp.MCPError:  # The run still waits, and the caller is given its handle.
        return None
