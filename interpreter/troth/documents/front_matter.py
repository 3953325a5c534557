"""Front matter: any key of the YAML form, and the shapes that other dialects give some of them."""

from ..ir.codes import Kind
from ..ir.errors import Faults, error
from ..ir.located import Located
from ..ir.source import Source
from ..ir.values import compact
from .outline import Block
from .services import add_services, quote_decorators
from .tree import Tree
from .yaml_reader import read_yaml

# Other dialects write these for readers and for other runtimes.
_DOCUMENTATION = ("role", "shape", "delegates", "prohibited", "state", "persist", "author", "license", "tags")


def read_matter(source: Source, matter: Block, faults: Faults) -> Located:
    text = quote_decorators(matter.text) if "\nservices:" in matter.text else matter.text
    return read_yaml(source, text, matter.line, faults)


def read_front_matter(tree: Tree, matter: Located) -> None:
    if not isinstance(matter.value, dict | None):
        raise error(Kind.STRUCTURE, "expected `key: value` lines", matter.span, "start with `name:` and `kind:`")
    for key, part in matter.entries().items():
        with tree.errors.skipping(compact(part.value)):
            _read_key(tree, key, part)


def _read_key(tree: Tree, key: str, part: Located) -> None:
    if key == "slots" and isinstance(part.value, list):
        _read_slot_list(tree, part)
    elif key == "services" and part.value is not None:
        add_services(tree, part)
    elif key in ("invariants", "ensures") and isinstance(part.value, list):
        tree.graft((key,), part.holding([_rejoined(item.value) for item in part]))
    elif key not in _DOCUMENTATION:
        tree.graft((key,), part)


def _rejoined(item: object) -> object:
    """A sentence with a colon in it parses as a mapping of one."""
    if isinstance(item, dict) and len(item) == 1:
        [(key, rest)] = item.items()
        if key != "text" and (" " in key or not key.islower()) and isinstance(rest, str):
            return f"{key}: {rest}"
    return item


def _read_slot_list(tree: Tree, slots: Located) -> None:
    tree.put(("slots",), {}, slots.span)
    for slot in slots:
        name = slot if isinstance(slot.value, str) else slot.get("name")
        if not isinstance(name.value, str):
            raise error(Kind.STRUCTURE, "this slot has no `name`", slot.span, "write the slots as a mapping by name")
        tree.add(("slots", name.value), {}, name.span)
        details = {} if slot is name else slot.entries()
        if isinstance(slot.get("contract").value, dict):
            details |= details.pop("contract").entries()
        for key, part in details.items():
            if key != "name":
                tree.graft(("slots", name.value, key), part)
