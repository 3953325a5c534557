"""A Markdown document's sections, gathered into its YAML form."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ..ir.clauses import SECTIONS
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.source import Source
from .build import kind_of, lookalikes_of
from .conform import conformed
from .formats import DOCUMENTS
from .front_matter import read_services
from .md_clauses import ClauseReader, strays
from .md_fields import read_config, read_requires, read_slots
from .outline import Block, Fence, Section, sections
from .phrases import labelled, one_slip
from .tree import Tree
from .yaml_reader import read_yaml

_FENCE_LINE = re.compile(r"\s*(`{3,}|~{3,})")
_LOWERCASE_BLOCK = re.compile(r"(requires|ensures|errors|strategies|invariants):\s*")
# It lacks its space. Read as prose, it would drop its rules without a word.
_TIGHT_HEADING = re.compile(
    r"(#{2,3})(Slots|Config|Schemas|Templates|Invariants|Ensures|Delegation Loop)\s*", re.IGNORECASE
)
_BOLD_HEADING = re.compile(r"\*\*(Slots|Config|Schemas|Templates):?\*\*:?\s*")
_COMPONENT = re.compile(r"`?[a-z][a-z0-9_-]*`?")
_DOCUMENTATION = ("shape", "contract", "notes", "runtime", "examples")
_CODE_SECTIONS = ("definitions", "glance", "report")
_LOOP_SECTIONS = ("delegation", "delegation loop", "loop")
# These may be given more than once.
_LISTS = ("slots", "config", "invariants", "ensures")
# In a document of a kind that lacks them, these cannot be meant as documentation.
_NEVER_PROSE = ("slots", "schemas", "templates", "delegation loop")


class Assembly(Struct):
    components: list[Tree] = []
    warnings: list[Diagnostic] = []


def assemble(tree: Tree, text: str) -> Assembly:
    """Add the sections of `text` to a tree that holds the front matter."""
    assembly = Assembly()
    groups: list[tuple[Tree, list[Section]]] = [(tree, [])]
    for section in sections(tree.source, "\n".join(blocks_as_headings(text))):
        if _starts_component(section):
            component = Tree(tree.source, tree.source.find(section.line, section.name), tree.errors)
            component.value |= {"name": section.text.strip("`"), "kind": "service"}
            groups.append((component, []))
            assembly.components.append(component)
        groups[-1][1].append(section)
    for owner, its_sections in groups:
        assembly.warnings += _read_sections(owner, its_sections, tree)
    return assembly


def _starts_component(section: Section) -> bool:
    if section.level != 2 or not _COMPONENT.fullmatch(section.text):
        return False
    return not (section.fences if section.name in _CODE_SECTIONS else is_known_heading(section.text.strip("`")))


def blocks_as_headings(text: str) -> Iterator[str]:
    """Turn `requires:` lines and their like into headings, and unfence those under Contract."""
    fence, in_contract = "", False
    for line in text.split("\n"):
        if (marker := _FENCE_LINE.match(line)) and (not fence or line.strip().startswith(fence)):
            fence = "" if fence else marker[1]
            yield "" if in_contract else line
            continue
        if not fence and (tight := _TIGHT_HEADING.fullmatch(line)):
            line = f"{tight[1]} {tight[2]}"
        if not fence and line.startswith("#"):
            in_contract = line.strip("# \t").lower() == "contract"
        block = _LOWERCASE_BLOCK.fullmatch(line) if in_contract or not fence else None
        yield f"### {block[1]}" if block else line


def is_known_heading(name: str) -> bool:
    names = {name for readers in _READERS.values() for name in readers if name not in _CODE_SECTIONS}
    return name in names or name in _DOCUMENTATION or any(one_slip(name, known) for known in names)


def _read_sections(tree: Tree, found: list[Section], document: Tree) -> list[Diagnostic]:
    """`document` is the tree itself, unless that is of an inline service."""
    kind, warnings = kind_of(tree.located), list[Diagnostic]()
    readers, known = _READERS[kind], _grouped(tree, found)
    if not any(section.name == "description" for section, _ in known):
        # The text before any section: under the title, or under a component's heading.
        opening = [part for part in found[:2] if part is found[0] or part.level == 1]
        tree.value.setdefault("description", "\n\n".join(part.prose for part in opening).strip())
    for section, subsections in known:
        with tree.errors.skipping(section.prose):
            if reader := readers[section.name]:
                reader(tree, _joined(section, subsections))
    if kind == "composite" and "loop" not in tree.value:
        _stand_in_for_loop(tree, found)
    # Requires amends the slots and config, and both tell a rule from English.
    later = [(section, subsections) for section, subsections in known if not readers[section.name]]
    for section in (section for section, _ in later if section.name == "requires"):
        tree.value = conformed(tree.located, DOCUMENTS[kind], f"the {kind}", tree.errors).value
        warnings += read_requires(tree, section)
    lookalikes, with_clauses = lookalikes_of(document.located), set[int]()
    for section, subsections in later:
        if section.name != "requires":
            with tree.errors.skipping():
                ClauseReader(tree, section.name, lookalikes).read(section, subsections)
            with_clauses.update(part.line for part in (section, *subsections))
    for section in found:
        for line in section.lines if kind == "composite" else ():
            if bold := _BOLD_HEADING.fullmatch(line.text):
                message, help = "this is no heading, so nothing under it is read", f"write `### {bold[1]}`"
                tree.errors.faults.append(Diagnostic(Kind.STRUCTURE, message, tree.source.find(line.line), help))
        if section.line not in with_clauses:
            for stray in strays(tree.source, section, lookalikes, kind):
                tree.errors.faults[:] = [*(one for one in tree.errors.faults if one.line != stray.line), stray]
    return warnings


def _grouped(tree: Tree, found: list[Section]) -> list[tuple[Section, list[Section]]]:
    """The sections that this kind of document has, each with those under its sub-headings."""
    kind, known = kind_of(tree.located), list[tuple[Section, list[Section]]]()
    current: Section | None = None
    for section in found:
        is_title = section is found[0] or (section.level == 1 and section.name == tree.value.get("name"))
        if section.name in _READERS[kind] and not is_title:
            current = None
            with tree.errors.skipping(section.prose):
                _refuse_second(tree.source, section, [earlier for earlier, _ in known])
                known.append((current := section, []))
        elif current and _is_within(section, current, kind):
            known[-1][1].append(section)
        elif not is_title:
            with tree.errors.skipping(f"{section.name} {section.prose}"):
                _refuse_slip(tree.source, section, kind)
            current = None
    return known


def _is_within(section: Section, outer: Section, kind: str) -> bool:
    """Under Invariants or Ensures any lower heading is a part, unless it is meant as a section of its own."""
    if outer.name in SECTIONS and kind != "service":
        return section.level > outer.level and not is_known_heading(section.name)
    return section.level > 3


def _joined(section: Section, subsections: list[Section]) -> Section:
    lines = [line for part in subsections for line in (Block("", part.line), *part.lines)]
    fences = [fence for part in subsections for fence in part.fences]
    return replace(section, lines=section.lines + lines, fences=section.fences + fences)


def _stand_in_for_loop(tree: Tree, found: list[Section]) -> None:
    """The loop is reported as missing, unless it has a section and an earlier mistake may be what lost it."""
    headings = (section.name for section in found if section.level > 1)
    has_section = any(heading == name or one_slip(heading, name) for heading in headings for name in _LOOP_SECTIONS)
    if not (has_section and tree.errors.faults):
        help = "add a `### Delegation Loop` section that holds a `javascript` code fence"
        tree.errors.faults.append(Diagnostic(Kind.STRUCTURE, "this composite has no loop", tree.located.span, help))
    tree.value["loop"], tree.errors.loop_is_lost = "return null", True


def _refuse_second(source: Source, section: Section, earlier: list[Section]) -> None:
    for first in earlier:
        if first.name == section.name not in _LISTS:
            help = f"merge it with the one on line {first.line}"
            raise error(
                Kind.STRUCTURE, f"a second `{section.text}` section", source.find(section.line, section.text), help
            )


def _refuse_slip(source: Source, section: Section, kind: str) -> None:
    span = source.find(section.line, section.text)
    for known in _READERS[kind] if section.level > 1 else ():
        if one_slip(section.name, known):
            raise error(Kind.STRUCTURE, f"unknown heading `{section.text}`", span, f"did you mean `{known.title()}`?")
    words = re.findall(r"\w+", section.name)
    for known in _READERS[kind].keys() & {"schemas", "invariants"} & {*words} if len(words) < 3 else ():
        holds_its_like = (
            section.fences if known == "schemas" else any(one.form == "bullet" for one in section.outline())
        )
        if holds_its_like and not section.name.startswith("example") and section.level > 1:
            help = f"call it `{known.title()}`; if it is only prose, leave that word out"
            raise error(Kind.STRUCTURE, f"nothing under `{section.text}` is read", span, help)
    if section.name in _NEVER_PROSE or (section.name in (*_LOOP_SECTIONS, *_CODE_SECTIONS) and _holds_code(section)):
        help = "only a composite has one: remove it, or write `kind: composite`"
        raise error(Kind.STRUCTURE, f"a {kind} has no `{section.text}` section", span, help)
    if kind == "program" and section.name == "execution":
        help = "put the steps in a composite's JavaScript loop, and `compose` it"
        raise error(Kind.UNSUPPORTED, "an Execution section is not supported", span, help)


def _holds_code(section: Section) -> bool:
    return any(fence.language in ("javascript", "js") for fence in section.fences)


def _only_fence(tree: Tree, section: Section, language: str) -> Fence:
    if len(section.fences) != 1:
        span = tree.source.find(section.fences[1].line - 1 if section.fences else section.line)
        message = f"`{section.text}` must hold one code fence, not {len(section.fences)}"
        help = f"put all of it in one ```{language} fence; if it is only prose, give it another heading"
        raise error(Kind.STRUCTURE, message, span, help)
    return section.fences[0]


def _read_code(tree: Tree, section: Section) -> None:
    key, fence = "loop" if section.name in _LOOP_SECTIONS else section.name, _only_fence(tree, section, "javascript")
    if fence.language not in ("javascript", "js", ""):
        span, help = (
            tree.source.find(fence.line - 1, fence.language),
            "write it in JavaScript, in a ```javascript fence",
        )
        raise error(Kind.UNSUPPORTED, f"a `{fence.language}` {key} is not supported", span, help)
    tree.add((key,), fence.text, tree.source.find(fence.line, fence.text))


def _read_yaml_section(tree: Tree, section: Section) -> None:
    fence = _only_fence(tree, section, "yaml")
    tree.graft((section.name,), read_yaml(tree.source, fence.text, fence.line, tree.errors.faults))


def _read_description(tree: Tree, section: Section) -> None:
    tree.value.setdefault("description", section.prose)


def _read_metadata(tree: Tree, section: Section) -> None:
    keys = DOCUMENTS[kind_of(tree.located)]["properties"].keys() - {"name", "kind", "description"}
    for item in section.outline():
        key, value = labelled(item.flat) or ("", "")
        if key == "version":
            tree.value.setdefault(key, value.strip("`\"'"))
        elif key in keys:
            span = tree.source.find(item.line, key)
            raise error(Kind.STRUCTURE, f"`{key}` is not read under Metadata", span, "move it to the front matter")


def _read_ports(tree: Tree, section: Section) -> None:
    for item in sorted(section.outline(), key=lambda item: item.form != "bullet"):
        if item.form != "code":
            text = item.whole if item.form == "bullet" else item.text
            tree.append((section.name,), text, tree.source.find(item.line, item.text))


def _read_services(tree: Tree, section: Section) -> None:
    items = [item for item in section.outline() if item.form == "bullet"]
    read_services(tree, items, [fence for fence in section.fences if fence.rows or not items])


# Those without a reader are read last.
_Readers = dict[str, Callable[[Tree, Section], None] | None]
_COMMON: _Readers = {"description": _read_description, "metadata": _read_metadata}
_RUNNABLE: _Readers = {"config": read_config, "definitions": _read_code} | dict.fromkeys(("requires", *SECTIONS))
_READERS: dict[str, _Readers] = {
    "composite": _COMMON
    | _RUNNABLE
    | {"slots": read_slots, "schemas": _read_yaml_section, "templates": _read_yaml_section}
    | dict.fromkeys((*_LOOP_SECTIONS, *_CODE_SECTIONS), _read_code),
    "service": _COMMON
    | {"schema": _read_yaml_section}
    | dict.fromkeys(("requires", "ensures", "errors", "strategies"), _read_ports),
    "program": _COMMON | _RUNNABLE | {"services": _read_services},
}
