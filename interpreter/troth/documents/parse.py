"""A file of any dialect to IR."""

import re
from functools import lru_cache
from typing import NamedTuple

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import error
from ..ir.limits import DOCUMENT_LINES
from ..ir.nodes import Document, Service, Sidecar
from ..ir.source import Source
from ..ir.wording import closest
from .build import build, build_sidecar, kind_of
from .formats import KINDS
from .front_matter import read_front_matter
from .markdown import assemble
from .outline import split_front_matter
from .rendered import TABLE_HEAD, rewrite
from .services import quote_decorators
from .tree import Tree
from .yaml_reader import read_yaml

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".md", *YAML_SUFFIXES, ".txt")
_COMPANION = re.compile(r"\.(contract|test|eval)\.ya?ml$", re.IGNORECASE)
_KIND_LINE = re.compile(r"^kind: *[\"']?([\w-]+)", re.MULTILINE)


class Parsed(NamedTuple):
    document: Document
    warnings: tuple[Diagnostic, ...]


def companion_kind(path: str) -> str | None:
    """`contract`, `test` or `eval`, for a file that goes with a document."""
    match = _COMPANION.search(path)
    return match[1].lower() if match else None


@lru_cache(maxsize=256)
def parse_document(source: Source) -> Parsed:
    if len(source.lines) > DOCUMENT_LINES:
        message = f"{source.path} is longer than the limit of {DOCUMENT_LINES:,} lines"
        raise error(Kind.TOO_LARGE, message, None, "split it, or pass the bulk of it as input")
    tree = Tree(source, source.find(1))
    path = source.path.lower()
    if kind := companion_kind(path):
        help = {"contract": "pass it with --contract"}.get(kind, f"run it with `troth {kind}`")
        raise error(Kind.USAGE, f"{source.path} is a {kind} file, not a document", None, help)
    if path.endswith((*YAML_SUFFIXES, ".json")):
        read_front_matter(tree, read_yaml(source))
        return Parsed(build(tree.located, {}), ())
    if path.endswith(".txt"):
        body = rewrite(tree)
    else:
        matter, body = split_front_matter(source)
        if matter:
            _refuse_foreign_kind(source, matter.text, matter.line)
            text = quote_decorators(matter.text) if "\nservices:" in matter.text else matter.text
            read_front_matter(tree, read_yaml(source, text, matter.line))
    assembly = assemble(tree, body)
    services = (build(component.located, {}) for component in assembly.components)
    components = {service.name: service for service in services if isinstance(service, Service)}
    return Parsed(build(tree.located, components), tuple(assembly.warnings))


def _refuse_foreign_kind(source: Source, matter: str, first_line: int) -> None:
    """Before the rest is parsed, since some kinds that troth does not run are not even YAML."""
    if line := _KIND_LINE.search(matter):
        kind_of(read_yaml(source, f"kind: {line[1]}", first_line + matter.count("\n", 0, line.start())))


def parse_sidecar(source: Source) -> Sidecar:
    return build_sidecar(read_yaml(source))


def looks_like_document(source: Source) -> bool:
    """Without parsing, so that a damaged document is still reported rather than skipped."""
    path, text = source.path.lower(), source.text
    if path.endswith(".txt"):
        return bool(TABLE_HEAD.search(text[:2000]))
    if path.endswith(".md"):
        matter = re.match(r"(?s)(?:\s|# [^\n]*\n)*---[ \t]*\n(.*?)(?:\n---|\Z)", text)
        if not matter or not re.search(r"(?m)^(kind|loop|compose):", matter[1]):
            unfenced = re.sub(r"(?ms)^(`{3,}).*?^\1", "", text)
            return bool(re.search(r"(?im)^#{2,3} delegation( loop)?\s*$", unfenced) and (matter or "rlm(" in text))
        text = matter[1]
    if kind := _KIND_LINE.search(text):
        return "apiVersion:" not in text and bool(closest(kind[1], (*KINDS, "program-node", "pattern"), 0.8))
    return bool(re.search(r"^(loop|compose):", text, re.MULTILINE))
