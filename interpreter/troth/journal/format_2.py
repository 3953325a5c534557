"""Formats 1 and 2 hold only a document's text. This reads it as their troth did, which ignored much.

What it makes of a text must never change. That troth had accepted the text, so nothing here finds fault with it.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import PurePath

from markdown_it import MarkdownIt
from msgspec import field
from msgspec.structs import replace

from ..documents.build import build
from ..documents.conform import ParseErrors
from ..documents.front_matter import read_front_matter, read_matter, read_services
from ..documents.markdown import blocks_as_headings, is_known_heading
from ..documents.md_fields import add_requirements, requirements
from ..documents.outline import Fence, Item, split_front_matter
from ..documents.parse import companion_kind
from ..documents.phrases import labelled, parenthesised, split_commas, typed_value, unticked
from ..documents.ports import ports_in
from ..documents.rendered import rewrite
from ..documents.tree import Tree
from ..documents.yaml_reader import read_yaml
from ..ir.clauses import SECTIONS, Clause, Endpoint, Rule, Section
from ..ir.nodes import Composite, Document, Program, Sidecar
from ..ir.slots import TYPE, Port, Schema, Slot, alternatives, object_of, unknown_part
from ..ir.source import Code, Located, Source
from ..ir.values import Json, Path
from ..rules import allow, check, flow, judge, never

_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
_HARD_MARKER = re.compile(r"[ \xa0]*+(?:#{1,6}|[-*+]|\d{1,9}[.)])[ \xa0]+")
_BARE_TYPES = ("string", "integer", "number", "boolean", "object", "array", "any")
_DETAILS = re.compile(
    rf"(?P<type>(?!optional|default|required){TYPE})?(?P<optional>,?\s*optional)?(?:,?\s*required)?"
    r"(?:,?\s*default:?\s*(?P<default>.*?))?(?P<also_optional>,\s*optional)?",
    re.IGNORECASE,
)
_NAMES = r"`[^`]+`(?:,\s*`[^`]+`)*"
_FULL_FORMS = {
    "isolate": re.compile(rf"{_NAMES}\s+from\s+{_NAMES}\.?"),
    "never": re.compile(rf"(?P<code>`.+`)\s+to\s+(?P<slots>{_NAMES})\.?", re.DOTALL),
    "allow": re.compile(rf"(?P<slots>{_NAMES})\s+if\s+(?P<code>`.+`)\.?", re.DOTALL),
}
_PORT = re.compile(
    r"`?([A-Za-z_][A-Za-z0-9_]*)`?\s*(?:\(([^()]*)\))?(?:\.|\s*(?::|--?|[\u2013\u2014])\s+(.*))?", re.DOTALL
)
_SPELLINGS = {"bool": "boolean", "int": "integer", "float": "number", "str": "string"}
_LOOPS, _RUNNABLE = ("delegation", "delegation loop", "loop"), ("config", "requires", *SECTIONS)
_HEADINGS = {
    "composite": (*_RUNNABLE, "slots", "schemas", "templates", *_LOOPS),
    "service": ("schema", "requires", "ensures", "errors", "strategies"),
    "program": (*_RUNNABLE, "services"),
}
_CODE_HEADINGS = {"composite": ("glance", "report", "definitions"), "program": ("definitions",)}


class _Part(Item):
    """A list item; or a section, whose `text` is its heading."""

    fences: list[Fence] = field(default_factory=list)
    level: int = 0
    paragraphs: list[Item] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.flat.strip("*_`: ").lower()


def read_all(sources: list[Source], contracts: list[str]) -> dict[str, Document | Sidecar]:
    is_sidecar = {one: one.path in contracts or companion_kind(one.path) == "contract" for one in sources}
    documents = {source.path: document(source) for source in sources if not is_sidecar[source]}
    return documents | {one.path: _sidecar(one, documents.values()) for one in sources if is_sidecar[one]}


@lru_cache(maxsize=256)
def document(source: Source) -> Document:
    tree, components = Tree(source, source.find(1), ParseErrors()), []
    if source.path.lower().endswith((".yaml", ".yml", ".json")):
        read_front_matter(tree, read_yaml(source))
    elif source.path.lower().endswith(".txt"):
        components = _assemble(tree, rewrite(tree, ("delegation", "delegation loop", "schemas", "templates")))
    else:
        matter, body = split_front_matter(source)
        if matter:
            read_front_matter(tree, read_matter(source, matter, tree.errors.faults))
        components = _assemble(tree, body)
    return _built(tree.located, {one.value["name"]: _built(one.located, {}) for one in components})


def _sidecar(source: Source, documents: Iterable[Document]) -> Sidecar:
    root = read_yaml(source)
    name = PurePath(root.value["subject"]).stem
    subjects = (one for one in documents if name in (one.name, PurePath(one.path).stem))
    clauses = [clause for one in subjects if isinstance(one, Composite | Program) for clause in one.clauses]
    entries = (_clause("ensures", part, part.get("match")) for part in root.get("clauses"))
    return Sidecar(
        subject=root.value["subject"].removeprefix("std/"),
        schemas={name: Schema(part.value, part.span) for name, part in root.get("schemas").entries().items()},
        ignore=frozenset(root.get("ignore", []).value),
        definitions=tuple(Code(part.value, part.span) for part in root.get("definitions")),
        clauses=tuple(replace(entry, text=match) for entry in entries for match in _unambiguous(entry.text, clauses)),
        span=root.get("subject").span,
    )


def _unambiguous(match: str, clauses: list[Clause]) -> list[str]:
    """Where it found several in a section, the words in brackets at a clause's end did not count."""

    def holds(text: str) -> bool:
        return match.replace("`", "").casefold() in text.replace("`", "").casefold()

    found = [clause for clause in clauses if holds(clause.text)]
    meant = (clause.text for clause in found if holds(re.sub(r"\([^()]*\)$", "", clause.text)))
    is_clear = len({(clause.span.source.path, clause.section) for clause in found}) == len(found)
    return [match] if is_clear else list(dict.fromkeys(meant))


