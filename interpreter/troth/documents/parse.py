"""A file of any dialect to IR."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.limits import DOCUMENT_LINES
from ..ir.nodes import Document, Service, Sidecar
from ..ir.source import Located, Source, Span
from ..ir.wording import closest
from .build import build, build_sidecar, kind_of
from .conform import ParseErrors, PartlyParsed
from .formats import KINDS
from .front_matter import read_front_matter, read_matter
from .markdown import assemble
from .outline import sections, split_front_matter
from .phrases import one_slip
from .rendered import TABLE_HEAD, keep_clauses, rewrite
from .tree import Tree
from .yaml_reader import read_data, read_yaml

_YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".md", *_YAML_SUFFIXES, ".txt")
_COMPANION = re.compile(r"\.(contract|test|eval|draft)\.ya?ml$", re.IGNORECASE)
_NEAR_COMPANION = re.compile(r"(.+?)(?:\.md|\.ya?ml)?[._-]([a-z]+)\.(?:ya?ml|json)(?:\.txt)?", re.IGNORECASE)
_KIND_LINE = re.compile(r"^kind: *[\"']?([\w-]+)", re.MULTILINE)
_ANY_KIND = re.compile(r"""(?m)(?:^|["'{])kind["']? *: *["']?([\w-]+)""")


class Parsed(NamedTuple):
    document: Document
    warnings: tuple[Diagnostic, ...]


def companion_kind(path: str) -> str | None:
    """`contract`, `test`, `eval` or `draft`, for a file that goes with a document."""
    match = _COMPANION.search(path)
    return match[1].lower() if match else None


def meant_name(name: str) -> str | None:
    """The name of the sidecar, test file or eval that a file's name is, or is a slip for."""
    if not (found := _NEAR_COMPANION.fullmatch(name)):
        return None
    kinds = (
        kind for kind in ("contract", "test", "eval") if found[2].lower() == kind or one_slip(found[2].lower(), kind)
    )
    return next((f"{found[1]}.{kind}.yaml" for kind in kinds), None)


def misnamed(path: str, right: str) -> TrothError:
    return error(
        Kind.STRUCTURE, "nothing reads this file under its present name", Span(Source(path, "")), f"call it {right}"
    )


@lru_cache(maxsize=256)
def parse_document(source: Source) -> Parsed:
    if len(source.lines) > DOCUMENT_LINES:
        message = f"{source.path} is longer than the limit of {DOCUMENT_LINES:,} lines"
        raise error(Kind.TOO_LARGE, message, None, "split it, or pass the bulk of it as input")
    if kind := companion_kind(source.path):
        help = {"contract": "pass it with --contract", "draft": "pass it to `troth draft DOC --verify`"}.get(
            kind, f"run it with `troth {kind}`"
        )
        raise error(Kind.USAGE, f"{source.path} is a {kind} file, not a document", None, help)
    errors, parsed = ParseErrors(), None
    with errors.faults.collected():
        parsed = _parse(Tree(source, source.find(1), errors))
    if parsed is None or errors.faults:
        raise PartlyParsed(errors, parsed and parsed.document)
    return parsed


def _parse(tree: Tree) -> Parsed:
    source, errors, path = tree.source, tree.errors, tree.source.path.lower()
    if path.endswith((*_YAML_SUFFIXES, ".json")):
        read_front_matter(tree, read_yaml(source, faults=errors.faults))
        _mend_kind(tree)
        return Parsed(build(tree.located, {}, errors), ())
    if path.endswith(".txt"):
        body = keep_clauses(rewrite(tree))
    else:
        matter, body = split_front_matter(source)
        if matter:
            _refuse_foreign_kind(source, matter.text, matter.line)
            read_front_matter(tree, read_matter(source, matter, errors.faults))
            _mend_kind(tree)
        if not matter or tree.value.get("kind") != "service":
            _refuse_late_front_matter(source, body)
    assembly = assemble(tree, body)
    services = (build(component.located, {}, errors) for component in assembly.components)
    components = {service.name: service for service in services if isinstance(service, Service)}
    return Parsed(build(tree.located, components, errors), tuple(assembly.warnings))


def _refuse_late_front_matter(source: Source, body: str) -> None:
    """It would be read as the description."""
    opening = re.split(r"(?m)^(?:##|```)", body, maxsplit=1)[0]
    if found := re.search(r"(?m)^ *(kind|failure|on_failure|answer|slots|config|compose) *[:=]", opening):
        span = source.find(opening.count("\n", 0, found.start(1)) + 1, found[1])
        help = "front matter opens the file, between two lines of `---`"
        raise error(Kind.STRUCTURE, f"`{found[1]}` is not in the front matter", span, help)


def _mend_kind(tree: Tree) -> None:
    """A slip in it is reported, and the rest is read as what was meant."""
    if meant := closest(str(tree.value.get("kind")), KINDS, 0.8):
        with tree.errors.skipping():
            kind_of(tree.located)
        tree.value["kind"] = meant


def _refuse_foreign_kind(source: Source, matter: str, first_line: int) -> None:
    """Before the rest is parsed, since some kinds that troth does not run are not even YAML."""
    if (line := _KIND_LINE.search(matter)) and not closest(line[1], KINDS, 0.8):
        kind_of(read_yaml(source, f"kind: {line[1]}", first_line + matter.count("\n", 0, line.start())))


@lru_cache(maxsize=256)
def parse_sidecar(source: Source) -> Sidecar:
    return build_sidecar(read_yaml(source))


def is_document(source: Source) -> bool:
    """Whether a file is meant as one. A damaged document is one, so that it is reported rather than skipped."""
    path, text = source.path.lower(), source.text
    if path.endswith(".txt"):
        return bool(TABLE_HEAD.search(text[:2000]))
    if path.endswith(".json"):  # Most are other tools' files, and no name leads to one.
        return bool(
            re.search('"(loop|compose)"', text) and re.search('"(kind|slots|with)"|rlm[(]', text)
        ) and _has_document_keys(text, lambda: read_data(source))
    if not path.endswith(".md"):
        return _has_document_keys(text, lambda: read_yaml(source, faults=Faults()))
    try:
        matter, body = split_front_matter(source)
    except TrothError:
        return opens_like_document(text) or "rlm(" in text
    if matter and _has_document_keys(matter.text, lambda: read_matter(source, matter, Faults())):
        return True
    if not (matter or "rlm(" in text or opens_like_document(text)) or not re.search("(?i)delegat|loop", body):
        return False
    try:
        found = sections(source, body)
    except TrothError:
        return "rlm(" in text
    for section in (one for one in found if one.level > 1):
        named = section.name in ("delegation", "delegation loop") or one_slip(section.name, "delegation loop")
        if named or (section.name == "loop" and any("rlm(" in fence.text for fence in section.fences)):
            return True
    return False


def _has_document_keys(text: str, read: Callable[[], Located]) -> bool:
    try:
        keys = read().value
    except TrothError:
        return opens_like_document(text)
    if not isinstance(keys, dict):  # Such as `kind:service`, which is one word.
        return isinstance(keys, str) and opens_like_document(text)
    if "apiVersion" in keys:
        return False
    if "slots" in keys and not keys.keys().isdisjoint({"loop", "invariants", "ensures"}):
        return True
    if keys.get("kind") is None:
        return "loop" in keys or "compose" in keys
    return _is_kind(str(keys["kind"])) or bool(re.search(r"\b(rlm[(]|return )", str(keys.get("loop"))))


def opens_like_document(text: str) -> bool:
    """For a text that does not parse, which leaves only its looks to go by."""
    if kind := _ANY_KIND.search(text):
        return "apiVersion" not in text and _is_kind(kind[1])
    return bool(re.search(r"""(?m)(?:^|^[{ ]{0,4}["']|, *")(loop|compose)["']? *:""", text))


def _is_kind(word: str) -> bool:
    return closest(word, (*KINDS, "program-node", "pattern"), 0.8) is not None
