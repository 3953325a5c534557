"""A Markdown document's sections, gathered into its YAML form."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import error
from ..ir.source import Source
from .build import kind_of
from .conform import conformed
from .formats import DOCUMENTS
from .md_clauses import read_clauses
from .md_fields import read_config, read_requires, read_slots
from .outline import Fence, Section, sections
from .phrases import labelled, one_slip
from .services import read_services
from .tree import Tree
from .yaml_reader import read_yaml

_FENCE_LINE = re.compile(r"\s*(`{3,}|~{3,})")
_LOWERCASE_BLOCK = re.compile(r"(requires|ensures|errors|strategies|invariants):\s*")
# It lacks its space. Read as prose, it would drop its rules without a word.
_TIGHT_HEADING = re.compile(
    r"(#{2,3})(Slots|Config|Schemas|Templates|Invariants|Ensures|Delegation Loop)\s*", re.IGNORECASE
)
_COMPONENT = re.compile(r"`?[a-z][a-z0-9_-]*`?")
_DOCUMENTATION = ("shape", "contract", "notes", "runtime", "examples")
# Without its one fence of JavaScript, a section of such a name is documentation.
_CODE_SECTIONS = {"composite": ("glance", "report", "definitions"), "program": ("definitions",)}


@dataclass
class Assembly:
    components: list[Tree] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)


def assemble(tree: Tree, text: str) -> Assembly:
    """Add the sections of `text` to a tree that holds the front matter."""
    assembly = Assembly()
    groups: list[tuple[Tree, list[Section]]] = [(tree, [])]
    for section in sections("\n".join(_blocks_as_headings(text))):
        if section.level == 2 and _COMPONENT.fullmatch(section.text) and not is_known_heading(section.name):
            component = Tree(tree.source, tree.source.find(section.line, section.name), tree.damage)
            component.value |= {"name": section.name, "kind": "service"}
            groups.append((component, []))
            assembly.components.append(component)
        groups[-1][1].append(section)
    for owner, its_sections in groups:
        assembly.warnings += _read_sections(owner, its_sections)
    return assembly


def _blocks_as_headings(text: str) -> Iterator[str]:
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
    names = {name for readers in _READERS.values() for name in readers}
    return name in names or name in _DOCUMENTATION or any(one_slip(name, known) for known in names)


def _read_sections(tree: Tree, found: list[Section]) -> list[Diagnostic]:
    kind = kind_of(tree.located)
    readers = _READERS[kind]
    named: dict[str, Section] = {}
    current: Section | None = None
    for section in found:
        if section.name in readers and (section.level > 1 or section.name != tree.value.get("name")):
            with tree.damage.skipping(section.prose):
                _refuse_second(tree.source, section, named)
                named[section.name] = section
            current = section
        elif section.level > 3 and current:  # A subheading within a section.
            current.items += section.items
            current.fences += section.fences
        elif section.name in _CODE_SECTIONS.get(kind, ()) and _holds_code(section):
            fence, current = section.fences[0], None
            with tree.damage.skipping(fence.text):
                tree.add((section.name,), fence.text, tree.source.find(fence.line, fence.text))
        else:
            with tree.damage.skipping(f"{section.name} {section.prose}"):
                _refuse_slip(tree.source, section, kind)
            current = None
    if "description" not in named:
        # The text before any section: under the title, or under a component's heading.
        opening = [part for part in found[:2] if part is found[0] or part.level == 1]
        tree.value.setdefault("description", "\n\n".join(part.prose for part in opening).strip())
    requires = named.pop("requires", None) if kind != "service" else None
    for name, section in named.items():
        with tree.damage.skipping(section.prose):
            readers[name](tree, section)
    if kind == "composite" and "loop" not in tree.value:
        _stand_in_for_loop(tree, found)
    if requires is None:
        return []
    # Requires amends the slots and config, so they must be sound first.
    tree.value = conformed(tree.located, DOCUMENTS[kind], f"the {kind}", tree.damage).value
    return list(read_requires(tree, requires))


def _stand_in_for_loop(tree: Tree, found: list[Section]) -> None:
    """The loop is reported as missing, unless it has a section and an earlier mistake may be what lost it."""
    names = [name for name, reader in _READERS["composite"].items() if reader is _read_loop]
    headings = (section.name for section in found if section.level > 1)
    has_section = any(heading == name or one_slip(heading, name) for heading in headings for name in names)
    if not (has_section and tree.damage.faults):
        help = "add a `### Delegation Loop` section that holds a `javascript` code fence"
        tree.damage.faults.append(Diagnostic(Kind.STRUCTURE, "this composite has no loop", tree.located.span, help))
    tree.value["loop"], tree.damage.loop_is_lost = "return null", True


def _holds_code(section: Section) -> bool:
    return [fence.language for fence in section.fences] in (["javascript"], ["js"])


def _refuse_second(source: Source, section: Section, named: dict[str, Section]) -> None:
    if first := named.get(section.name):
        span = source.find(section.line, section.text)
        raise error(
            Kind.STRUCTURE, f"a second `{section.text}` section", span, f"merge it with the one on line {first.line}"
        )


def _refuse_slip(source: Source, section: Section, kind: str) -> None:
    span = source.find(section.line, section.text)
    for known in _READERS[kind] if section.level > 1 else ():
        if one_slip(section.name, known):
            raise error(Kind.STRUCTURE, f"unknown heading `{section.text}`", span, f"did you mean `{known.title()}`?")
    if kind == "program" and section.name == "execution":
        help = "put the steps in a composite's JavaScript loop, and `compose` it"
        raise error(Kind.UNSUPPORTED, "an Execution section is not supported", span, help)


def _only_fence(tree: Tree, section: Section, language: str) -> Fence:
    if len(section.fences) != 1:
        span = tree.source.find(section.fences[1].line - 1 if section.fences else section.line)
        message = f"`{section.text}` must hold one code fence, not {len(section.fences)}"
        raise error(Kind.STRUCTURE, message, span, f"put all of it in one ```{language} fence")
    return section.fences[0]


def _read_loop(tree: Tree, section: Section) -> None:
    fence = _only_fence(tree, section, "javascript")
    if fence.language not in ("javascript", "js", ""):
        span = tree.source.find(fence.line - 1, fence.language)
        help = "write the loop in JavaScript, in a ```javascript fence"
        raise error(Kind.UNSUPPORTED, f"a `{fence.language}` loop is not supported", span, help)
    tree.add(("loop",), fence.text, tree.source.find(fence.line, fence.text))


def _read_yaml_section(tree: Tree, section: Section) -> None:
    fence = _only_fence(tree, section, "yaml")
    tree.graft((section.name,), read_yaml(tree.source, fence.text, fence.line, tree.damage.faults))


def _read_description(tree: Tree, section: Section) -> None:
    tree.value.setdefault("description", section.prose)


def _read_metadata(tree: Tree, section: Section) -> None:
    for key, value in filter(None, (labelled(item.flat) for item in section.items)):
        if key == "version":
            tree.value.setdefault(key, value.strip("`\"'"))


def _read_ports(tree: Tree, section: Section) -> None:
    for item in section.items:
        tree.append((section.name,), item.whole, tree.source.find(item.line, item.text))
    for paragraph in section.paragraphs:
        tree.append((section.name,), paragraph.text, tree.source.find(paragraph.line))


_Readers = dict[str, Callable[[Tree, Section], object]]
_COMMON: _Readers = {"description": _read_description, "metadata": _read_metadata}
_RUNNABLE: _Readers = {
    "config": read_config,
    "requires": read_requires,
    "invariants": read_clauses,
    "ensures": read_clauses,
}
_READERS: dict[str, _Readers] = {
    "composite": _COMMON
    | _RUNNABLE
    | {"slots": read_slots, "schemas": _read_yaml_section, "templates": _read_yaml_section}
    | {"delegation": _read_loop, "delegation loop": _read_loop, "loop": _read_loop},
    "service": _COMMON
    | {"schema": _read_yaml_section}
    | dict.fromkeys(("requires", "ensures", "errors", "strategies"), _read_ports),
    "program": _COMMON | _RUNNABLE | {"services": read_services},
}