def _built(root: Located, components: Json) -> Document:
    """Today's builder makes all that has kept its meaning."""
    slots = root.get("slots").entries()
    apart = ("ensures", "parameters", "accept")
    plain = {
        name: {key: one for key, one in (part.value or {}).items() if key not in apart} for name, part in slots.items()
    }
    is_service = root.get("kind").value == "service"
    kept = {
        key: plain if key == "slots" else one for key, one in root.value.items() if is_service or key not in SECTIONS
    }
    built = build(root.holding(kept), components, ParseErrors())
    if not isinstance(built, Composite | Program):
        return built
    written = ((section, part) for section in SECTIONS for part in root.get(section))
    clauses = tuple(
        _clause(at, part, part if isinstance(part.value, str) else part.get("text")) for at, part in written
    )
    if isinstance(built, Program):
        return replace(built, clauses=clauses)
    whole = {name: _slot(slot, slots[name]) for name, slot in built.slots.items()}
    return replace(built, clauses=clauses, slots=whole, on_failure=root.get("on_failure", "return").value)


def _slot(slot: Slot, part: Located) -> Slot:
    written, parameters = part.get("parameters"), None
    if isinstance(written.value, dict):
        parameters = Schema({"type": "object"} | written.value, written.span)
    elif written.value is not None:
        ports = _typed(tuple(port for port in ports_in(written) if port.text.lower() != "none"))
        parameters = Schema(object_of(ports) | {"additionalProperties": False}, written.span)
    accept = tuple(Code(unticked(one.value.strip()), one.span) for one in part.get("accept"))
    return replace(slot, ensures=_typed(ports_in(part.get("ensures"))), parameters=parameters, accept=accept)


