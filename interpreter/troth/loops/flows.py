"""Where replies go within a loop, and what the loop looks for in them."""

import re
from functools import lru_cache

from msgspec import Struct

from . import syntax as js
from .facts import STATE, loop_facts
from .summary import summarise
from .syntax import Piece

_WORD = re.compile(r"[^\W\d_]+")
_SEARCHES = ("includes", "startsWith", "endsWith", "indexOf", "lastIndexOf", "match", "split", "has")


class Vocabulary(Struct, frozen=True):
    """What a loop looks for in text: the words of its patterns, and the literals that it compares.

    `verdicts` are the whole replies that it may be expecting: those, and any word that it holds as a string.
    """

    words: frozenset[str]
    literals: tuple[str, ...]
    verdicts: frozenset[str]


@lru_cache(maxsize=64)
def vocabulary(loop: str) -> Vocabulary:
    syntax = js.syntax(loop)
    sought = [js.field(case, "value") for case in syntax.all("switch_case")]
    for node in syntax.all("binary_expression"):
        if js.text_of(js.field(node, "operator")) in ("===", "!==", "==", "!="):
            sought += js.parts(node)
    for call in syntax.all("call_expression"):
        if (method := js.member(js.field(call, "function"))) and method[1] in _SEARCHES:
            sought += js.arguments(call) + (js.parts(method[0]) if method[0].type == "array" else [])
    literals = sorted(set(filter(None, map(js.string_value, sought))))
    patterns = [re.sub(r"\\.|\[.*?\]", " ", js.text_of(node)) for node in syntax.all("regex_pattern")]
    words = frozenset(_WORD.findall(" ".join(literals + patterns).lower()))
    named = (text for text in summarise(loop).strings if re.fullmatch(r"[\w-]+", text))
    return Vocabulary(words, tuple(literals), words | {text.lower() for text in (*literals, *named)})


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
