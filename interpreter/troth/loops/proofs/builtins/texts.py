"""Strings, patterns and numbers."""

from collections.abc import Hashable

from ..core import Unknown
from ..heap import CALLABLE, Object, Part, Sort
from ..prototypes import words
from ..values import (
    ABSENT,
    BOOLEAN,
    COMPUTED,
    IS_INHERITED,
    NOTHING,
    NULL,
    NUMBER,
    STRING,
    UNDEFINED,
    Labels,
    Listing,
    Value,
    join,
    join_all,
    marked,
)
from .invocation import Cell, Invocation, Row, Table, pure, rows

_PIECE = join(STRING, UNDEFINED)


def _matching(call: Invocation, pattern: Value, text: Labels, *, moves: str = "") -> Labels:
    """The labels on a match. A pattern with one of the flags in `moves` is left at a place that depends on it."""
    machine = call.machine
    regexes = dict(machine.memory.objects(pattern, Sort.REGEX))
    labels = text | machine.memory.gather(pattern)
    machine.properties.text(call.at, pattern._replace(objects=pattern.objects.difference(regexes)))
    for address, regex in regexes.items():
        flags = str(regex.detail)
        if "g" in flags or "y" in flags:
            machine.memory.write(address, {Part.SHAPE: marked(labels if set(moves) & set(flags) else pattern.labels)})
    return labels


def _compiled(call: Invocation, *, moves: str = "") -> Labels:
    """Text in a pattern's place is compiled, which may fail."""
    if (
        call[0].kinds
        or call[0].constants
        or any(one.sort is not Sort.REGEX for _, one in call.machine.memory.objects(call[0]))
    ):
        call.may_throw(call.machine.memory.gather(call[0]))
    return _matching(call, call[0], call.this.labels, moves=moves)


def _groups(call: Invocation, *, many: bool) -> Value:
    return call.machine.memory.allocate(call.at, Object(Sort.PLAIN, {Part.OTHER: _PIECE}), "groups", many=many)


def _found(call: Invocation, *, many: bool = False) -> Value:
    details = {"index": NUMBER, "input": STRING, "groups": join(_groups(call, many=many), UNDEFINED)}
    named: dict[Hashable, Value] = {name: join(value, ABSENT) for name, value in details.items()}
    return call.machine.memory.allocate(call.at, Object(Sort.LIST, {Part.ITEMS: _PIECE, **named}), "match", many=many)


def _match(call: Invocation) -> Value:
    labels = _compiled(call, moves="y")
    return join(_found(call), NULL).labelled(labels)


def _require_global(call: Invocation) -> None:
    if any(
        regex.detail == _ANY_FLAGS or "g" not in str(regex.detail)
        for _, regex in call.machine.memory.objects(call[0], Sort.REGEX)
    ):
        call.may_throw(call.machine.memory.gather(call[0]))


def _match_all(call: Invocation) -> Value:
    _require_global(call)
    labels = _compiled(call)
    matches = call.new_list(Listing((), _found(call, many=True), labels))
    return call.new(Sort.ITERATOR, {Part.ITEMS: matches}, "values")


def _split(call: Invocation) -> Value:
    labels = _matching(call, call[0], call.this.labels) | call.text(1)
    return call.new_list(Listing((), _PIECE if call[0].objects else STRING, labels))


def _replace(call: Invocation) -> Value:
    machine, replacement = call.machine, call[1]
    if replacement.kinds & IS_INHERITED:
        raise Unknown(call.at, "a replacement that a computed key may have found on a prototype")
    labels = _matching(call, call[0], call.this.labels, moves="y") | replacement.labels
    functions = frozenset(address for address, _ in machine.memory.objects(replacement, *CALLABLE))
    labels |= machine.properties.text(call.at, replacement._replace(objects=replacement.objects - functions))
    if not functions:
        return STRING.labelled(labels)
    pieces = Cell(call)

    def turn(match: Value, _: Value) -> Value:
        others = join_all([_PIECE, NUMBER, _groups(call, many=False)]).labelled(labels)
        piece = machine.apply(call.at, Value(objects=functions, labels=replacement.labels), Listing((match,), others))
        pieces.set(NOTHING, machine.properties.text(call.at, piece))
        return NOTHING

    machine.control.for_each(call.at, lambda: Listing((), STRING, labels), turn, pieces.address)
    return STRING.labelled(labels | pieces.get().shape)


