"""What may be typed next. The document is half written, so this goes by the line so far."""

import re
from collections.abc import Iterable, Iterator

from ..documents import formats
from ..documents.conform import schemas_at
from ..documents.md_fields import SLOT_FLAGS, SLOT_KEYS
from ..documents.parse import companion_kind
from ..ir.values import Path
from ..linker.project import PROJECT_FILES
from ..loops.expressions import CHECK_NAMES
from ..loops.summary import summarise
from ..rules import KINDS
from . import symbols
from .symbols import Symbol
from .workspace import Context

_HEADINGS = (
    "Slots",
    "Config",
    "Schemas",
    "Templates",
    "Definitions",
    "Invariants",
    "Ensures",
    "Delegation Loop",
    "Glance",
    "Report",
)
_FORMS = {keyword: kind.form.partition(" [")[0] for keyword, kind in KINDS.items()} | {
    "accept": "EXPR",
    "otherwise": "SLOT",
}
_YAML_KEY = re.compile(r"""(?P<indent> *)(?P<dash>- +)?(?:["']?(?P<key>[\w-]+)["']?:(?P<value>.*))?""")


def completions(context: Context, line: int, offset: int) -> Iterable[Symbol]:
    text = context.source.line(line)
    before = re.sub(r"[\w$-]*(?<!^-)(?<! -)$", "", text[:offset][-500:])
    slots, inputs = symbols.slots(context), list(symbols.inputs(context))
    if owner := re.search(r"(?<![\w.])(calls|input|state|__compositeState)\??\.$", before):
        return slots if owner[1] == "calls" else [*inputs, *slots, *(_state(context) if owner[1] != "input" else ())]
    if re.search(r"\buse:\s*$", before):
        return slots
    if re.search(r"""\buse:\s*["'`]$""", before):
        return [*slots, *_targets(context)]
    if re.search(r"""render\(\s*["'`]$""", before):
        return symbols.templates(context)
    if re.match(r"[^{}]*\}\s*=\s*__compositeState", text[offset:]):
        return [*slots, *inputs]
    if before.endswith("."):
        return []
    if re.search(r"\bwith:\s*\{(?:[^{}]*,)?\s*$", before):
        return [*slots, *inputs]
    if symbols.BEFORE_A_TARGET.search(before):
        return _targets(context)
    if rule := re.search(rf"\b({'|'.join(_FORMS)}):(.*)", before):
        part = _part_reached(_FORMS[rule[1]], rule[2])
        if part.startswith("EXPR"):
            return [*_words(CHECK_NAMES), *symbols.definitions(context)]
        return [*slots, *(() if part == "SLOT" else inputs)]
    if context.source.path.lower().endswith(".md") and not _in_front_matter(context, line):
        return _in_markdown(symbols.section_at(context, line), before, [*slots, *inputs])
    return _in_yaml(context, line, before, [*slots, *inputs])


def _part_reached(form: str, typed: str) -> str:
    """The part of a form such as `SLOT if EXPR` that comes next."""
    words = form.split()
    passed = [at for at, word in enumerate(words) if word.islower() and f" {word} " in typed]
    return words[passed[-1] + 1 if passed else 0]


def _words(names: Iterable[str]) -> list[Symbol]:
    return [Symbol(name, "keyword", symbols.ENFORCEMENTS.get(name, "")) for name in names]


def _state(context: Context) -> Iterator[Symbol]:
    if composite := context.composite:
        written = summarise(composite.loop.text).state_fields(composite) - {*composite.config, *composite.slots}
        yield from (Symbol(name, "input", "a field of the state") for name in sorted(written))


def _targets(context: Context) -> list[Symbol]:
    documents = context.catalog.names(context.source.path)
    return [*symbols.seats(context), *(Symbol(name, "document", path) for name, path in documents.items())]


def _in_front_matter(context: Context, line: int) -> bool:
    above = [text.strip() for text in context.source.lines[: line - 1] if text.strip()]
    return above[:1] == ["---"] and above.count("---") == 1


def _in_markdown(section: str, before: str, names: list[Symbol]) -> list[Symbol]:
    if re.fullmatch("#+ ", before):
        return _words(_HEADINGS)
    if re.fullmatch(r"\s+[-*] +", before):
        if section in ("invariants", "ensures"):
            return _words(symbols.ENFORCEMENTS)
        return _words(SLOT_KEYS) if section == "slots" else []
    if section == "slots" and re.fullmatch(r"[-*] +\S+ *\([^)]*", before):
        return _words(SLOT_FLAGS)
    return names if section in ("delegation", "delegation loop", "loop") or before.count("`") % 2 else []


def _in_yaml(context: Context, line: int, before: str, names: list[Symbol]) -> list[Symbol]:
    path = _yaml_path([*context.source.lines[: line - 1], before])
    if path[:1] == ("loop",):
        return names
    if path[-1:] in (("with",), ("set",), ("input",), ("replies",)):
        return _targets(context) if ":" in before else names
    if not re.fullmatch(r" *(- +(\{(?:[^{}]*,)? *)?)?", before):
        return []
    kind = (
        "project" if context.source.path.endswith(PROJECT_FILES) else companion_kind(context.source.path) or "document"
    )
    return _words(
        dict.fromkeys(key for one in schemas_at(formats.PUBLISHED[kind], path) for key in one.get("properties", ()))
    )


def _yaml_path(lines: list[str]) -> Path:
    """The keys and items around the last line, by indentation."""
    path: list[str | int] = []
    depth = float("inf")
    for number, text in enumerate(reversed(lines)):
        found = _YAML_KEY.match(text)
        if not found or (number and not (found["key"] or found["dash"])):
            continue
        indent = len(found["indent"])
        key_indent = indent + len(found["dash"] or "")
        if number and found["key"] and key_indent < depth:
            path.append(found["key"])
        depth = min(depth, key_indent)
        if found["dash"] and indent + 0.5 < depth:  # A list may be level with its key.
            path.append(0)
            depth = indent + 0.5
    return tuple(reversed(path))
