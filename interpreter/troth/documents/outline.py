"""Markdown's block structure: front matter, then sections of paragraphs, lists and code."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.source import Source

# Inline markup is left as written: backticks matter to clauses, and prompts keep their emphasis.
_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
_OPENING = re.compile(
    r"\A(?:[ \t]*\n|# .*\n|<!--.*-->\n)*---[ \t]*\n(?=\s*(?:#.*\n\s*)*(?:[\w\"'-]+:|\"\w+\" :|\{|---))"
)
_HARD_MARKER = re.compile(r"[ \xa0]*+(?:#{1,6}|[-*+]|\d{1,9}[.)])[ \xa0]+")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)


@dataclass
class Block:
    text: str
    line: int


@dataclass
class Fence(Block):
    language: str = ""


@dataclass
class Item(Block):
    items: list["Item"] = field(default_factory=list)
    fences: list[Fence] = field(default_factory=list)

    @property
    def flat(self) -> str:
        return " ".join(self.text.split())

    @property
    def whole(self) -> str:
        """The text with that of its sub-items, on one line."""
        parts = "; ".join(item.whole for item in self.items)
        return f"{self.flat}{' ' if self.flat.endswith(':') else ': '}{parts}" if parts else self.flat


@dataclass
class Section(Item):
    """`text` is the heading. `body` is the lines under it, as written."""

    level: int = 0
    paragraphs: list[Block] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.flat.strip("*_`: ").lower()

    @property
    def prose(self) -> str:
        return "\n".join(self.body).strip()


def split_front_matter(source: Source) -> tuple[Block | None, str]:
    """The front matter, and the text with it blanked so that line numbers hold."""
    if not (opening := _OPENING.match(source.text)):
        return None, source.text
    line = opening[0].count("\n")
    if not (closing := _CLOSING.search(source.text, opening.end())):
        raise error(Kind.SYNTAX, "the front matter never ends", source.find(line), "close it with a `---` line")
    blanked = "\n" * source.text.count("\n", 0, closing.end())
    return Block(source.text[opening.end() : closing.start()], line + 1), blanked + source.text[closing.end() :]


def _tokens(text: str) -> list[Token]:
    """Outside code, a no-break space beside a bullet or a heading's mark is read as the space that it looks like."""
    tokens = _PARSER.parse(text)
    if "\xa0" not in text:
        return tokens
    code = {line for token in tokens if token.type == "fence" and token.map for line in range(*token.map)}
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if number not in code and (marker := _HARD_MARKER.match(line)):
            lines[number] = marker[0].replace("\xa0", " ") + line[marker.end() :]
    return _PARSER.parse("\n".join(lines))


def sections(text: str) -> list[Section]:
    """The first section has no heading: it is whatever comes before one."""
    found = [Section("", 0)]
    open_items: list[Item] = []
    tokens = _tokens(text)
    for index, token in enumerate(tokens):
        line = token.map[0] + 1 if token.map else 0
        parent = open_items[-1] if open_items else found[-1]
        if token.type == "heading_open" and token.level == 0:
            found.append(Section(tokens[index + 1].content, line, level=int(token.tag[1])))
        elif token.type == "list_item_open":
            parent.items.append(Item("", line))
            open_items.append(parent.items[-1])
        elif token.type == "list_item_close":
            open_items.pop()
        elif token.type == "paragraph_open":
            content = tokens[index + 1].content
            if open_items:
                parent.text = f"{parent.text}\n\n{content}".lstrip()
            else:
                found[-1].paragraphs.append(Block(content, line))
        elif token.type in ("fence", "code_block"):
            language = token.info.strip().partition(" ")[0].lower()
            parent.fences.append(Fence(token.content, line + (token.type == "fence"), language))
    lines = text.split("\n")
    for section, end in zip(found, [*(later.line - 1 for later in found[1:]), len(lines)], strict=True):
        section.body = lines[section.line : end]
    return found
