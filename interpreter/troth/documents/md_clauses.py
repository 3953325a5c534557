"""The Invariants and Ensures sections, and rules that have strayed from them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.source import Source, Span
from ..ir.values import Path
from ..loops.expressions import CODE_SIGN
from ..rules import KINDS
from ..rules.grammar import bare
from .lookalikes import KEYWORDS, Lookalikes
from .outline import Block, Item, Section, outline
from .phrases import keyed, unticked
from .tree import Tree

_CELL = re.compile(r"((?:`[^`]*+`|\\\||[^|])*+)\|")
_IN_BRACKETS = re.compile(r"\(((?:`[^`]*+`|[^()`])++)\)\.?$")
# A fence, a comment, or a statement with no semicolon before it.
_NEEDS_ITS_LINES = re.compile(r"```|(?<![:\\])//.*\n|[^;{}\n]\n(?:const|let|return|throw|(?:if|for|while) \()")
_UNDER_A_CLAUSE = "write the promise in English as a list item, and indent the rule by two spaces under it"


class ClauseReader:
    """Adds to the list `name` of a tree."""

    def __init__(self, tree: Tree, name: str, lookalikes: Lookalikes) -> None:
        self._tree = tree
        self._name = name
        self._lookalikes = lookalikes

    def read(self, section: Section, subsections: Sequence[Section]) -> None:
        parts = [(part, list(self._unfenced(part.outline(self._opens)))) for part in (section, *subsections)]
        has_list = any(item.form == "bullet" and not self._loose_rule(item) for _, items in parts for item in items)
        for part, items in parts:
            heading = None if part is section else Item(part.text, part.line, form="text")
            if heading and self._lookalikes.stray_in(heading.text):
                items.insert(0, heading)
                heading = None
            for item in self._with_their_rules(heading, items, has_list):
                if item.form == "bullet" or item.items or self._lookalikes.split(item.text)[1:]:
                    self._read_clause(item)
                elif item is not heading and not has_list and bare(item.text).lower() != "none":
                    self._read_clause(item)  # A promise written as a paragraph is still a promise.
                elif item is not heading:
                    self._refuse_slip(item, under_clause=False)

    def _opens(self, line: str) -> bool:
        return bool(self._lookalikes.rule_in(line) or self._lookalikes.slip_in(line, under_clause=False))

    def _unfenced(self, items: Iterable[Item]) -> Iterator[Item]:
        """Rules in a code block count as if it were not there."""
        for item in items:
            if item.form == "code" and self._lookalikes.rule_in(item.text):
                lines = [Block(text, item.line + at) for at, text in enumerate(item.text.split("\n"))]
                yield from outline(lines, (), self._opens)
            else:
                yield item

    def _with_their_rules(self, above: Item | None, items: Iterable[Item], has_list: bool) -> list[Item]:
        """Rules that follow a paragraph or a sub-heading are its own, unless the clauses are in a list."""
        found = [above] if above else []
        for item in (part for one in items for part in (self._rows(one) if one.is_table else [one])):
            if keyword := self._loose_rule(item):
                if above and not has_list:
                    above.items.append(item)
                else:
                    self._fault(item, keyword, f"`{keyword}:` is not under a clause", _UNDER_A_CLAUSE)
                    if found:  # It may be this clause's, which is then not to be called unchecked as well.
                        found[-1].items.append(Item("note", item.line))
            elif item.form == "code":
                self._refuse_code(item)
            else:
                found.append(item)
                above = item if item.form == "text" else None
        return found

    def _rows(self, table: Item) -> Iterator[Item]:
        """A row's first cell of words is a clause, and the others are its sub-items. A row with none goes on from
        the one above. A column may be headed by a keyword."""
        header, _, *rows = map(_cells, table.text.split("\n"))
        keywords = {at: f"{bare(cell)}: " for at, cell in enumerate(header) if bare(cell).lower() in KEYWORDS}
        found: list[Item] = []
        for line, row in enumerate(rows, table.line + 2):
            filled = ((at, cell) for at, cell in enumerate(row) if re.search(r"[^\W\d]", cell))
            cells = [Item(_with_keyword(keywords.get(at, ""), cell), line) for at, cell in filled]
            clause = next((cell for cell in cells if not self._loose_rule(cell)), None)
            if clause:
                found.append(replace(clause, items=[cell for cell in cells if cell is not clause]))
            else:
                (found[-1].items if found else found).extend(cells)
        yield from (*found, *table.items)

    def _loose_rule(self, item: Item) -> str | None:
        """A clause may itself open with `Never:`, and a paragraph with `Note:`."""
        if item.form == "code" or not self._lookalikes.rule_in(item.text):
            return None
        key = (keyed(item.text) or ("note",))[0]
        has_rules = any(self._lookalikes.rule_in(sub.text) for sub in item.items)
        return key if self._lookalikes.stray_in(item.text) or (key.islower() and not has_rules) else None

    def _refuse_code(self, code: Item) -> None:
        for at, text in enumerate(code.text.split("\n")):
            line = text.strip(" -*")
            if self._lookalikes.stray_in(line) or self._lookalikes.split(line)[1:] or self._lookalikes.is_test(line):
                message = "this looks like a rule, but is in a code block that nothing runs"
                return self._fault(Item(text, code.line + at), "", message, _UNDER_A_CLAUSE)

    def _read_clause(self, clause: Item) -> None:
        tree, earlier = self._tree, len(self._tree.errors.faults)
        text, *inline = self._lookalikes.split(clause.text)
        clause = Item(text, clause.line, [*(Item(one, clause.line) for one in inline), *self._unfenced(clause.items)])
        rules, prose = list[tuple[str, Item]](), list[Item]()
        self._sort(clause.items, rules, prose)
        is_enforced = any(keyword != "note" for keyword, _ in rules)
        first, *paragraphs = text.split("\n\n")
        for remark in (*_IN_BRACKETS.findall(first), *paragraphs):
            self._refuse_remark(Item(remark, clause.line))
        for item in prose:
            if not self._refuse_slip(item, under_clause=True) and is_enforced:
                help = "make it a `note:`, move it into the clause's text, or make it a clause of its own"
                if item.text.lower().strip("*_`").startswith("except"):
                    help = "`except` goes at the end of a `hide` or an `isolate` rule, on its line; else " + help
                self._fault(item, "", "this is not a rule, and stands in a clause that has one", help)
        wording = replace(clause, items=[] if is_enforced else self._without_notes(clause.items))
        span = tree.source.find(clause.line, clause.text)
        path = tree.append((self._name,), {"text": wording.whole}, span)
        for keyword, rule in rules:
            self._add(path, keyword, rule)
        if len(tree.errors.faults) > earlier:  # It is not known to be unchecked.
            tree.put((*path, "note"), None, span)

    def _refuse_remark(self, remark: Item) -> None:
        """A part of a clause's text that would be a slip if it were a sub-item."""
        if self._lookalikes.is_well_formed(remark.text):
            self._fault(remark, remark.text, "this rule is in the clause's text", _UNDER_A_CLAUSE)
        elif not self._lookalikes.lone_keyword(remark.text):
            self._refuse_slip(remark, under_clause=True)

    def _sort(self, items: Iterable[Item], rules: list[tuple[str, Item]], prose: list[Item]) -> None:
        """Each rule is given by its keyword, with an item that holds what follows that."""
        for item in items:
            text, *inline = [item.text] if item.form == "code" else self._lookalikes.split(item.text)
            found = None if item.form == "code" else self._lookalikes.rule_in(text)
            # What follows a keyword may be in a fence, or in a list.
            goes_on = bool(found and (found[0] == "note" or not found[1]))
            own, rest = list[Item](), [Item(one, item.line) for one in inline]
            for sub in item.items:
                if goes_on and not self._lookalikes.rule_in(sub.text):
                    own.append(sub)
                    rest += sub.items
                else:
                    rest.append(sub)
            if not found:
                prose.append(replace(item, text=text))
            elif found[0] == "note":
                rules.append(("note", Item(Item(found[1], item.line, own).whole.removeprefix(": "), item.line)))
            else:
                rules += ((found[0], one) for one in own or [Item(found[1], item.line)])
            self._sort(rest, rules, prose)

    def _without_notes(self, items: Iterable[Item]) -> list[Item]:
        kept = (item for item in items if not self._lookalikes.rule_in(item.text))
        return [replace(item, items=self._without_notes(item.items)) for item in kept]

    def _refuse_slip(self, item: Item, *, under_clause: bool) -> bool:
        earlier = len(self._tree.errors.faults)
        if item.form == "code":
            self._refuse_code(item)
        elif slip := self._lookalikes.slip_in(item.text, under_clause=under_clause):
            self._fault(item, slip.word, slip.message, slip.help)
        elif under_clause and (word := self._lookalikes.lone_keyword(item.text)):
            self._fault(item, "", f"no rule follows `{word}`", f"write `{word}: {KINDS[word].form}`")
        elif self._lookalikes.is_test(item.text):
            self._fault(item, "", "this expression has no keyword, so nothing runs it", "write `check:` before it")
        return len(self._tree.errors.faults) > earlier

    def _add(self, clause: Path, keyword: str, rule: Item) -> None:
        tree, span = self._tree, _place_of(self._tree.source, rule)
        if keyword == "note":
            earlier = tree.located.at((*clause, "note")).value
            tree.put((*clause, "note"), "; ".join(filter(None, [earlier, rule.flat])), span)
        elif not rule.text.strip():
            self._fault(rule, "", f"nothing follows `{keyword}:`", "finish the rule, or remove it")
        else:
            keeps_lines = rule.form == "code" or _NEEDS_ITS_LINES.search(rule.text)
            tree.append((*clause, keyword), rule.text if keeps_lines else re.sub(r"\n+", " ", rule.text), span)

    def _fault(self, item: Item, word: str, message: str, help: str) -> None:
        self._tree.errors.faults.append(
            Diagnostic(Kind.STRUCTURE, message, self._tree.source.find(item.line, word), help)
        )


