"""The rules that need only the document: about its calls, its state, its Definitions and its clauses."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from ..documents.schemas import misfits
from ..ir.clauses import FlowRule, Scope, approvers
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import not_found
from ..ir.nodes import Composite, Program
from ..ir.options import OPTION_NAMES
from ..ir.slots import BASE_TYPES, IDENTIFIER
from ..ir.source import Code
from ..ir.wording import closest, suggest
from ..linker.catalog import Entry
from ..linker.names import Names, assumed_seat
from ..linker.plan import CompositeTarget, Plan, SeatTarget
from ..loops.definitions import Definitions, definitions_in, is_built_in, place_among, texts_of
from ..loops.expressions import CHECK_NAMES, free_variables, members_read, reads_the_run, variables_bound
from ..loops.summary import Summary, summarise
from ..rules.allow import Allow
from ..rules.check import Check
from ..rules.grammar import unknown_name
from ..rules.judge import Judge
from ..sandbox.syntax import built_in_names
from . import syntax
from .replies import misread_replies

_TYPED = re.compile(rf"[\w-]+ *\((?:true or false|{'|'.join(BASE_TYPES)})[,)\[]")

_ONLY_IN_CHECKS = {*CHECK_NAMES, "call", "reply"} - {"digest", "render"}
_WAYS_OUT = ("globalThis", "eval", "Function", "Promise")


def _uses_of_non_slots(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """A literal may name a component, so the linker judges those."""
    written = {access.field for access in summary.writes}
    for use in summary.options("use"):
        name = use.source_field or use.free_name
        if use.free_name in composite.slots:
            help = f"read it first: `const {{ {name} }} = __compositeState;`"
            yield Diagnostic(Kind.UNKNOWN_SLOT, f"`{name}` is not a variable", use.piece.span(composite.loop), help)
        elif name and name not in composite.slots and name not in written:
            help = suggest(name, composite.slots, "declare it under Slots")
            yield not_found(Kind.UNKNOWN_SLOT, name, f"`{name}` is not a slot", use.piece.span(composite.loop), help)


def _unknown_options(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for call in summary.calls:
        for key in call.option_keys:
            if (name := key.text.strip("'\"")) not in OPTION_NAMES:
                message = f"`rlm` has no option `{name}`"
                yield Diagnostic(Kind.UNKNOWN_OPTION, message, key.span(composite.loop), suggest(name, OPTION_NAMES))
        if piece := call.misplaced_options:
            message = "the second argument of `rlm` is a list of records, not an object"
            help = "write `rlm(brief, null, options)`, or `[record]` for one record"
            yield Diagnostic(Kind.UNKNOWN_OPTION, message, piece.span(composite.loop), help)


def _schema_options(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """Those that are written out. The others are checked as each call is made."""
    for option in (option for option in summary.options("schema") if option.json):
        for misfit in misfits(option.json):
            if misfit.is_key:  # A value may have been misread, such as a pattern with its escapes.
                span = option.piece.span(composite.loop).narrow(str(misfit.path[-1]))
                yield Diagnostic(Kind.SCHEMA, f"in this `schema`, {misfit.message}", span, misfit.help)


def _types_ignored(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for slot in composite.slots.values():
        phrases = [port for port in slot.ensures if not IDENTIFIER.fullmatch(port.text)]
        if phrases and not composite.reply_schema(slot) and any(_TYPED.match(str(port)) for port in slot.ensures):
            message = f"the types of `{slot.name}` are not enforced, since this is a phrase and not a key"
            help = "write each key as `name (type, description)`, with commas between them"
            if len(slot.ensures) == 1:
                message = f"the reply of `{slot.name}` is text, so even the word false would count as true"
                help = "write a type's own name, as in `name (boolean)`, or list a second key"
            yield Diagnostic(Kind.TYPE_IGNORED, message, phrases[0].span, help)


def _offers_of_non_tools(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for item in (
        item for tools in (*summary.options("tools"), *summary.options("describe")) for item in tools.items or (tools,)
    ):
        if (slot := composite.slots.get(item.source_field or "")) and not slot.tool:
            message, span = f"`{slot.name}` is offered as a tool, but is not one", item.piece.span(composite.loop)
            yield not_found(Kind.UNKNOWN_SLOT, slot.name, message, span, "mark the slot `(tool)`")


def _slots_never_called(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    for name, slot in composite.slots.items():
        # A fixed slot may be there for a program's clauses to ask.
        if name not in {*summary.used, *summary.strings, *approvers(composite.clauses)} and (
            slot.tool or not slot.fixed
        ):
            help = f"call it with `rlm(brief, null, {{ use: {name} }})`, or remove it"
            yield not_found(Kind.NEVER_CALLED, name, f"the loop never calls the slot `{name}`", slot.span, help)


def _idle_expiry(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """A fixed slot that the loop does not use is there for a program's clauses to ask."""
    for name, slot in composite.slots.items():
        if slot.expires and name not in approvers(composite.clauses) and (name in summary.used or not slot.fixed):
            message = f"`{name}` approves no call, so nothing `expires`"
            yield Diagnostic(Kind.STRUCTURE, message, slot.span, "put it on the slot that `otherwise: ask` names")