def _typed(ports: tuple[Port, ...]) -> tuple[Port, ...]:
    named = tuple(map(_port, ports))
    return named if any(port.type for port in named) else ports


def _port(port: Port) -> Port:
    if not (written := _PORT.fullmatch(port.text)):
        return port
    details = split_commas(written[2] or "")
    options = [_SPELLINGS.get(one, one) for one in alternatives(unticked("".join(details[:1])).lower())]
    type_ = (
        None if unknown_part(" | ".join(one for one in options if one != "null")) is not None else " | ".join(options)
    )
    words = [one for one in details[bool(type_) :] if one.lower() not in ("optional", "required")]
    description, optional = ", ".join(filter(None, [*words, written[3]])), "optional" in map(str.lower, details)
    return Port(text=written[1], type=type_, optional=optional, description=description, span=port.span)


def _clause(section: Section, part: Located, text: Located) -> Clause:
    note = part.get("note").value
    return Clause(
        section=section,
        text=" ".join(text.value.split()),
        rules=tuple(_rules(part)),
        note=(note if isinstance(note, str) else "") if isinstance(part.value, dict) and "note" in part.value else None,
        waived=part.get("waive").value,
        span=text.span,
    )


def _rules(clause: Located) -> Iterator[Rule]:
    def names(text: str) -> list[str]:
        return split_commas(text.replace("`", ""))

    yield from (check.Check(code=Code(one.value.strip(), one.span), span=one.span) for one in clause.get("check"))
    for kind in (flow.Hide, flow.Isolate):
        for one in clause.get(kind.keyword):
            sides = (map(flow.ENDPOINT.fullmatch, names(side)) for side in one.value.replace("`", "").split(" from "))
            sources, sinks = ([flow.endpoint(found) for found in side if found] for side in sides)
            yield from (kind(source=source, sink=sink, span=one.span) for source in sources for sink in sinks)
    for one in clause.get("independent"):
        yield from (flow.Independent(source=end, sink=end, span=one.span) for end in map(Endpoint, names(one.value)))
    for one in clause.get("never"):
        code, _, slots = one.value.rpartition(" to ")
        yield never.Never(code=Code(unticked(code.strip()), one.span), sinks=tuple(names(slots)), span=one.span)
    choices = list(clause.get("otherwise"))
    for at, one in enumerate(clause.get("allow")):
        slots, code = re.split(r"\s+if\s+", one.value.strip(), maxsplit=1)
        for slot in names(slots):
            rule = allow.Allow(slot=slot, code=Code(unticked(code), one.span), span=one.span)
            choice = choices[at % len(choices)].value if choices else None
            yield rule if choice is None else rule.with_otherwise(Code(choice, one.span))
    yield from (judge.Judge(code=Code(one.value.strip(), one.span), span=one.span) for one in clause.get("judge"))


def _assemble(tree: Tree, text: str) -> list[Tree]:
    groups: list[tuple[Tree, list[_Part]]] = [(tree, [])]
    for section in _sections("\n".join(blocks_as_headings(text))):
        if (
            section.level == 2
            and re.fullmatch(r"`?[a-z][a-z0-9_-]*`?", section.text)
            and not is_known_heading(section.name)
        ):
            groups.append((Tree(tree.source, tree.source.find(section.line, section.name), tree.errors), []))
            groups[-1][0].value |= {"name": section.name, "kind": "service"}
        groups[-1][1].append(section)
    for owner, sections in groups:
        _read_sections(owner, sections)
    return [owner for owner, _ in groups[1:]]


