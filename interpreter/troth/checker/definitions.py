"""Rules about the Definitions that a loop calls, and about the functions that an `except` names."""

from collections.abc import Iterator

from ..ir.clauses import FlowRule
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import not_found
from ..ir.nodes import Composite
from ..ir.wording import suggest
from ..loops.definitions import Definitions, definitions_in, is_built_in, place_among, texts_of
from ..loops.expressions import CHECK_NAMES
from ..loops.summary import Summary

_ONLY_IN_CHECKS = {*CHECK_NAMES, "call", "reply"} - {"digest", "render"}
_WAYS_OUT = ("globalThis", "eval", "Function", "Promise")


def unusable(composite: Composite, summary: Summary) -> Iterator[Diagnostic]:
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
        if fault := "keeps a variable" if statement.is_variable else "is async" if statement.waits else uses:
            message = f"`{name}` stands after `except`, so it may only compute a value; this {fault}"
            place = place_among(composite.definitions, statement.piece)
            yield Diagnostic(Kind.CLAUSE_NAME, message, place, "use only its arguments, constants and plain functions")
