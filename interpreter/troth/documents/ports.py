"""What a slot requires, ensures or takes as parameters: `name (type, optional, description)`, or any phrase."""

import re
from collections.abc import Iterator

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.slots import BASE_TYPES, Port, alternatives, unknown_part
from ..ir.source import Located, Span, written_at
from ..ir.values import as_text
from .phrases import one_slip, split_commas, unticked
from .schemas import refuse_constraint

_NAMED = re.compile(
    r"""[`*"']*(?P<name>[A-Za-z_][A-Za-z0-9_]*)(?P<optional>\?)?[`*"']*\s*"""
    r"(?:\((?P<inside>(?:[^()]|\([^()]*\))*+)\)|\[(?P<squared>[^\[\]]+)\])?"
    r"(?:\.|\s*:\**\s*(?P<after>.*)|\s*(?:--?|[\u2013\u2014])\s+(?P<dashed>.*))?",
    re.DOTALL,
)
_SPELLINGS = {"bool": "boolean", "int": "integer", "float": "number", "str": "string"}
_NUMBER = r"-?\d+(?:\.\d+)?"
# Words that plainly mean a type, after any `a` or `an`. What follows them, if anything may, describes the key.
_IN_WORDS = {
    "boolean": r"(?:true|false|t|f)\s*(?:or|/|\|)\s*(?:true|false|t|f)\b|bool(?:ean)?\b|true (?:if|when|only)\b",
    "integer": r"(?:int(?:eger)?|whole number)\b",
    "number": r"(?:float|decimal|numeric)\b(?! (?:string|text))"
    r"|number(?=$|\W*[\d(:-]| (?:from|between|in|of(?! the))\b)"
    rf"|(?:from |between )?{_NUMBER}\s*(?:to|and|-|\u2013|\.\.)\s*{_NUMBER}$",
    "array": r"(?:list|array)(?=$|\s*[\[<(:-]| of\b)",
    "string": r"(?:(?:free |plain )?text|str(?:ing)?)(?=$|\s*[(:-])",
    "object": r"(?:dict|(?:json )?object)(?=$|\s*[\[<(:-]| with\b)",
}
_ITEMS = re.compile(r"(?:list|array)(?: of |[\[<])(\w+?)s?[\]>]?")
_BOOLEAN_OR_WORDS = re.compile(
    r"(?:yes|no|y|n)\s*(?:or|/|\|)\s*(?:yes|no|y|n)|(?:true|false)\W+(?:or )?(?:true|false)\s*(?:or|/|\|)(?! *null).*"
    r"|(?:else|otherwise) (?!false|null).*"
)
_TRUE_AND_FALSE = re.compile(r"\b(true|false),\s*(?=(?:true|false)\b(?! (?!or )\w))", re.IGNORECASE)


def phrases_in(part: Located) -> Iterator[str]:
    for item in part:
        if isinstance(item.value, dict):
            yield from (f"{key}: {as_text(value)}" for key, value in item.value.items())
        else:
            yield item.value


def ports_in(part: Located) -> tuple[Port, ...]:
    if isinstance(part.value, str):
        part = part.holding(split_commas(part.value))
    return tuple(Port(text=text, span=item.span.narrow(text)) for item in part for text in phrases_in(item))


def reply_ports(ports: tuple[Port, ...]) -> tuple[Port, ...]:
    """Two or more names are an object's keys. One is the reply itself: text, unless it has a type's own name."""
    if len(ports) == 1 and (listing := re.fullmatch(r"\[(.*)\]|\{(.*)\}", ports[0].text)):
        inner = ports_in(written_at(listing[1] or listing[2] or "", ports[0].span))
        ports = inner if len(inner) > 1 and all(_NAMED.fullmatch(port.text) for port in inner) else ports
    if len(ports) == 1:
        port = _named(ports[0], in_words=False)
        return (port,) if port.type else ports
    return keys(ports) if all(_NAMED.fullmatch(port.text) for port in ports) else ports


def keys(ports: tuple[Port, ...]) -> tuple[Port, ...]:
    """A phrase stays as it is."""
    found: dict[str, Port] = {}
    for port in (_named(port, in_words=True) for port in ports):
        if found.setdefault(port.text, port) is not port:
            raise error(Kind.STRUCTURE, f"`{port.text}` is listed twice", port.span, "keep one")
    return tuple(found.values())


def _named(port: Port, *, in_words: bool) -> Port:
    if not (written := _NAMED.fullmatch(port.text)):
        return port
    details = split_commas(_TRUE_AND_FALSE.sub(r"\1 or ", written["inside"] or written["squared"] or ""))
    after = written["after"] or written["dashed"]
    optional = bool(written["optional"]) or "optional" in map(str.lower, details)
    for detail in details:
        _refuse_slip(detail, port.span)
    words = [one for one in details if one.lower() not in ("optional", "required")] + ([after] if after else [])
    exact = {one: type_ for one in (words if in_words else details[:1]) if (type_ := _exact_type(one))}
    if len(set(exact.values())) > 1:
        message = f"`{written['name']}` is given {len(exact)} types"
        raise error(Kind.STRUCTURE, message, port.span, f"keep one, or write `{' | '.join(exact.values())}`")
    meant = [_type_in_words(one, port.span, words[0]) for one in words if in_words and not exact]
    return Port(
        text=written["name"],
        type=next(iter(exact.values()), None) or next(filter(None, meant), None),
        optional=optional,
        description=", ".join(one for one in words if one not in exact),
        span=port.span,
    )


def _exact_type(text: str) -> str | None:
    written = unticked(text).lower().removesuffix(".").replace(" or ", "|")
    options = [re.sub(r"^\w+", lambda word: _SPELLINGS.get(word[0], word[0]), one) for one in alternatives(written)]
    without_null = " | ".join(one for one in options if one != "null")
    return " | ".join(options) if unknown_part(without_null) is None else None


def _type_in_words(text: str, span: Span, first: str) -> str | None:
    words = re.sub(r"^(?:an?|either) ", "", re.sub(r"[`*\"']", "", text).lower().removesuffix("."))
    if _BOOLEAN_OR_WORDS.fullmatch(words) and (text is first or first.lower().startswith("true ")):
        help = f"write `boolean` for true or false, or `string, {text}` for the words"
        raise error(Kind.STRUCTURE, f"`{text}` may mean a boolean or a word", span.narrow(text), help)
    if (items := _ITEMS.fullmatch(words)) and (item := _exact_type(items[1])):
        return f"{item}[]"
    found = next((type_ for type_, pattern in _IN_WORDS.items() if re.match(pattern, words)), None)
    return f"{found} | null" if found and re.search(r"\bnull\b", words) else found


def _refuse_slip(detail: str, span: Span) -> None:
    """As a description, it would enforce nothing."""
    refuse_constraint(detail, span)
    word = re.sub(r"(?:\[\])?(?: *(?:or|\|) *null)?$", "", unticked(detail).lower())
    # Too many words are one letter from the short names.
    for known in (name for name in (*BASE_TYPES, "optional") if len(name) > 4):
        if one_slip(word, known) and word not in ("strong", "spring"):
            meant = f"{known}[]" if word == f"{known}s" else known
            raise error(Kind.STRUCTURE, f"unknown type `{detail}`", span.narrow(detail), f"did you mean `{meant}`?")
