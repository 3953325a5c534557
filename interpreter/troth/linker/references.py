"""What a value that comes at run time may stand for. A slot stays that slot, and a stranger's text names nothing."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property

from msgspec import Struct

from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.source import Located
from ..ir.values import Json, Path, dotted, preview
from ..ir.wording import excerpt, listed
from .plan import Target

_LONGEST_NAME = 300
_USE_BIND = "pass such names in `bind`, or give `trusted=True` if all of the input is your own"


class Untrusted(Struct, frozen=True, eq=False, dict=True):
    """The input at `path`, less the parts that are `trusted`. With no path, it is what a model wrote for a tool."""

    value: Json
    path: Path | None = None
    trusted: Collection[Path] = ()

    def refuse(self, name: Located) -> None:
        """If it holds the name. A loop may have trimmed that, or changed its case."""
        if (path := self._places.get(_folded(name.value))) is None:
            return
        if self.path is None:
            message = f"a tool's arguments hold {preview(name.value, 60)}, which may not choose a seat or document"
            raise error(Kind.UNTRUSTED_NAME, message, name.place, "bind the tool's slots in a program")
        source = f"the input `{excerpt(dotted(path), 80)}`"
        if name.value == []:
            raise _not_trusted(f"{source} may leave a slot empty, but is not trusted to bind one", name)
        raise _not_trusted(
            f"{source} names `{excerpt(name.value, 60)}`, but is not trusted to name a seat or document", name
        )

    @cached_property
    def _places(self) -> dict[object, Path]:
        """Where each text, key and empty list stands. The input's own keys are the author's."""
        found: dict[object, Path] = {}
        stack = [(self.path or (), self.value)]
        while stack:
            path, part = stack.pop()
            if path in self.trusted:
                continue
            if isinstance(part, str) or part == []:
                found[_folded(part)] = path
            elif isinstance(part, list):
                stack += (((*path, index), item) for index, item in enumerate(part))
            elif isinstance(part, dict):
                stack += (((*path, key), item) for key, item in part.items())
                stack += (((*path, key), key) for key in part if path or self.path is None)
        return found


# Given a path in some value, what may have gone into that part of it.
Sources = Callable[[Path], Sequence[Untrusted]]


class Caller(Struct, frozen=True):
    """Whoever gives a composite its input: the user, or a loop.

    `references` are the slots that stand in that input, by path. `held` are those that text may stand for, so that
    making a string of a slot sheds none of its rules.
    """

    untrusted: Sources = lambda path: ()
    references: Mapping[Path, Target] = {}
    held: Mapping[str, tuple[Target, ...]] = {}

    def slot_for(self, name: Located) -> Target | None:
        """None is for text, which is then to be looked up. Raises if that is not the caller's to give."""
        if (exact := self.references.get(name.path)) and exact.name == name.value:
            return exact
        for source in self.untrusted(name.path):
            source.refuse(name)
        found = self.held.get(name.value, ()) if isinstance(name.value, str) else ()
        if len(found) > 1:
            slots = listed(dict.fromkeys(target.roles[-1].slot.name for target in found))
            message = f"`{name.value}` fills more than one slot ({slots}), and is handed on by its name alone"
            raise error(Kind.FORBIDDEN_TARGET, message, name.place, "bind the slot's own value straight to a slot")
        return found[0] if found else None


NOBODY = Caller()


def user(input: Json, trusted: Collection[Path] | None) -> Caller:
    """`trusted` holds the paths of the inputs that may name seats and documents; None means all of them."""
    if trusted is None:
        return NOBODY

    def untrusted(path: Path) -> Sequence[Untrusted]:
        if any(path[: len(one)] == one for one in trusted):
            return ()
        return [Untrusted(_part(input, path), path, trusted)]

    return Caller(cache(untrusted))


def refuse_binding(caller: Caller, value: Located) -> None:
    """Even one that names nothing, since an empty list would take away what a document has bound."""
    if value.value is not None and caller.untrusted(value.path):
        message = f"the input binds the slot `{dotted(value.path)}`, but is not trusted to name a seat or document"
        raise _not_trusted(message, value)


def by_name(targets: Iterable[Target]) -> dict[str, tuple[Target, ...]]:
    """A target that is an earlier one with a further role takes its place."""
    named: dict[str, tuple[Target, ...]] = {}
    for target in targets:
        others = (one for one in named.get(target.name, ()) if one.roles != target.roles[: len(one.roles)])
        named[target.name] = (*others, target)
    return named


def _part(value: Json, path: Path) -> Json:
    for key in path:
        if isinstance(value, list):
            if not isinstance(key, int):  # JavaScript finds an item under `"0"` too.
                return value
            value = value[key] if key < len(value) else None
        elif isinstance(value, dict):
            value = value.get(key)
    return value


def _folded(value: Json) -> object:
    return value.strip()[:_LONGEST_NAME].casefold() if isinstance(value, str) else () if value == [] else None


def _not_trusted(message: str, value: Located) -> TrothError:
    return error(Kind.UNTRUSTED_NAME, message, value.place, _USE_BIND)
