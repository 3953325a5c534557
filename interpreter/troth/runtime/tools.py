"""A model's turn with tools: what it is told of them, and where each of its calls goes."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping
from itertools import count, islice
from typing import NamedTuple

from msgspec.structs import replace

from ..ir.asks import TOOLS
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error
from ..ir.files import File
from ..ir.limits import ARGUMENT_BYTES, MB, MOST_TOOLS
from ..ir.slots import Schema, has_decimals, unlisted_keys, with_numbers
from ..ir.values import Json, as_text, compact, dotted, preview
from ..ir.wording import counted, excerpt, listed, suggest
from ..journal import events as ev
from ..journal.events import Offered
from ..linker.inputs import input_schema
from ..linker.plan import CompositeTarget, SeatTarget, Target
from ..sandbox.validation import schema_fault
from ..seats.protocol import Message, Reply, Tool, ToolCall, ToolResult
from ..seats.spec import FunctionSpec, McpSpec, ProgramSpec
from .calls import Call, Exchange, tool_name, tool_slots
from .identity import guards_passed, under_its_guards
from .scope import RunScope

_MOST_STEPS = 10
_LONGEST_NAME = 64
_ANY_OBJECT = {"type": "object", "properties": {}}
# Under a script, what an MCP server would list is not known. Its one offer then takes any name.
_ANY_TOOL = ""


class ToolUse(NamedTuple):
    """A turn that asks for tools, as the loop's driver is given it."""

    reply: Json
    routes: list[Json]


def beside_result(run: RunScope, call: Call) -> Json:
    """What an MCP tool's result holds for a model alone. It passes through the loop's driver, as the result does."""
    attempts = run.journal.history.calls[call.id].attempts
    answer = attempts[-1].answer if attempts and attempts[-1].asked.acts else None
    if not (answer and answer.echo):
        return None
    text, files = answer.echo["text"], list[Json]()
    for number, (type_, data) in enumerate(answer.echo["media"], 1):
        name = f"{call.tool}-{call.id}-{number}"
        try:
            file = File(name, b64decode(data))
            run.files[file["digest"]] = file
        except (TrothError, ValueError):
            files.append({"name": name, "type": type_})
        else:
            files.append(file)
    if call.body.tool is None:
        run.warnings.extend(_left_out(call, call.slot, file, "a loop") for file in files)
        return None
    return {key: part for key, part in (("text", text), ("files", files)) if part}


def results_for(run: RunScope, call: Call, results: list[ToolResult]) -> Message:
    """The model gets those of their files that it takes, and is told of the others."""
    media, spec = list[File](), call.seat.spec
    for at, (wanted, outcome, _) in enumerate(results):
        for written in outcome.get("files", ()):
            file = run.files.get(written.get("digest"))
            if file and file.kind != "text" and file.kind in spec.takes_files:
                media.append(file)
                continue
            note = f"[An attachment, {written['type']}, was left out, since you cannot be sent it.]"
            outcome = {**outcome, "text": "\n".join(filter(None, [outcome.get("text"), note]))}
            results[at] = ToolResult(wanted, outcome)
            run.warnings.append(_left_out(call, wanted.name, written, f"seat `{spec.name}`"))
    return Message("user", results=tuple(results), media=tuple(media))


def _left_out(call: Call, tool: str, file: Json, whom: str) -> Diagnostic:
    message = f"a result of `{tool}` holds {excerpt(file['type'], 40)}, which was left out, since {whom} cannot take it"
    help = "a model that calls the tool gets images and PDFs, if its seat lists them under `files`"
    return Diagnostic(Kind.LEFT_OUT, message, call.span, help)


async def offer_tools(run: RunScope, call: Call, exchange: Exchange) -> None:
    """What was offered once stands, whatever a server lists today."""
    exchange.offers = run.journal.history.calls[call.id].tools
    if exchange.offers is not None:
        return
    offers: dict[str, Offered] = {}
    guarded, offered = call.inherited.guarded, [role for target in exchange.targets.values() for role in target.roles]
    for (slot, index), target in exchange.targets.items():
        served = await run.replies.tools_of(target) if isinstance(target, SeatTarget) else None
        for name, tool in _tools_in(await _opened(run, target), served):
            passed = guards_passed(guarded, target, tool.name) if served and len(served) > 1 else ()
            if passed and (not target.roles[-1].slot.fixed or all(role in offered for role in passed)):
                continue  # This one of the server's tools is offered through its guarded slot alone.
            under_its_guards(guarded, target, tool.name, call.span)
            name = _free_name(name, offers)
            offers[name] = Offered(
                name=name,
                description=tool.description,
                parameters=tool.parameters,
                slot=slot,
                index=index,
                tool=tool.name,
            )
    if len(offers) > MOST_TOOLS:
        message = f"this call offers {len(offers):,} tools, and the limit is {MOST_TOOLS}"
        raise error(Kind.TOO_LARGE, message, call.span, "offer fewer; an MCP seat with `tool:` is that one tool")
    exchange.offers = list(offers.values())
    run.journal.record(ev.ToolsOffered(call=call.id, tools=exchange.offers))


async def _opened(run: RunScope, target: Target) -> Target:
    """A function says what it is and what it takes once it is imported."""
    if not (isinstance(target, SeatTarget) and isinstance(target.spec, FunctionSpec)):
        return target
    await run.replies.open(target)
    opened = run.replies.seats.get(target.spec.name)
    return replace(target, spec=opened) if isinstance(opened, FunctionSpec) else target


