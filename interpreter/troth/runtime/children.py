"""A call to a composite: the plan for its run, and holding its result to the slot."""

from contextlib import suppress

from ..checker.rules import linked_findings
from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.options import SAID
from ..ir.slots import Schema, shape_of
from ..ir.source import written_at
from ..ir.values import Json, as_text, preview
from ..journal.format_1 import value_in
from ..linker.inputs import misfit
from ..linker.names import Names
from ..linker.plan import CompositeTarget, Plan
from ..linker.planner import make_plan
from ..linker.proofs import Proofs
from ..sandbox.client import Sandbox
from ..seats.protocol import Message
from .asking import read_value
from .budget import spent
from .calls import Call, tool_slots
from .scope import RunScope

_MOST_CHILD_RUNS = 2000


async def plan_child(run: RunScope, call: Call, target: CompositeTarget, parent: Plan) -> Plan:
    limits, slots = run.budget.limits, call.slots
    if len(slots) > limits.depth:
        raise spent("depth", f"composites nest more than {limits.depth} deep: {' -> '.join(slots)}")
    # Those that call no model must end too.
    if (number := next(run.child_runs)) > max(limits.calls_per_run, _MOST_CHILD_RUNS):
        raise spent("calls", f"the run has started more than {number - 1:,} composites")
    given = written_at(_child_input(call, target), call.span)
    if call.body.tool is not None:
        _refuse_overreach(call, target, given.value)
    names = run.names
    default = None if any(role.slot.fixed for role in target.roles) else call.model or parent.default
    try:
        plan = make_plan(names, target, given, call.caller, parent=parent, default=default)
    finally:
        run.record_documents()
    require_sound(names, plan, scripted=names.assume_seats)
    await validate_input(run.sandbox, plan)
    return plan


def require_sound(names: Names, plan: Plan, *, scripted: bool) -> None:
    Faults(one for one in linked_findings(names, plan, scripted=scripted) if one.severity == "error").raise_any()
    if not names.entries[plan.composite.path].exempt:
        Faults(plan.compiled(Proofs.of).refusals).raise_any()


def _refuse_overreach(call: Call, target: CompositeTarget, arguments: Json) -> None:
    """A model binds no slot, and overrides what a program has set only if the tool's parameters invite that."""
    declared = (slot.parameters.value.get("properties", ()) for slot in tool_slots(target) if slot.parameters)
    invited = {name for names in declared for name in names}
    for name in arguments:
        if name in target.composite.slots or (name in target.values and name not in invited):
            message = f"a tool's arguments may not set `{name}`"
            raise error(Kind.UNTRUSTED_NAME, message, call.span, "leave it out of the tool's parameters")


def _child_input(call: Call, target: CompositeTarget) -> dict[str, Json]:
    content = call.body.content()
    brief, records, given = content.brief, content.records, dict(content.input or {})
    for name in SAID:
        if (part := getattr(content, name)) is not None:
            if name not in target.config:
                message = f"this call passes `{name}`, and the composite `{target.name}` has no input of that name"
                raise error(Kind.CANNOT_SERVE, message, call.span, f"bind `{call.slot}` to a seat, or add the input")
            given[name] = part
    if records is not None and "records" in target.config:
        given["records"] = records
    elif records:
        standing = target.values["task_brief"].value if "task_brief" in target.values else None
        task = brief or given.get("task_brief") or standing or ""
        brief = Message.about(records, as_text(task)).text
    return given if brief is None else given | {"task_brief": brief}


async def validate_input(sandbox: Sandbox, plan: Plan) -> None:
    for name, value in plan.values.items():
        if (schema := plan.composite.schemas.get(name)) and (found := await sandbox.violations(schema, value.value)):
            raise TrothError(*(misfit(name, value, violation, schema.span) for violation in found[:5]))


async def fitted(run: RunScope, call: Call, result: Json) -> Json:
    """A composite's result is held to the slot like a reply, but cannot be asked for again."""
    result = await _shaped(run, call, call.schema, result) if call.schema else result
    if call.objection and (problem := await call.objection(call, result)):
        message = f"the result of `{call.target.name}` is not accepted by the slot `{call.slot}`: {problem}"
        raise error(Kind.REPLY_SHAPE, message, call.span, "bind a composite whose result passes `accept`")
    return result


async def _shaped(run: RunScope, call: Call, schema: Schema, result: Json) -> Json:
    if shape_of(schema.value).is_free_text:
        result = as_text(result)
    elif isinstance(result, str):
        with suppress(ValueError):
            as_then = run.playback.read_by_first_release(call.id)
            result = value_in(result, schema.value) if as_then else read_value(result, schema.value, call.exact)
    what = f"the result of `{call.target.name}` does not fit the slot `{call.slot}`"
    await require_fit(run.sandbox, schema, result, Kind.REPLY_SHAPE, what)
    return result


async def require_fit(sandbox: Sandbox, schema: Schema, result: Json, kind: Kind, what: str) -> None:
    if found := await sandbox.violations(schema, result):
        message = f"{what}: {'; '.join(violation.describe('it') for violation in found[:5])}"
        help = "correct the loop that returns it, or the schema"
        raise error(kind, message, schema.span.narrow(found[0].key or ""), help, f"it is {preview(result)}")
