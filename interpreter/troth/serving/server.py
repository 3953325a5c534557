"""Answering MCP requests: each call of a tool is one run, on a journal that the operator can resume."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import mcp
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from ..engine.ending import Ending
from ..engine.engine import Engine
from ..engine.handle import RunHandle
from ..engine.resuming import ResumeOptions
from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.values import Json
from ..ir.wording import counted, excerpt, suggest
from ..journal import events as ev
from ..journal.files import create_journal, new_run_id, read_journal, reopen_journal, runs_folder
from ..journal.history import History
from .offers import Offer
from .outcomes import LOOKUP, form_for, open_questions, output_schema, refusal, reply_from, told, unfinished

_Context = ServerRequestContext[object]
_Answer = types.CallToolResult | types.InputRequiredResult

_HANDLE_BYTES = 16
# The ids of the command's own runs are short enough to guess, and are no handles.
_HANDLE = re.compile(rf"\d{{8}}-\d{{6}}-[0-9a-f]{{{2 * _HANDLE_BYTES}}}", re.ASCII)
# From this version of the protocol, a server asks by answering, and is called again.
_ASKS_BY_ANSWERING = "2026-07-28"
_FORMS = types.ClientCapabilities(elicitation=types.ElicitationCapability(form=types.FormElicitationCapability()))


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
            name=LOOKUP,
            description="Get the outcome of a run that was waiting for a person, by the handle that it gave.",
            input_schema={"type": "object", "properties": {"handle": {"type": "string"}}, "required": ["handle"]},
            output_schema=output_schema({}),
        )
        return types.ListToolsResult(tools=[*tools, lookup])

    async def _call(self, context: _Context, params: types.CallToolRequestParams) -> _Answer:
        arguments = params.arguments or {}
        if params.name not in (*self._offers, LOOKUP):
            help = suggest(params.name, self._offers)
            raise mcp.MCPError(types.INVALID_PARAMS, f"there is no tool `{excerpt(params.name, 80)}`; {help}")
        try:
            if params.request_state or params.name == LOOKUP:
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
        while questions := open_questions(history, self._opened):
            forms = {call: form_for(question) for call, question in questions.items()}
            if not responses and context.session.check_client_capability(_FORMS):
                if context.protocol_version >= _ASKS_BY_ANSWERING:
                    requests = {call: types.ElicitRequest(params=form) for call, form in forms.items()}
                    return types.InputRequiredResult(input_requests={**requests}, request_state=id)
                responses = {call: await _elicit(context, form) for call, form in forms.items()}
            replies = {
                call: reply_from(questions[call], response.content or {})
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
        return told(run) if (run := history.run()) else unfinished(id)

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
