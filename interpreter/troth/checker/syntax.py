"""Code that does not compile. No other rule can be trusted on such code."""

from collections.abc import Iterator

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.nodes import Composite
from ..ir.source import Code
from ..loops.expressions import comma_separated
from ..sandbox.syntax import syntax_fault

_STRICT = '"use strict"; '


def loop_syntax(composite: Composite) -> Iterator[Diagnostic]:
    if fault := syntax_fault(composite.loop.text):
        span = composite.loop.at(fault.row, fault.byte)
        help = "a loop is the body of an async function; check the brackets and quotes up to here"
        yield Diagnostic(Kind.JAVASCRIPT, f"syntax error in the loop: {fault.message}", span, help)


def layout_syntax(composite: Composite) -> Iterator[Diagnostic]:
    for name, code in (("glance", composite.glance), ("report", composite.report)):
        if code and (fault := syntax_fault(code.text)):
            span, help = code.at(fault.row, fault.byte), f"a {name} is the body of a function"
            yield Diagnostic(Kind.JAVASCRIPT, f"syntax error in the {name}: {fault.message}", span, help)


def definition_syntax(definitions: tuple[Code, ...]) -> Iterator[Diagnostic]:
    """They share one scope, so each must also compile after those before it."""
    before = ""
    for code in definitions:
        # Only in a block is it an error to declare a function twice.
        if fault := syntax_fault(f"{_STRICT}{before}{code.text}") or syntax_fault(
            f"{_STRICT}{{{before}{code.text}\n}}"
        ):
            row = max(fault.row - before.count("\n"), 0)
            help = "write constants and functions, each under a name that no other Definitions of this run use"
            span = code.at(row, fault.byte if fault.row else 0)
            problem = "this name is declared already" if "redefinition" in fault.message else fault.message
            yield Diagnostic(Kind.JAVASCRIPT, f"syntax error in the definitions: {problem}", span, help)
            return
        before += code.text


def expression_syntax(code: Code) -> Iterator[Diagnostic]:
    if fault := syntax_fault(code.text, expression=True):
        help = "write one JavaScript expression, with no statement or semicolon"
        yield Diagnostic(
            Kind.JAVASCRIPT, f"syntax error in the expression: {fault.message}", code.at(fault.row, fault.byte), help
        )
    elif len(comma_separated(code.text)) > 1:
        yield Diagnostic(
            Kind.JAVASCRIPT, "only the last of these expressions would count", code.span, "join them with `&&`"
        )


def template_syntax(composite: Composite) -> Iterator[Diagnostic]:
    for name, code in composite.templates.items():
        from ..sandbox.templates import template_fault

        if fault := template_fault(code.text):
            help = "templates are Jinja: `{{ value }}`, `{% if ... %}...{% endif %}`"
            yield Diagnostic(
                Kind.TEMPLATE, f"syntax error in the template `{name}`: {fault[1]}", code.at(fault[0]), help
            )