def _sections(text: str) -> list[_Part]:
    lines, found, open_items = text.split("\n"), [_Part("", 0)], list[_Part]()
    code = {row for token in _PARSER.parse(text) if token.type == "fence" and token.map for row in range(*token.map)}
    spaced = (
        marker[0].replace("\xa0", " ") + line[marker.end() :]
        if row not in code and (marker := _HARD_MARKER.match(line))
        else line
        for row, line in enumerate(lines)
    )
    tokens = _PARSER.parse("\n".join(spaced))
    for token, following in zip(tokens, [*tokens[1:], *tokens[:1]], strict=True):
        line, parent = token.map[0] + 1 if token.map else 0, open_items[-1] if open_items else found[-1]
        if token.type == "heading_open" and token.level == 0:
            found.append(_Part(following.content, line, level=int(token.tag[1])))
        elif token.type == "list_item_open":
            open_items.append(_Part("", line))
            parent.items.append(open_items[-1])
        elif token.type == "list_item_close":
            open_items.pop()
        elif token.type == "paragraph_open" and open_items:
            parent.text = f"{parent.text}\n\n{following.content}".lstrip()
        elif token.type == "paragraph_open":
            parent.paragraphs.append(Item(following.content, line))
        elif token.type in ("fence", "code_block"):
            language = token.info.strip().partition(" ")[0].lower()
            parent.fences.append(Fence(token.content, line + (token.type == "fence"), language))
    for section, end in zip(found, [*(later.line - 1 for later in found[1:]), len(lines)], strict=True):
        section.body = lines[section.line : end]
    return found


def _read_sections(tree: Tree, found: list[_Part]) -> None:
    kind = tree.value.get("kind") or ("program" if "compose" in tree.value else "composite")
    named, current = dict[str, _Part](), None
    for section in found:
        is_title = section.level <= 1 and section.name == tree.value.get("name")
        if section.name in ("description", "metadata", *_HEADINGS[kind]) and not is_title:
            named[section.name] = current = section
        elif section.level > 3 and current:
            current.items += section.items
            current.fences += section.fences
        else:
            current, languages = None, [fence.language for fence in section.fences]
            if section.name in _CODE_HEADINGS.get(kind, ()) and languages in (["javascript"], ["js"]):
                _add_code(tree, section.name, section.fences[0])
    opening = (
        [named["description"]] if "description" in named else [found[0], *(one for one in found[1:2] if one.level == 1)]
    )
    tree.value.setdefault("description", "\n\n".join("\n".join(one.body).strip() for one in opening).strip())
    requires = named.pop("requires", None) if kind != "service" else None
    for name, section in named.items():
        _read_section(tree, kind, name, section)
    if requires:
        needs = list(requirements(tree, requires.body, requires.line + 1, _BARE_TYPES))
        list(add_requirements(tree, needs, re.findall(r"Array\.isArray\((\w+)\)", tree.value.get("loop", ""))))


def _add_code(tree: Tree, key: str, fence: Fence) -> None:
    tree.put((key,), fence.text, tree.source.find(fence.line, fence.text))


def _read_section(tree: Tree, kind: str, name: str, section: _Part) -> None:
    if name in _LOOPS:
        _add_code(tree, "loop", section.fences[0])
    elif name in ("schemas", "schema", "templates"):
        tree.graft((name,), read_yaml(tree.source, section.fences[0].text, section.fences[0].line))
    elif name == "services":
        read_services(tree, section.items, section.fences)
    elif name == "metadata":
        for _, value in (pair for item in section.items if (pair := labelled(item.flat)) and pair[0] == "version"):
            tree.value.setdefault("version", value.strip("`\"'"))
    elif name in ("slots", "config"):
        tree.ensure((name,), {}, tree.source.find(section.line))
        for item in section.items:
            (_read_slot if name == "slots" else _read_field)(tree, item)
    elif kind == "service" and name != "description":
        for item in (*(Item(one.whole, one.line) for one in section.items), *section.paragraphs):
            tree.append((name,), item.text, tree.source.find(item.line))
    elif name in SECTIONS:
        for item in section.items or [one for one in section.paragraphs if one.text.lower().strip(".") != "none"]:
            _read_clause(tree, name, item)


