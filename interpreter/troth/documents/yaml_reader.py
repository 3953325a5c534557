"""YAML and JSON to located values. Scalars follow YAML 1.2, so `no` and dates stay strings."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import yaml

from ..ir.diagnostics import Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DATA_BYTES, NESTING, YAML_VALUES
from ..ir.source import KEY, Located, Source, Span, written_at
from ..ir.values import Json, Path, TooManyValues, audit, parse_json
from .files import not_json

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, Json] = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
# A leading zero marks an identifier such as 007, not a number.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d{0,99})(\.\d*)?|(\.\d+))([eE][-+]?\d+)?", re.ASCII)
_STATE_NAMES = ("compositeState", "controlState")
_STATE_ANCHOR = re.compile(r"(?:^\s*|-\s+|:\s+)(&(?:composite|control)State)")
_MORE_BREAKS = re.compile("[\x85\u2028\u2029]")
# Web pages and word processors put one where a space belongs, and YAML takes it for a letter.
_NO_BREAK = "\xa0\u2007\u202f"
_HARD_SPACE = re.compile(rf"""^[ -]*+(?:[\w"'.-]++ *+: *+)?[{_NO_BREAK}]|^ *+(?:-|[\w"'.-]++:)\u3000""")
_HELP = {
    "mapping values are not allowed": "check this line's indentation; quote a text that holds `: `",
    "cannot start any token": "indent with spaces, not tabs; quote a text that starts with ` @ or %",
    "found a tab character": "indent with spaces, not tabs",
    "did not find expected key": "line it up with the keys around it; quote a text that starts with a quote",
    "did not find expected '-'": "indent a key to line up with the others of its item; start a new item with `- `",
    "could not find expected ':'": "check the indentation, and that each key ends with `:`",
    "unknown escape": "use single quotes around a text that holds backslashes",
}


def read_yaml(source: Source, text: str | None = None, first_line: int = 1, faults: Faults | None = None) -> Located:
    """Read a whole source, or the `text` that starts at one of its lines.

    Mistakes that leave the rest readable go to `faults`, if that is given.
    """
    reader = _Reader(source, source.text if text is None else text, first_line)
    with reader.faults.collected():
        located = Located(reader.read(), reader.marks.get)
        if faults is not None:
            faults += reader.faults
        if faults is not None or not reader.faults:
            return located
    if reader.text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):  # Not all JSON is YAML: a pair of surrogates is not, for one.
            return written_at(parse_json(reader.text), source.find(first_line))
    raise TrothError(*reader.faults)


def read_data(source: Source) -> Located:
    """Like `read_yaml`, but quick on large JSON: its places are worked out only if one is asked for."""
    is_json = source.path.lower().endswith(".json")
    try:
        value = parse_json(source.text)
    except TooManyValues as fault:
        raise error(Kind.TOO_LARGE, f"cannot read {source.path}: {fault}", None, "split it") from None
    except json.JSONDecodeError as fault:
        try:
            return read_yaml(source)
        except TrothError as as_yaml:
            raise not_json(source, fault) if is_json and as_yaml.cause.kind is Kind.SYNTAX else as_yaml from None
    except ValueError as fault:
        found = read_yaml(source)  # Which has a place for most of these, but takes NaN for a word.
        if is_json or source.text.lstrip().startswith('{"'):
            raise not_json(source, fault) from None
        return found

    @cache
    def located() -> Located:
        with suppress(TrothError):
            return read_yaml(source)
        return written_at(None, Span(source))

    return Located(value, lambda path: located().marks(path))


def plain_scalar(text: str) -> Json:
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        return float(text) if any(number.groups()) else int(text)
    return text


def _too_deep(span: Span) -> TrothError:
    return error(Kind.TOO_LARGE, f"values nest more than {NESTING} deep", span, "flatten them")


def _hard_space(span: Span, space: str) -> TrothError:
    name = "a no-break" if space in _NO_BREAK else "a wide"
    message = f"this is {name} space (U+{ord(space):04X}), which YAML takes for a letter"
    return error(Kind.SYNTAX, message, span, "type a plain space in its place")


class _Reader:
    def __init__(self, source: Source, text: str, first_line: int) -> None:
        self.source = source
        self.text = text
        self.rows = text.split("\n")
        self.first_line = first_line
        # The row and column where each of YAML's lines starts, if it sees more line breaks than an editor does.
        self.starts = [
            (row, found.end())
            for row, line in enumerate(self.rows if _MORE_BREAKS.search(text) else ())
            for found in re.finditer(f"^|{_MORE_BREAKS.pattern}", line)
        ]
        self.marks: dict[Path, Span] = {(): source.find(first_line)}
        self.events: Iterator[yaml.Event] = yaml.parse(text, _LOADER)
        self.anchors: dict[str, tuple[Json, int, int]] = {}
        self.values = self.characters = 0
        self.faults = Faults()

    def read(self) -> Json:
        documents: list[Json] = []
        try:
            for event in self.events:
                if isinstance(event, yaml.NodeEvent):
                    if documents and not (isinstance(event, yaml.ScalarEvent) and not event.value):
                        raise self.fault(event, "a second YAML document starts here", "keep one to a file")
                    documents.append(None if documents else self.value(event, ()))
            return audit(documents[0]) if documents else None
        except yaml.MarkedYAMLError as fault:
            raise self.syntax_error(fault) from None
        except yaml.reader.ReaderError as fault:
            row = self.text.encode(errors="replace").count(b"\n", 0, fault.position)
            span = self.source.find(self.first_line + row)
            raise error(Kind.SYNTAX, f"invalid YAML: {fault.reason}", span, "remove the character") from None
        except ValueError as fault:
            raise error(Kind.SYNTAX, str(fault), self.marks[()], "correct the value") from None

    def value(self, event: yaml.Event, path: Path) -> Json:
        self.marks.setdefault(path, self.span(event))
        anchor = getattr(event, "anchor", None)
        if anchor in _STATE_NAMES:
            raise self.anchor_error(self.span(event).line)
        before = self.values, self.characters
        if isinstance(event, yaml.AliasEvent):
            if anchor not in self.anchors:
                raise self.fault(event, f"no anchor named `{anchor}`", "quote a text that starts with `*`")
            value, values, characters = self.anchors[anchor]
            self.count(event, values, characters)
            return value
        self.count(event, 1, len(getattr(event, "value", "")))
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            self.faults += self.fault(event, "YAML reads a leading `!` as a tag", "put the text in quotes").diagnostics
            if isinstance(event, yaml.ScalarEvent):
                return f"{event.tag} {event.value}"
        if len(path) > NESTING:
            raise _too_deep(self.span(event))
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*path, index)) for index, item in enumerate(self.until_end())]
        else:
            value = self.mapping(path)
        if anchor:
            self.anchors[anchor] = value, self.values - before[0], self.characters - before[1]
        return value

    def until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def scalar(self, event: yaml.ScalarEvent, path: Path) -> Json:
        self.refuse_hard_space(event)
        if event.style in ("|", ">"):
            self.marks[path] = self.source.find(self.span(event).line + 1, event.value)
        elif event.value:
            self.marks[path] = self.span(event).narrow(event.value.split("\n")[0])
        try:
            return event.value if event.style or event.tag else audit(plain_scalar(event.value))
        except ValueError as fault:
            raise self.fault(event, str(fault), "put it in quotes") from None

    def mapping(self, path: Path) -> dict[str, Json]:
        own: dict[str, Json] = {}
        for event in self.until_end():
            if not isinstance(event, yaml.ScalarEvent):
                raise self.fault(event, "a key must be plain text", "quote a text that starts with `{` or `[`")
            if event.anchor in _STATE_NAMES:
                raise self.anchor_error(self.span(event).line)
            self.refuse_hard_space(event, is_key=True)
            key = event.value
            if key in own:
                first = self.marks[(*path, key, KEY)].line
                twice = self.fault(event, f"the key `{key}` appears twice", f"keep this or the one on line {first}")
                self.faults += twice.diagnostics
            self.marks[(*path, key, KEY)] = self.marks[(*path, key)] = self.span(event)
            earlier, own[key] = own.get(key), self.value(next(self.events), (*path, key))
            if isinstance(earlier, dict) and isinstance(own[key], dict):  # So that no name seems to be missing.
                own[key] = earlier | own[key]
        return own.pop("<<") | own if isinstance(own.get("<<"), dict) else own

    def refuse_hard_space(self, event: yaml.ScalarEvent, *, is_key: bool = False) -> None:
        """Plain text with one may be what was meant as a key, an item, a number or a truth value."""
        if event.style or (text := event.value).isascii():
            return
        span, bare = self.span(event), text.strip(_NO_BREAK)
        if fault := self.hard_space(span.line):
            raise fault
        odd = re.search(f"^[{_NO_BREAK}]|[{_NO_BREAK}]$|(?<=:)[{_NO_BREAK}]", text)
        if odd and (is_key or not isinstance(plain_scalar(bare), str)):
            raise _hard_space(Span(self.source, span.line, span.column + odd.start()), odd[0])

    def hard_space(self, line: int) -> TrothError | None:
        found = _HARD_SPACE.match(self.source.line(line))
        return _hard_space(Span(self.source, line, found.end()), found[0][-1]) if found else None

    def count(self, event: yaml.Event, values: int, characters: int) -> None:
        self.values += values
        self.characters += characters
        if self.values > YAML_VALUES or self.characters > DATA_BYTES:
            message = f"with its aliases expanded, this YAML is past the limit of {YAML_VALUES:,} values or 32 MB"
            raise error(Kind.TOO_LARGE, message, self.span(event), "use fewer aliases, or write it as JSON")

    def span(self, event: yaml.Event) -> Span:
        start, end = event.start_mark, event.end_mark
        assert start is not None and end is not None
        return self.place(start.line, start.column, end.column - start.column if end.line == start.line else 1)

    def place(self, row: int, column: int, length: int) -> Span:
        row, start = self.starts[min(row, len(self.starts) - 1)] if self.starts else (min(row, len(self.rows) - 1), 0)
        line = self.first_line + row
        # An indented fence loses its indentation before it gets here.
        indent = max(len(self.source.line(line)) - len(self.rows[row]), 0)
        return Span(self.source, line, indent + start + column + 1, max(length, 1))

    def fault(self, event: yaml.Event, message: str, help: str) -> TrothError:
        return error(Kind.SYNTAX, message, self.span(event), help)

    def anchor_error(self, line: int) -> TrothError:
        help = 'put the text in quotes: "&compositeState.result holds ..."'
        return error(Kind.SYNTAX, "YAML reads a leading `&` as an anchor", self.source.find(line, "&co"), help)

    def syntax_error(self, fault: yaml.MarkedYAMLError) -> TrothError:
        problem = fault.problem or "it does not parse"
        unclosed = "expected ':'" in problem or "end of stream" in problem or "flow" in (fault.context or "")
        mark = (fault.context_mark if unclosed else None) or fault.problem_mark
        span = self.place(mark.line, mark.column, 1) if mark else self.marks[()]
        if "nesting depth" in problem:
            return _too_deep(span)
        for line in range(span.line, self.first_line - 1, -1)[:3]:
            if hard_space := self.hard_space(line):
                return hard_space
        if _STATE_ANCHOR.search(self.source.line(span.line)):
            return self.anchor_error(span.line)
        usual = "check the indentation, quotes and brackets here"
        help = next((advice for sign, advice in _HELP.items() if sign in problem), usual)
        return error(Kind.SYNTAX, f"invalid YAML: {problem}", span, help)