def _replace_all(call: Invocation) -> Value:
    _require_global(call)
    return _replace(call)


def _tried(found: Row) -> Row:
    def row(call: Invocation) -> Value:
        labels = _matching(call, call.this, call.text(), moves="gy")
        return found(call).labelled(labels)

    return row


# Those of a pattern that is made at run time.
_ANY_FLAGS = "gy?"


def _regex(call: Invocation) -> Value:
    labels, flags = call.text(), call[1]
    call.may_throw(labels)
    plain = not call[0].objects and not call.given(1)
    known = "" if plain else flags.only if isinstance(flags.only, str) else _ANY_FLAGS
    if "d" in known or (known == _ANY_FLAGS and flags.may_be_string):
        raise Unknown(call.at, "a pattern whose flags are computed, or include `d`")
    return call.new(Sort.REGEX, {Part.SHAPE: marked(labels)}, known)


def _random(call: Invocation) -> Value:
    machine = call.machine
    machine.memory.write(machine.seed, {Part.SHAPE: NOTHING})
    return NUMBER.labelled(machine.memory.object(machine.seed).shape)


def _of_kind(call: Invocation) -> Value:
    return BOOLEAN.labelled(call.machine.properties.identity(call[0]))


def _converted(result: Value) -> Row:
    """As a callback it is given the index and the list too, and ignores them."""
    return lambda call: result.labelled(call.machine.properties.text(call.at, call[0]))


STRING_METHODS: Table = {
    **rows("trim trimStart trimEnd toLowerCase toUpperCase toString valueOf", pure(STRING)),
    **rows("slice substring substr charAt concat", pure(STRING)),
    **rows("toLocaleLowerCase toLocaleUpperCase repeat padStart padEnd normalize", pure(STRING, throws=True)),
    **rows("includes startsWith endsWith", pure(BOOLEAN)),
    **rows("indexOf lastIndexOf localeCompare", pure(NUMBER)),
    **rows("charCodeAt codePointAt", pure(join(COMPUTED, UNDEFINED))),
    "at": pure(_PIECE),
    "search": lambda call: NUMBER.labelled(_compiled(call)),
    "match": _match,
    "matchAll": _match_all,
    "split": _split,
    "replace": _replace,
    "replaceAll": _replace_all,
}
NUMBER_METHODS: Table = rows("toFixed toPrecision toString toLocaleString", pure(STRING, throws=True))
REGEX_METHODS: Table = {"test": _tried(lambda call: BOOLEAN), "exec": _tried(lambda call: join(_found(call), NULL))}
_MATH = "abs sign min max floor ceil round trunc sqrt cbrt pow exp log log2 log10 hypot sin cos tan tanh imul"
FUNCTIONS: Table = {
    "String": _converted(STRING),
    **rows("Number parseFloat Number.parseFloat", _converted(COMPUTED)),
    **rows("parseInt Number.parseInt", pure(COMPUTED)),
    **rows("isNaN isFinite", _converted(BOOLEAN)),
    **rows("Boolean Number.isNaN Number.isFinite Number.isInteger Number.isSafeInteger", _of_kind),
    **rows("btoa atob encodeURI encodeURIComponent decodeURI decodeURIComponent", pure(STRING, throws=True)),
    **rows("fromCharCode fromCodePoint", pure(STRING, throws=True), "String."),
    **rows(_MATH, pure(COMPUTED), "Math."),
    "Math.random": _random,
    "Date.now": lambda call: NUMBER,
}
CONSTRUCTORS: Table = {"RegExp": _regex}
# Global names that hold a number.
NUMBERS = words("""
    NaN Infinity Math.PI Math.E Math.LN2 Number.EPSILON Number.MAX_SAFE_INTEGER Number.MIN_SAFE_INTEGER
    Number.MAX_VALUE Number.POSITIVE_INFINITY Number.NEGATIVE_INFINITY
""")