def _place_of(source: Source, rule: Item) -> Span:
    """After its keyword, since the same words may be in the clause's text."""
    first, line = rule.text.strip().partition("\n")[0], source.find(rule.line)
    colon = (
        line.narrow(":") if rule.form != "code" and not line.source.line(rule.line).strip().startswith(first) else line
    )
    return found if (found := colon.narrow(first)) != colon else line


def _cells(row: str) -> list[str]:
    closed = row.removeprefix("|") + ("" if row.endswith("|") else "|")
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall(closed)]


def _with_keyword(keyword: str, cell: str) -> str:
    return cell if (keyed(cell) or ("",))[0].lower() in KEYWORDS else keyword + cell


def strays(source: Source, section: Section, lookalikes: Lookalikes, kind: str) -> Iterator[Diagnostic]:
    """The rules in a section that holds no clauses. Code there is an example."""
    where = f"under `{section.text}`" if section.level else "before the first section"
    help = "move it, with its clause, under `Invariants` or `Ensures`; if it is only an example, put it in a code fence"
    if kind == "service":  # A heading in lower case starts one, perhaps by accident.
        where = "in a service"
        help = "only a composite or a program has rules; if these are words for the model, leave the colon out"
    opening = Item(section.text, section.line, form="text")
    for item in Item("", 0, [opening, *section.outline(lookalikes.stray_in)]).below():
        for at, text in enumerate(item.text.split("\n") if "|" in item.text else [item.text]):
            if keyword := item.form != "code" and _stray(item, text.strip(" |"), lookalikes):
                message = f"this `{keyword}:` rule is {where}, where nothing enforces it"
                yield Diagnostic(Kind.STRUCTURE, message, source.find(item.line + at, keyword), help)


def _stray(item: Item, text: str, lookalikes: Lookalikes) -> str | None:
    """Away from the clauses, English is likelier, so only what is plainly meant as a rule counts."""
    is_listed = item.form == "bullet" or "|" in item.text
    first, *inline = lookalikes.split(text, in_prose=True) if is_listed else [text]
    for part in (first, *inline):
        keyword = lookalikes.stray_in(part) or ""
        is_english = keyword.lower() == "otherwise" if part is not first else False
        is_english |= not keyword.islower() and keyword.lower() not in ("hide", "isolate", "independent")
        if keyword and (CODE_SIGN.search(part) or not is_english):
            return keyword
    if item.form != "bullet":
        return None
    key, rest = keyed(first) or ("", "")
    if key in KINDS and not rest and item.items:
        return lookalikes.stray_in(f"{key}: {item.items[0].text}")
    if key == "check" and unticked(rest) != rest and lookalikes.is_well_formed(first):
        return key
    slip = lookalikes.slip_in(first, under_clause=False)
    return slip.word if slip and slip.word.islower() and slip.is_near else None
