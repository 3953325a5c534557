"""The slots that a loop has handed down. They arrive as names, and must keep their roles."""

from collections.abc import Iterable, Mapping
from dataclasses import field

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.frozen import frozen
from ..ir.located import Located
from ..ir.values import Path
from ..ir.wording import listed
from .plan import Target


@frozen(slots=True)
class Loans:
    """`at` holds those whose own values stand at a path of an input. Any other is known only by its name."""

    at: Mapping[Path, Target] = field(default_factory=dict)
    named: Mapping[str, tuple[Target, ...]] = field(default_factory=dict)

    def find(self, value: Located) -> Target | None:
        if (exact := self.at.get(value.path)) and exact.name == value.value:
            return exact
        found = self.named.get(value.value, ()) if isinstance(value.value, str) else ()
        if len(found) > 1:
            slots = listed(dict.fromkeys(target.roles[-1].slot.name for target in found))
            message = f"`{value.value}` fills more than one slot ({slots}), and is handed on by its name alone"
            raise error(Kind.FORBIDDEN_TARGET, message, value.place, "bind the slot's own value straight to a slot")
        return found[0] if found else None


def by_name(targets: Iterable[Target]) -> dict[str, tuple[Target, ...]]:
    """A target that is an earlier one with a further role takes its place."""
    named: dict[str, tuple[Target, ...]] = {}
    for target in targets:
        others = (one for one in named.get(target.name, ()) if one.roles != target.roles[: len(one.roles)])
        named[target.name] = (*others, target)
    return named
