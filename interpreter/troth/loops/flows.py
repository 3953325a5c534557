"""Where replies go within a loop."""

from . import syntax as js
from .facts import STATE, loop_facts
from .syntax import Piece


def forks(loop: str) -> list[Piece]:
    """Conditions and repetitions that mention a name which a reply flows into."""
    facts = loop_facts(loop)
    syntax = facts.syntax
    flows = [
        (js.field(node, "name"), js.field(node, "value") or js.field(node, "body"))
        for node in syntax.all("variable_declarator", "function_declaration")
    ]
    flows += [
        (js.field(node, "left"), js.field(node, "right"))
        for node in syntax.all("assignment_expression", "for_in_statement")
    ]
    flows += [
        (method[0], js.field(call, "arguments"))
        for call in syntax.all("call_expression")
        if (method := js.member(js.field(call, "function"))) and method[1] in ("push", "add", "set")
    ]
    named = [(js.names_in(target), js.names_in(source)) for target, source in flows]
    tainted = {"rlm"}
    while grown := {name for targets, sources in named if sources & tainted for name in targets} - tainted:
        tainted |= grown
    repetitions = filter(None, (js.field(node, "right") for node in syntax.all("for_in_statement")))
    tests = [test for test in (*facts.conditions(), *repetitions) if js.names_in(test) & tainted - {*STATE}]
    return sorted(map(js.piece, tests), key=lambda piece: piece.row)
