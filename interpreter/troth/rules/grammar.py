"""What rules are made of: names and JavaScript, with or without Markdown's marks around them."""

import re
from collections.abc import Collection, Iterator

from ..ir.clauses import Rule
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import TrothError, error, not_found
from ..ir.source import Code, Span
from ..ir.wording import excerpt, suggest
from ..loops.expressions import comma_separated, opens_like_code, quoted_parts
from ..sandbox.syntax import syntax_fault

_SPAN = r"(?P<ticks>`++)(?P<code>(?:[^`]++|(?!(?P=ticks)(?!`))`++)++)(?P=ticks)(?!`)"
_CODE_SPAN = re.compile(_SPAN)
_LISTED_SPAN = re.compile(rf"(?P<before>^|,?\sand\s+|,\s*+)\*{{0,3}}{_SPAN}\**(?=\s*(?:,|and\s|$))")
_FENCE = re.compile(r"(`{3,}|~{3,})[\w ]*\n(.*)\n\s*\1[`~]*", re.DOTALL)
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,3})(?![*_])(.+)(?<![*_])\1", re.DOTALL)
_BETWEEN_NAMES = re.compile(r", ?(?:and )?| and ", re.IGNORECASE)
_NAME = re.compile(r"[\w-]+")
_TYPESET = re.compile("[\u2018\u2019\u201c\u201d\u2260\u2264\u2265]|&[lg]t;|&amp;")
_REMARKS = "English goes in the clause's text, or in a `note:` of its own"


def bare(text: str) -> str:
    """Without a closing stop, and the emphasis, backticks or fence around the whole of it."""
    text = text.strip().removesuffix("\\").removesuffix(".").rstrip(" ;,")
    if (inside := _EMPHASIS.fullmatch(text)) and inside[1] not in inside[2]:
        return bare(inside[2])
    if fence := _FENCE.fullmatch(text):
        return fence[2].strip().removesuffix(";")
    if (span := _CODE_SPAN.fullmatch(text)) and not _is_template(span["code"]):
        return span["code"].strip().removesuffix(";")
    return text


def _is_template(inside: str) -> bool:
    """Backticks are JavaScript's own, if what is inside makes sense only so."""
    return "${" in inside and inside.count("`") == 0 and syntax_fault(inside, expression=True) is not None


def _part(whole: Code, text: str) -> Code:
    return Code(text, whole.span.narrow(text.partition("\n")[0]))


def unreadable(kind: type[Rule], written: Code, problem: str) -> TrothError:
    help = f"write `{kind.keyword}: {kind.form}`; {_REMARKS}"
    return error(Kind.STRUCTURE, f"cannot read this `{kind.keyword}` rule: {problem}", written.span, help)


def sides(kind: type[Rule], written: Code, word: str, *, last: bool = False) -> tuple[Code, Code]:
    """What stands before and after a word such as `from`."""
    text = bare(written.text)
    found = list(re.finditer(rf"(?<!\S)[*_]*{word}[*_]*(?!\S)", text, re.IGNORECASE))
    if not found:
        raise unreadable(kind, written, f"it has no `{word}`")
    middle = found[-1 if last else 0]
    before, after = text[: middle.start()].strip(), text[middle.end() :].strip()
    if not (before and after):
        raise unreadable(kind, written, f"nothing stands {'after' if before else 'before'} `{word}`")
    first = _part(written, before)
    return first, Code(after, first.span.beyond().narrow(after.partition("\n")[0]))


def names(kind: type[Rule], written: Code, shape: re.Pattern[str] = _NAME) -> list[re.Match[str]]:
    """A list, with commas or `and`."""
    found = []
    for part in _BETWEEN_NAMES.split(" ".join(bare(written.text).split())):
        name = re.sub(r"""[`*\\]|^["'\u2018\u201c]|["'\u2019\u201d]$""", "", bare(part))
        if not (match := shape.fullmatch(name)):
            problem = f"`{excerpt(name, 60)}` is not a name" if name else "a name is missing"
            raise unreadable(kind, _part(written, part), problem)
        found.append(match)
    return found