def _head(item: Item) -> tuple[str, str, str]:
    name, rest = re.findall(r"[*`]*([\w-]+)[*`]*\s*(.*)", item.flat)[0]
    inside, after = parenthesised(rest) or ("", rest)
    return name, inside.strip(), re.sub(r"^\s*(?::|--|[-\u2013\u2014])\s*", "", after)


def _read_slot(tree: Tree, item: Item) -> None:
    name, flags, description = _head(item)
    slot: Json = {"description": description} | {flag.lower(): True for flag in split_commas(flags)}
    tree.put(("slots", name), slot, tree.source.find(item.line, name))
    for detail in item.items:
        key, text = labelled(detail.flat) or ("", "")
        path, span = ("slots", name, key := key.lower()), tree.source.find(detail.line, text)
        words = [*map(unticked, split_commas(text)), *(unticked(sub.flat) for sub in detail.items)]
        if key == "accept":
            tree.append(path, unticked((labelled(detail.text) or ("", text))[1]) or _fenced(detail), span)
        elif key == "tool" or (key == "parameters" and unticked(text).startswith("{")):
            tree.put(path, typed_value(text), span)
        elif key in ("repairs", "description") or (key == "default" and len(words) == 1):
            tree.put(path, typed_value(text, "integer" if key == "repairs" else "string"), span)
        else:
            tree.put(path, list(map(typed_value, words)) if key == "failure" else words, span)


def _fenced(item: Item) -> str:
    return item.fences[0].text.strip() if isinstance(item, _Part) and item.fences else ""


def _read_field(tree: Tree, item: Item) -> None:
    name, inside, description = _head(item)
    if not inside and description and not unknown_part(description.split(",")[0].strip("` "), _BARE_TYPES):
        inside, description = description, ""
    first, comma, others = inside.partition(",")
    details = _DETAILS.fullmatch(unticked(first) + comma + others)
    assert details
    written = {"type": (details["type"] or "any").lower(), "description": description}
    written["optional"] = bool(details["optional"] or details["also_optional"])
    if details["default"] is not None and unticked(details["default"]).lower() != "none":
        written["default"] = typed_value(details["default"], written["type"])
    tree.put(("config", name), written, tree.source.find(item.line, name))


def _read_clause(tree: Tree, section: str, item: Item) -> None:
    keys = list(map(_keyword, item.items))
    keys = [None if key == "otherwise" and "allow" not in keys else key for key in keys]
    wording = replace(item, items=[sub for sub, key in zip(item.items, keys, strict=True) if not key])
    path = tree.append((section,), {"text": wording.whole}, tree.source.find(item.line, item.text))
    for sub, key in zip(item.items, keys, strict=True):
        if key:
            _read_rule(tree, (*path, key), sub)


def _keyword(item: Item) -> str | None:
    label, rest = labelled(item.text) or ("note" if item.flat.lower() == "note" else "", "")
    key = label.lower()
    if form := _FULL_FORMS.get(key):
        return key if form.fullmatch(rest) else None
    is_marked = label == key or rest.startswith("`")
    return (
        key if key == "otherwise" or (is_marked and key in ("check", "hide", "independent", "judge", "note")) else None
    )


def _read_rule(tree: Tree, path: Path, item: Item) -> None:
    key, text = path[-1], (labelled(item.text) or ("", ""))[1] or _fenced(item)
    form = _FULL_FORMS[key].fullmatch(text) if key in ("never", "allow") else None
    if key == "note":
        return tree.put(path, " ".join(text.split()), tree.source.find(item.line))
    if form and key == "allow":
        text = f"{form['slots']} if {unticked(form['code'])}"
    elif form:
        values = unticked(form["code"])
        values = ", ".join(map(unticked, split_commas(values))) if values == form["code"] else values
        text = f"{values} to {' '.join(form['slots'].split())}"
    else:
        text = unticked(text.removesuffix(".") if key == "isolate" else text)
        text = text.replace("`", "") if key != "check" and text.startswith("`") else text
    tree.append(path, text, tree.source.find(item.line, text))
