"""Markdown's block structure: front matter, then sections of paragraphs, lists and code."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Literal

from markdown_it import MarkdownIt
from msgspec import Struct

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.limits import NESTING
from ..ir.source import Source

# Only headings and code are taken from it. HTML is left as text, or a tag would hide the lines after it.
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "reference", "html_block"])
_OPENING = re.compile(
    r"\A(?:[ \t]*\n|# .*\n|<!--.*-->\n)*---[ \t]*\n(?=\s*(?:#.*\n\s*)*(?:[\w\"'-]+:|\"\w+\" :|\{|---))"
)
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
# Code comes first, so that what looks like a comment inside it is passed over.
_COMMENT = re.compile(
    r"^[ \t>]*+(?:[-*+] +)?(?P<fence>`{3,}+|~{3,}+)[^`\n]*+$.*?(?P<end>^[ \t>]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
    r"|`[^`\n]*+`"
    r"|(?P<comment>^[ \t]*+<!--.*?(?P<shut>-->|\Z)|(?<=[ \t])<!--(?:(?!-->|<!--).)*+-->[ \t]*+$)",
    re.MULTILINE | re.DOTALL,
)
_HARD_HEADING = re.compile(r"^(#{1,6})\xa0", re.MULTILINE)
_QUOTED = re.compile(r"^(\s*)(?:>(?: |$))+")
_BULLET = re.compile(r"[-*+](?:\s+|$)|\d{1,9}[.)]\s+|[•◦▪‣●○■]\s*|-(?=[`*A-Z])")
_UNDER_HEADER = re.compile(r"[^\n]*+\n(?=[^\n]*\|)[ :|-]*+(?<=[-|:])(?:\n|$)")
_RULED_OFF = re.compile(r"(?:[-*_] *){3,}")


class Block(Struct):
    text: str
    line: int


class Fence(Block):
    """`line` is that of its first line of code. `rows` are those that it fills, its marks included."""

    language: str = ""
    rows: range = range(0)


class Item(Block):
    """A list item, a paragraph or a piece of code, with what is indented under it."""

    items: list["Item"] = []
    form: Literal["bullet", "text", "code"] = "bullet"
    indent: int = 0

    @property
    def flat(self) -> str:
        return " ".join(self.text.split())

    @property
    def whole(self) -> str:
        """The text with that of its sub-items, on one line."""
        parts = "; ".join(item.whole for item in self.items if item.form != "code")
        return f"{self.flat}{' ' if self.flat.endswith(':') else ': '}{parts}" if parts else self.flat

    @property
    def is_table(self) -> bool:
        return self.form != "code" and bool(_UNDER_HEADER.match(self.text))

    def below(self) -> Iterator["Item"]:
        for item in self.items:
            yield item
            yield from item.below()


class Section(Block):
    """`text` is the heading. `body` is the lines under it as written, and `lines` is the same without comments."""

    level: int = 0
    fences: list[Fence] = []
    body: list[str] = []
    lines: list[Block] = []

    @property
    def name(self) -> str:
        """Without the marks, the numbering or the picture around it."""
        return " ".join(re.sub(r"^[\W\d_]+|[\W_]+$", "", self.text[:200]).split()).lower()

    @property
    def prose(self) -> str:
        return "\n".join(self.body).strip()

    def outline(self, opens: Callable[[str], object] = lambda line: False) -> list[Item]:
        return outline(self.lines, self.fences, opens)


def split_front_matter(source: Source) -> tuple[Block | None, str]:
    """The front matter, and the text with it blanked so that line numbers hold."""
    if not (opening := _OPENING.match(source.text)):
        return None, source.text
    line = opening[0].count("\n")
    if not (closing := _CLOSING.search(source.text, opening.end())):
        raise error(Kind.SYNTAX, "the front matter never ends", source.find(line), "close it with a `---` line")
    blanked = "\n" * source.text.count("\n", 0, closing.end())
    return Block(source.text[opening.end() : closing.start()], line + 1), blanked + source.text[closing.end() :]


def sections(source: Source, text: str) -> list[Section]:
    """The first section has no heading: it is whatever comes before one."""
    written, shown = text.split("\n"), _COMMENT.sub(partial(_blanked, source), text)
    found, tokens = [Section("", 0)], _PARSER.parse(_HARD_HEADING.sub(r"\1 ", shown))
    underlines = set[int]()
    for index, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and token.level == 0:
            found.append(Section(tokens[index + 1].content, start + 1, int(token.tag[1])))
            underlines.update(range(start + 1, end))
        elif token.type == "fence":
            language = token.info.strip().partition(" ")[0].lower()
            found[-1].fences.append(Fence(token.content, start + 2, language, range(start + 1, end + 1)))
        elif token.type == "code_block":
            found[-1].fences.append(Fence(token.content, start + 1))
    lines = [Block("" if at in underlines else line, at + 1) for at, line in enumerate(shown.split("\n"))]
    for section, end in zip(found, [*(later.line - 1 for later in found[1:]), len(lines)], strict=True):
        section.body, section.lines = written[section.line : end], lines[section.line : end]
    return found


def _blanked(source: Source, found: re.Match[str]) -> str:
    """Whatever is never closed would hide all the sections after it."""
    if "" in (found["end"], found["shut"]) and re.search(r"\n#+ ", found[0]):
        what, mark = ("code fence", found["fence"]) if found["fence"] else ("comment", "-->")
        span = source.find(found.string.count("\n", 0, found.start()) + 1)
        raise error(Kind.SYNTAX, f"this {what} is never closed", span, f"end it with {mark}")
    return "\n" * found[0].count("\n") if found["comment"] else found[0]


def outline(lines: Sequence[Block], fences: Sequence[Fence], opens: Callable[[str], object]) -> list[Item]:
    """Lists as they look, which Markdown would often read otherwise.

    A line that `opens` something is an item even without a bullet, and one space is enough to indent it.
    """
    root = Item("", 0, indent=-2)
    stack, is_adjacent = [root], False
    fenced = {row: fence for fence in fences for row in fence.rows}
    for line in lines:
        row = _QUOTED.sub(r"\1", line.text.replace("\xa0", " ").expandtabs(4))
        text, last = row.strip(), stack[-1]
        indent, bullet = len(row) - len(row.lstrip()), _BULLET.match(text)
        content = text[bullet.end() :] if bullet else text
        if fence := fenced.get(line.line):
            if line.line == fence.rows[0]:
                awaited = last.form != "code" and last.text.endswith(":") and opens(last.text)
                item = Item(fence.text, fence.line, form="code", indent=indent)
                _place(stack, item, last.indent if awaited else indent - 1)
            is_adjacent = False
            continue
        if not text or _RULED_OFF.fullmatch(text):
            is_adjacent = False
            continue
        is_opening = opens(content) and not (is_adjacent and "|" in text and last.is_table)
        goes_on = is_adjacent and indent > last.indent and _is_unfinished(last.text) and opens(last.text)
        if (goes_on and not (bullet and is_opening)) or (is_adjacent and not (bullet or is_opening)):
            last.text += f"\n{text}"
        elif bullet or is_opening:
            # Straight after an item, a line with no bullet belongs to that item, however it is indented.
            under = indent - (1 if is_opening else 2)
            under = max(under, stack[1].indent) if is_adjacent and not bullet else under
            _place(stack, Item(content, line.line, form="bullet" if bullet else "text", indent=indent), under)
        elif (parent := _parent(stack, indent - 2)) is root:
            _place(stack, Item(text, line.line, form="text", indent=indent), root.indent)
        else:
            parent.text += f"\n\n{text}"
        is_adjacent = True
    return root.items


def _is_unfinished(code: str) -> bool:
    """Then a line that opens with `-` or `+` is more of it."""
    return code.count("`") % 2 == 1 or code.count("(") > code.count(")")


def _parent(stack: list[Item], most_indent: int) -> Item:
    while len(stack) > 1 and (stack[-1].indent > most_indent or stack[-1].form == "code"):
        stack.pop()
    return stack[-1]


def _place(stack: list[Item], item: Item, most_indent: int) -> None:
    """A list is no part of the paragraph above it."""
    if item.form == "bullet" and len(stack) > 1 and stack[1].form == "text":
        del stack[1:]
    if len(stack) > NESTING:
        stack.pop()
    _parent(stack, most_indent).items.append(item)
    stack.append(item)