def choice(kind: type[Rule], written: Code, shape: re.Pattern[str]) -> re.Match[str]:
    """What follows `otherwise:`."""
    if not (found := shape.fullmatch(re.sub(r"[`*]", "", bare(written.text)))):
        help = f"with `{kind.keyword}`, write " + " or ".join(f"`otherwise: {one}`" for one in kind.choices)
        raise error(Kind.STRUCTURE, f"cannot read `otherwise: {excerpt(written.text, 60)}`", written.span, help)
    return found


def value(written: Code) -> Code:
    """One expression, of any type."""
    code = _javascript(written, bare(written.text))
    if len(comma_separated(code.text)) > 1:
        help = "write one expression, and a number without separators, as 1200"
        raise error(Kind.JAVASCRIPT, "only what follows the last comma would count", code.span, help)
    return code


def test(written: Code) -> Code:
    """One expression, which must be able to give `true`."""
    code = _javascript(written, bare(written.text))
    if len(comma_separated(code.text)) > 1:
        message = "only the last of these expressions would count"
        raise error(Kind.JAVASCRIPT, message, code.span, "join them with `&&`, or give each a rule of its own")
    if any(piece.text == code.text for _, piece in quoted_parts(code.text)):
        raise error(Kind.JAVASCRIPT, "this is a string, and so is never true", code.span, "remove the quotes")
    return code


def values(written: Code) -> Code:
    """Expressions with commas between them. Each may have backticks of its own."""
    text = bare(written.text)
    if "`" in (text.strip("*")[:1], text.strip("*")[-1:]):
        text = _LISTED_SPAN.sub(_unticked_item, text)
    code = _javascript(written, text)
    for inside, piece in quoted_parts(code.text):
        if opens_like_code(inside) and piece.text in comma_separated(code.text):
            message = f"in quotes, this is the text {piece.text}, and not its value"
            raise error(Kind.JAVASCRIPT, message, piece.span(code), "remove the quotes")
    return code


def _unticked_item(item: re.Match[str]) -> str:
    return item[0] if _is_template(item["code"]) else f"{item['before'] and ', '}{item['code'].strip()}"


def _javascript(written: Code, text: str) -> Code:
    code = _part(written, text)
    if not text:
        raise error(Kind.STRUCTURE, "the expression is missing", written.span, "write it after the colon")
    if (span := _CODE_SPAN.match(text)) and not _is_template(span["code"]):
        rest = text[span.end() :].strip()
        help = f"put one pair of backticks around the whole expression, or two if it holds one; {_REMARKS}"
        message = f"this stands outside the expression's backticks: {excerpt(rest, 60)}"
        raise error(Kind.STRUCTURE, message, _part(written, rest).span, help)
    if fault := syntax_fault(text, expression=True):
        help = f"write one JavaScript expression, with no statement; {_REMARKS}"
        if typeset := _TYPESET.search(text):
            help = f"an editor or a web page has put `{typeset[0]}` here: type the plain characters again"
        message = f"syntax error in the expression: {fault.message}"
        raise error(Kind.JAVASCRIPT, message, code.at(fault.row, fault.byte), help)
    for inside, piece in quoted_parts(text):
        if piece.text.startswith("`") and opens_like_code(inside):
            message = f"within an expression, backticks make {piece.text} a string"
            raise error(Kind.JAVASCRIPT, message, piece.span(code), "put them around the whole expression")
    return code


def unknown_name(name: str, known: Collection[str], what: str, span: Span) -> Iterator[Diagnostic]:
    if name not in known:
        help = suggest(name, sorted(known))
        yield not_found(Kind.CLAUSE_NAME, name, f"there is no {what} `{name}`", span.narrow(name), help)
