"""The Invariants and Ensures sections."""

import re
from dataclasses import replace

from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import error
from ..ir.values import Path
from .outline import Item, Section
from .phrases import labelled, one_slip, split_commas, unticked
from .tree import Tree

_ENFORCEMENTS = ("check", "hide", "independent", "judge", "note")
# These words also begin English sentences, so they count only with every part in backticks.
_NAMES = r"`[^`]+`(?:,\s*`[^`]+`)*"
_FULL_FORMS = {
    "isolate": re.compile(rf"{_NAMES}\s+from\s+{_NAMES}\.?"),
    "never": re.compile(rf"(?P<expression>`.+`)\s+to\s+(?P<sinks>{_NAMES})\.?", re.DOTALL),
    "allow": re.compile(rf"(?P<slots>{_NAMES})\s+if\s+(?P<expression>`.+`)\.?", re.DOTALL),
}
_STRAY = re.compile(r"^\s*(?:[-*]\s*)?(check|hide|independent|judge):\s*`", re.MULTILINE)


def read_clauses(tree: Tree, section: Section) -> None:
    # A promise written as a paragraph is still a promise, and is reported.
    prose = [Item(block.text, block.line) for block in section.paragraphs if block.text.lower().strip(".") != "none"]
    path: Path | None = None
    for item in section.items or prose:
        earlier, keys = len(tree.damage.faults), _enforcements(tree, item)
        with tree.damage.skipping():
            _refuse_stray(tree, item, skip=0)
        if path and _STRAY.match(item.text):  # It was meant for the clause above.
            tree.put((*path, "note"), None, tree.source.find(item.line))
        wording = replace(item, items=[sub for sub, key in zip(item.items, keys, strict=True) if not key])
        span = tree.source.find(item.line, item.text)
        path = tree.append((section.name,), {"text": wording.whole}, span)
        for sub, key in zip(item.items, keys, strict=True):
            with tree.damage.skipping():
                if key:
                    _read_enforcement(tree, path, key, sub)
        if len(tree.damage.faults) > earlier:  # It is not known to be unchecked.
            tree.put((*path, "note"), None, span)


def _enforcements(tree: Tree, clause: Item) -> list[str | None]:
    """What each sub-item is, unless it is prose. `otherwise:` is English, except beside an `allow`."""
    keys: list[str | None] = [None] * len(clause.items)
    for at, sub in enumerate(clause.items):
        with tree.damage.skipping():
            keys[at] = _enforcement(tree, sub)
    if "allow" not in keys:
        return keys
    for nested in (nested for sub in clause.items for nested in sub.items if _is_otherwise(nested)):
        place = tree.source.find(nested.line)
        message, help = "this `otherwise:` is indented too far", "line it up with its `allow:`"
        tree.damage.faults.append(Diagnostic(Kind.STRUCTURE, message, place, help))
    return ["otherwise" if _is_otherwise(sub) else key for sub, key in zip(clause.items, keys, strict=True)]


def _is_otherwise(item: Item) -> bool:
    return (labelled(item.text) or ("",))[0].lower() == "otherwise"


def _refuse_stray(tree: Tree, item: Item, skip: int) -> None:
    """An enforcement that Markdown took for more prose would never run."""
    stray = _STRAY.search(item.text, skip) or (None if skip else re.match(r"(check|hide|independent):", item.text))
    if stray:
        span = tree.source.find(item.line + item.text.count("\n", 0, stray.start(1)), stray[1])
        help = f"write it as `- {stray[1]}: ...`, indented by two spaces under its clause"
        raise error(Kind.STRUCTURE, f"`{stray[1]}:` is not a sub-item of a clause", span, help)
    for sub in item.items:
        for nested in sub.items:
            _refuse_stray(tree, nested, skip=0)


def _enforcement(tree: Tree, item: Item) -> str | None:
    label, rest = labelled(item.text) or ("note" if item.flat.lower() == "note" else "", "")
    if label in _ENFORCEMENTS:
        return label
    if form := _FULL_FORMS.get(label.lower()):
        return label.lower() if form.fullmatch(rest) else None
    # `Judge: decides` and `none: nobody agrees` are English, unless code follows.
    if label and not rest.startswith("`") and (not label.islower() or one_slip(label, "note")):
        return None
    if label.lower() in _ENFORCEMENTS:
        return label.lower()
    span = tree.source.find(item.line, label)
    if known := next((name for name in _ENFORCEMENTS if one_slip(label.lower(), name)), None):
        raise error(Kind.STRUCTURE, f"unknown enforcement `{label}`", span, f"did you mean `{known}`?")
    if bare := re.match(r"(check|hide|independent|judge) `", item.text):
        raise error(Kind.STRUCTURE, f"`{bare[1]}` lacks its colon", span, f"write `{bare[1]}:`")
    return None


def _read_enforcement(tree: Tree, clause: Path, key: str, item: Item) -> None:
    _refuse_stray(tree, item, skip=1)
    _, text = labelled(item.text) or ("", "")
    line = item.line
    if not text and item.fences:
        text, line = item.fences[0].text.strip(), item.fences[0].line
    if key == "note":
        tree.put((*clause, key), " ".join(text.split()), tree.source.find(line, key))
        return
    if key == "never" and (form := _FULL_FORMS[key].fullmatch(text)):
        values = unticked(form["expression"])
        if values == form["expression"]:  # Several, each in backticks of its own.
            values = ", ".join(map(unticked, split_commas(values)))
        place = tree.source.find(line, f"{key}:").narrow(values.split("\n")[0])
        tree.append((*clause, key), f"{values} to {' '.join(form['sinks'].split())}", place)
        return
    if key == "allow" and (form := _FULL_FORMS[key].fullmatch(text)):
        text = f"{form['slots']} if {unticked(form['expression'])}"
        tree.append((*clause, key), text, tree.source.find(line, f"{key}:"))
        return
    text = unticked(text.removesuffix(".") if key == "isolate" else text)
    if key != "check" and text.startswith("`"):
        text = text.replace("`", "")
    tree.append((*clause, key), text, tree.source.find(line, f"{key}:").narrow(text.split("\n")[0]))