def _slots_compared(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for comparison in summary.comparisons:
        fields = [side.source_field for side in comparison.sides]
        slots = [name for name in fields if name in composite.slots]
        # Two values of one list slot may well be the same box, as may any other value.
        aliased = any(not side.source_field and side.literal is None for side in comparison.sides)
        if slots and not aliased and fields[0] != fields[1]:
            message = f"the slot `{slots[0]}` is a boxed string, so this comparison never finds them equal"
            span = comparison.piece.span(composite.loop)
            yield Diagnostic(Kind.SLOT_COMPARED, message, span, f"compare `String({slots[0]})`")


def _unknown_templates(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    for value in summary.rendered:
        if (name := value.literal) is not None and name not in composite.templates:
            help = suggest(name, composite.templates, "define it under Templates")
            yield not_found(Kind.TEMPLATE, name, f"no template named `{name}`", value.piece.span(composite.loop), help)


def _promises_never_kept(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    settable = summary.state_fields(composite)
    for clause in composite.clauses:
        if (name := clause.promised_field) and name not in settable:
            usual = f"assign `__compositeState.{name}`, or waive the clause in a sidecar"
            message = f"the loop never assigns the promised field `{name}`"
            help = suggest(name, settable, usual)
            yield not_found(Kind.NEVER_ASSIGNED, name, message, clause.span.narrow(name), help)


def _misspelt_failures(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """With no schema to hold it to, a field that is one slip from the loop's would let every failure pass."""
    for name in (key for pattern in composite.failure for key in pattern if key not in summary.words):
        if meant := closest(name, summary.words, 0.8):
            lines = enumerate(composite.span.source.lines, 1)
            span = composite.span.source.find(next((at for at, line in lines if name in line), 1), name)
            message = f"`failure` names the field `{name}`, which the loop never mentions"
            yield Diagnostic(Kind.MISSPELT_FIELD, message, span, f"did you mean `{meant}`?")


def _undeclared_reads(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    if summary.state_escapes:
        return
    known = summary.state_fields(composite)
    unread = known - {access.field for access in (*summary.reads, *summary.writes)}
    called = {use.field for use in summary.options("use")}
    for name, piece in {access.field: access.piece for access in reversed(summary.reads)}.items():
        if name in known or name in called or name.startswith("_") or name == "hasOwnProperty":
            continue
        span, message = piece.span(composite.loop), f"the loop reads `{name}`, which is not declared"
        meant = closest(name, unread, 0.8)
        help = f"did you mean `{meant}`?" if meant else "declare it under Config; as it is, it is always undefined"
        yield not_found(Kind.MISSPELT_FIELD if meant else Kind.UNDECLARED_FIELD, name, message, span, help)


def _unusable_definitions(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    definitions = definitions_in(texts_of(composite.definitions))
    needed = definitions.needed(definitions.named_in(composite.loop.text))
    for name, piece in (read for statement in needed for read in statement.reads.items()):
        if name in _ONLY_IN_CHECKS and name not in definitions.by_name:
            message = f"the loop uses this definition, and only a check can read `{name}`"
            place = place_among(composite.definitions, piece)
            yield Diagnostic(Kind.UNDEFINED_NAME, message, place, "have the loop pass the value as an argument")
    for name in definitions.named_in(composite.loop.text):
        if (statement := definitions.by_name[name]).is_variable:
            message, place = (
                f"the loop cannot share the variable `{name}`",
                place_among(composite.definitions, statement.piece),
            )
            yield Diagnostic(Kind.UNDEFINED_NAME, message, place, "declare it with `const`, or in the loop")
    for rule in (rule for clause in composite.clauses for rule in clause.flow_rules):
        for name in rule.excepts:
            is_used = any(name in statement.declares for statement in needed)
            yield from _faults_of(name, rule, composite, definitions, is_used=is_used)


def _faults_of(
    name: str, rule: FlowRule, composite: Composite, definitions: Definitions, *, is_used: bool
) -> Iterator[Diagnostic]:
    if name in definitions.by_name and (is_built_in(name) or not definitions.by_name[name].is_function):
        help = "give it another name" if is_built_in(name) else f"write it alone, as `const {name} = value => ...`"
        yield Diagnostic(Kind.CLAUSE_NAME, f"this `{name}` cannot stand after `except`", rule.span.narrow(name), help)
        return
    functions = [known for known, statement in definitions.by_name.items() if statement.is_function]
    if name not in functions:
        help = suggest(name, functions, f"write `function {name}(...) {{ ... }}` in a Definitions section")
        yield not_found(Kind.CLAUSE_NAME, name, f"Definitions has no function `{name}`", rule.span.narrow(name), help)
        return
    if not is_used:
        help = "call it in the loop, and give no variable or function of the loop's own that name"
        yield Diagnostic(Kind.CLAUSE_NAME, f"the loop never calls this `{name}`", rule.span.narrow(name), help)
    for statement in definitions.needed([name]):
        uses = next((f"uses `{one}`" for one in _WAYS_OUT if one in statement.reads), None)
        if not statement.declares.issuperset(definitions.by_name.keys() & statement.concerns):
            uses = "may change what it uses"
        if fault := "keeps a variable" if statement.is_variable else "is async" if statement.waits else uses:
            message = f"`{name}` stands after `except`, so it may only compute a value; this {fault}"
            place = place_among(composite.definitions, statement.piece)
            yield Diagnostic(Kind.CLAUSE_NAME, message, place, "use only its arguments, constants and plain functions")


def _unchecked_clauses(document: Composite | Program) -> Iterator[Diagnostic]:
    help = "add a rule under it, such as `check:` or `hide:`; or `note` if it cannot be checked"
    if isinstance(document, Composite):
        help += f". To have rules proposed: troth draft {shlex.quote(document.path)} --model SEAT"
    for clause in document.clauses:
        if clause.is_bare and not clause.promised_field:
            yield Diagnostic(Kind.UNCHECKED, "nothing enforces this clause", clause.span, help)


def _idle_rules(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    """`allow: SLOT if false` is a way to say never. A name that nothing defines has its own error."""
    definitions = definitions_in(texts_of(composite.definitions))
    for rule in (rule for clause in composite.clauses for rule in clause.rules):
        if isinstance(rule, Check | Judge) or (isinstance(rule, Allow) and rule.code.text != "false"):
            used = (one.piece.text for one in definitions.needed(definitions.mentioned_in(rule.code.text)))
            names = {name for name, _ in free_variables(rule.code.text)} - {*CHECK_NAMES, *definitions.by_name}
            if not reads_the_run(rule.code.text, *used) and all(map(is_built_in, names)):
                help = "test `input`, `calls`, `state` or `result`; or write `note:` if the clause cannot be checked"
                yield Diagnostic(Kind.READS_NOTHING, "this rule reads nothing from the run", rule.code.span, help)


def _unknown_names(composite: Composite, summary: Summary, *, knows_lanes: bool = True) -> Iterator[Diagnostic]:
    targets, inputs = summary.call_groups(composite), {*composite.config, *composite.slots, "task_brief"}
    namespaces = {"calls": targets, "input": inputs}
    if not summary.state_escapes:
        namespaces["state"] = summary.state_fields(composite)
    for code in (*composite.definitions, *_expressions(composite)):
        yield from _unknown_members(code, namespaces)
    lanes = summary.lane_names() if knows_lanes else None
    scope = Scope(composite.slots, targets, inputs, lanes, composite.clauses, composite.fields_along)
    for clause in composite.clauses:
        yield from (found for rule in clause.rules for found in rule.check(scope))


def _undefined_names(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
    known = {*CHECK_NAMES, "call", "reply", "arguments"}
    known |= variables_bound("\n;".join(code.text for code in composite.definitions))
    for code in (*composite.definitions, *_expressions(composite)):
        for name, piece in dict(reversed(list(free_variables(code.text)))).items():
            if name not in known and name not in built_in_names().globals:
                owner = "calls" if name in composite.slots else "input" if name in composite.config else None
                usual = "a rule holds JavaScript, not English; define a name of your own under Definitions"
                help = f"write `{owner}.{name}`" if owner else suggest(name, known | built_in_names().globals, usual)
                yield Diagnostic(Kind.UNDEFINED_NAME, f"nothing defines `{name}`", piece.span(code), help)


def _expressions(composite: Composite) -> Iterator[Code]:
    yield from (code for slot in composite.slots.values() for code in slot.accept)
    yield from (code for clause in composite.clauses for code in clause.expressions)


def _unknown_members(code: Code, namespaces: dict[str, set[str]]) -> Iterator[Diagnostic]:
    for owner, name, piece in members_read(code.text):
        if owner in namespaces and name != "hasOwnProperty":
            what = "slot" if owner == "calls" else f"{owner} field"
            yield from unknown_name(name, namespaces[owner], what, piece.span(code))


# To add a rule: give it a code in ir/diagnostics.py, and list it here.
_LOOP_RULES = (
    _uses_of_non_slots,
    _unknown_options,
    _schema_options,
    _types_ignored,
    _offers_of_non_tools,
    _slots_never_called,
    _idle_expiry,
    _slots_compared,
    _unknown_templates,
    _promises_never_kept,
    _misspelt_failures,
    _undeclared_reads,
    _unknown_names,
    _undefined_names,
    _unusable_definitions,
    _idle_rules,
)


def findings(entry: Entry, *, has_loop: bool = True) -> list[Diagnostic]:
    document, found = entry.document, list(entry.warnings)
    if isinstance(document, Composite | Program):
        found += syntax.definition_syntax(document.definitions)
        found += _unchecked_clauses(document)
    if isinstance(document, Composite):
        found += syntax.template_syntax(document)
        found += syntax.layout_syntax(document)
        summary = summarise(document.loop.text)
        if (unreadable := list(syntax.loop_syntax(document))) or not has_loop:
            # Only the loop could have made a name that it mentions, or any field of the state.
            names = _unknown_names(document, replace(summary, state_escapes=True), knows_lanes=False)
            found += [
                *unreadable,
                *(one for one in names if not (one.missing and one.missing in document.loop.text)),
            ]
        else:
            found += (one for rule in _LOOP_RULES for one in rule(document, summary))
        return [one for one in found if one.code not in document.ignored]
    return found


def linked_findings(names: Names, plan: Plan, *, scripted: bool) -> list[Diagnostic]:
    """What can be judged only once a composite is bound. If the run is `scripted`, an assumed seat gives text."""
    entry = names.entries[plan.composite.path]
    if entry.exempt:
        return []
    default = plan.default or (SeatTarget("default", spec) if (spec := names.seats.get("default")) else None)
    default = default or assumed_seat("default")
    return [*_program_findings(plan.target), *misread_replies(entry, plan, default, scripted=scripted)]


def _program_findings(target: CompositeTarget) -> list[Diagnostic]:
    """A program's clauses speak of the composite that it binds."""
    found = list(_overruled_fields(target))
    if not (target.extra_clauses or target.extra_definitions):
        return found
    whole = replace(target.composite, config=target.config, clauses=target.clauses, definitions=target.definitions)
    summary = summarise(whole.loop.text)
    if unreadable := list(syntax.definition_syntax(target.definitions)):
        return found + unreadable
    return [
        *found,
        *_unknown_names(whole, summary),
        *_undefined_names(whole, summary),
        *_unusable_definitions(whole, summary),
        *_idle_rules(whole, summary),
    ]


def _overruled_fields(target: CompositeTarget) -> Iterator[Diagnostic]:
    for name, field in target.extra_config.items():
        own = target.composite.config.get(name)
        if own and (field.default not in (None, own.default) or field.type not in ("any", own.type)):
            message = f"`{target.composite.name}` declares `{name}` itself, so this type or default would be ignored"
            yield Diagnostic(Kind.STRUCTURE, message, field.span, "remove it; to give it a value, use `with`")