def _tools_in(target: Target, served: Mapping[str, Tool] | None) -> Iterator[tuple[str, Tool]]:
    """Each with the name that the model should know it by. `served` are those that an MCP server lists."""
    slots, name = tool_slots(target), tool_name(target) or target.name
    spec = target.spec if isinstance(target, SeatTarget) else None
    if isinstance(spec, McpSpec) and slots[0].list and not spec.tool:
        yield from served.items() if served is not None else [(name, Tool(_ANY_TOOL, "", _ANY_OBJECT))]
        return
    own = _own_account(target, (spec.tool if isinstance(spec, McpSpec) else None) or name, served)
    description = next((slot.description for slot in slots if slot.description and not slot.list), own.description)
    parameters = next((slot.parameters.value for slot in slots if slot.parameters), own.parameters)
    yield name if slots[0].list else slots[0].name, Tool(own.name, description, _ANY_OBJECT | parameters)


def _own_account(target: Target, name: str, served: Mapping[str, Tool] | None) -> Tool:
    if isinstance(target, CompositeTarget):
        return Tool(name, target.composite.description, input_schema(target))
    if served is not None:
        return require_served(target, name, served)
    if isinstance(target.spec, ProgramSpec):
        return Tool(name, target.spec.description, target.spec.parameters or {})
    return Tool(name, target.service.description if target.service else "", {})


def require_served(target: SeatTarget, name: str, served: Mapping[str, Tool]) -> Tool:
    if name not in served:
        help = suggest(name, served, f"name one of {listed(served)} with `tool:`, under the slot or the seat")
        raise error(Kind.NO_SEAT, f"the server of seat `{target.name}` has no tool `{name}`", target.spec.span, help)
    return served[name]


def _free_name(name: str, taken: Mapping[str, Offered]) -> str:
    """One that every provider accepts."""
    plain = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME] or "tool"
    numbered = (f"{plain[: _LONGEST_NAME - 4]}_{number}" for number in count(2))
    return plain if plain not in taken else next(one for one in numbered if one not in taken)


async def use_tools(run: RunScope, call: Call, reply: Reply) -> ToolUse:
    exchange = call.exchange
    assert exchange and exchange.offers is not None
    if (steps := len(exchange.messages) // 2 + 1) >= (call.body.content().max_steps or _MOST_STEPS):
        message = f"`{call.slot}` still asks for tools after {counted(steps, 'turn')}; they were not called"
        raise TrothError(Diagnostic(Kind.TOO_MANY_STEPS, message, call.span, "raise `max_steps`", call=call.id))
    said = as_text(reply.content) if reply.content else ""
    exchange.messages.append(Message("assistant", said, calls=reply.calls, echo=reply.echo))
    offers = {one["name"]: one for one in exchange.offers}
    routes = [await _route(run, call, offers, wanted, at) for at, wanted in enumerate(reply.calls)]
    asked = zip(reply.calls, routes, strict=True)
    return ToolUse(
        {TOOLS: [{"name": one.name, "input": route.pop("input", one.input)} for one, route in asked]}, routes
    )


async def _route(run: RunScope, call: Call, offers: Mapping[str, Offered], wanted: ToolCall, position: int) -> Json:
    if position >= MOST_TOOLS:
        return {"error": f"not called: a turn may make at most {MOST_TOOLS} calls"}
    offer = offers.get(wanted.name) or next((one for one in offers.values() if one["tool"] == _ANY_TOOL), None)
    if offer is None:
        return {"error": f"there is no tool `{excerpt(wanted.name, 80)}`; choose from {listed(offers, MOST_TOOLS)}"}
    assert call.exchange
    target, parameters = call.exchange.targets[offer["slot"], offer["index"]], Schema(offer["parameters"], call.span)
    # To a server, a `format` may be only a remark.
    formats = not (isinstance(target, SeatTarget) and isinstance(target.spec, McpSpec))
    if problem := wanted.fault or await misfit_arguments(run, parameters, wanted.input, formats=formats):
        return {"error": f"not called, since the arguments do not fit: {problem}"}
    try:
        input = _for_rules(run, parameters.value, wanted.input)
    except ValueError as fault:
        return {"error": f"not called: {fault}"}
    place = {"slot": offer["slot"], "index": offer["index"]}
    return place | {"tool": offer["tool"] or wanted.name, "id": wanted.id, "input": input}


def _for_rules(run: RunScope, parameters: Json, arguments: Json) -> Json:
    """A `Decimal` may come as text, to which JavaScript's `+` would append. One that a rule names is made a number."""
    if not has_decimals(parameters):
        return arguments
    targets = [owner.plan.target for owner in run.owners.values()]
    codes = [code for one in targets for clause in one.clauses for code in (*clause.expressions, *one.definitions)]
    named = {word for code in codes for word in re.findall(r"[\w$]+", code.text)}
    return arguments | with_numbers(parameters, {key: arguments[key] for key in named & arguments.keys()}, [parameters])


async def misfit_arguments(run: RunScope, parameters: Schema, arguments: Json, *, formats: bool = True) -> str | None:
    if not isinstance(arguments, dict):
        return f"they must be an object, not {preview(arguments, 60)}"
    if len(compact(arguments)) > ARGUMENT_BYTES:
        return f"they are larger than {ARGUMENT_BYTES // MB} MB"
    # A server's schema may be in a dialect that is not read here. The server then checks for itself.
    found = (
        [] if schema_fault(parameters.value) else await run.sandbox.violations(parameters, arguments, formats=formats)
    )
    problems = [violation.describe("the object") for violation in found[:5]]
    if not problems and run.sandbox.strict:
        unlisted = islice(unlisted_keys(parameters.value, arguments, [parameters.value]), 5)
        problems = [
            f"there is no `{excerpt(dotted(path), 80)}`, only {listed(dict.fromkeys(known))}"
            for path, known in unlisted
        ]
    return "; ".join(problems) or None
