"""Deciding what a call calls: a closure, a class or a built-in."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec import Struct, field
from msgspec.structs import replace
from tree_sitter import Node as Syntax

from . import core
from .builtins import promises, table, texts
from .builtins.invocation import Invocation, Machine, Row, Table
from .control import Path
from .core import Unknown
from .heap import CALLABLE, LISTS, RECORDS, Object, Part, Sort
from .prototypes import LIST_NAMES, NUMBER_NAMES, OBJECT_NAMES, STRING_NAMES, words
from .tasks import Waiter
from .values import (
    CLEAN,
    COMPUTED,
    IS_ABSENT,
    IS_BOOLEAN,
    IS_INHERITED,
    IS_PROTOTYPE,
    NOTHING,
    STRING,
    UNDEFINED,
    Labels,
    Listing,
    Value,
    join,
    reference,
)

_WHICH_FUNCTION = "it decides what this call does"
_FROM_PROTOTYPE = "a call of what a computed key may have found on a prototype"
# No constructor or function has a method of these names, and a prototype is frozen.
_OF_VALUES = (STRING_NAMES | LIST_NAMES) - OBJECT_NAMES - {"keys", "values", "entries"}
_OF_VALUES |= words("get set add has delete clear test toFixed")


class Receivers(Struct):
    """What a method's name finds: the loop's own functions, built-ins by row, or what cannot be called."""

    labels: Labels
    own: Value = NOTHING
    rows: dict[Row, Value] = field(default_factory=lambda: defaultdict(lambda: NOTHING))
    may_fail: bool = False


class Calling:
    """`run` runs the body of one of the loop's own functions."""

    def __init__(self, machine: Machine, run: Callable[[core.Function, int, Invocation], Value]) -> None:
        self.memory, self.control, self.properties = machine.memory, machine.control, machine.properties
        self._machine, self._run = machine, run

    def apply(
        self, at: Syntax, callee: Value, arguments: Listing, this: Value = UNDEFINED, waiter: Waiter = None
    ) -> Value:
        call = Invocation(self._machine, at, this, arguments, waiter)
        return self.control.either(at, callee.labels, *self._functions(call, callee), why=_WHICH_FUNCTION)

    def apply_method(self, found: Receivers, call: Invocation) -> Value:
        if found.may_fail:
            self.control.may_throw(call.at, found.labels)
        paths = self._functions(call, found.own.labelled(found.labels))
        paths += (partial(self._built_in, row, replace(call, this=this)) for row, this in found.rows.items())
        return self.control.either(call.at, found.labels, *paths, why=_WHICH_FUNCTION)

    def construct(self, at: Syntax, callee: Value, arguments: Listing) -> Value:
        call, paths = Invocation(self._machine, at, UNDEFINED, arguments, None), list[Path]()
        for address, found in self.memory.objects(callee):
            if isinstance(found.detail, core.Class):
                paths.append(partial(self._instance, found.detail, address, call))
            elif found.sort is Sort.BUILT_IN and (row := table.CONSTRUCTORS.get(str(found.detail))):
                paths.append(partial(self._built_in, row, call))
        if callee.kinds or callee.constants or len(paths) < len(callee.objects):
            raise Unknown(at, "`new` of what may be neither a class nor a known built-in")
        return self.control.either(at, callee.labels, *paths, why=_WHICH_FUNCTION)

    def _functions(self, call: Invocation, callee: Value) -> list[Path]:
        if callee.kinds & IS_INHERITED:
            raise Unknown(call.at, _FROM_PROTOTYPE)
        paths: list[Path] = []
        for address, found in self.memory.objects(callee, *CALLABLE):
            if isinstance(found.detail, core.Function):
                paths.append(partial(self._run, found.detail, address, call))
            elif found.sort is Sort.SETTLER:
                paths.append(
                    partial(promises.settle, self._machine, call.at, found.part(Part.ITEMS), found.detail, call[0])
                )
            elif found.sort is Sort.BUILT_IN and found.detail in self._machine.secrets.subject.excepts:
                paths.append(partial(self._machine.secrets.release, call.at, str(found.detail), call.arguments))
            elif found.sort is Sort.BUILT_IN and (row := table.FUNCTIONS.get(str(found.detail))):
                paths.append(partial(self._built_in, row, call))
            elif found.sort is Sort.BUILT_IN:
                raise Unknown(call.at, f"`{found.detail}` without `new`")
        if callee.kinds or callee.constants or len(paths) < len(callee.objects):
            self.control.may_throw(call.at, callee.labels)
        return paths

    def _built_in(self, row: Row, call: Invocation) -> Value:
        outer, self.memory.context = self.memory.context, self.memory.number(call.at.id, row)
        result = row(call)
        self.memory.context = outer
        return result

    def _instance(self, class_: core.Class, closure: int, call: Invocation) -> Value:
        prototype = self.memory.object(closure).part(Part.PROTOTYPE)
        this = self.memory.allocate(call.at, Object(Sort.PLAIN, {Part.PROTOTYPE: prototype}), closure)
        self._run(class_.fields, closure, replace(call, this=this, arguments=Listing()))
        returned = self._run(class_.constructor, closure, replace(call, this=this)) if class_.constructor else NOTHING
        if returned.objects or returned.kinds & IS_INHERITED:
            raise Unknown(call.at, "a constructor that returns an object")
        return this

    def receivers(self, at: Syntax, subject: Value, name: str) -> Receivers:
        found = Receivers(subject.labels)

        def inherit(this: Value, methods: Table, names: frozenset[str] | None) -> None:
            if row := methods.get(name):
                found.rows[row] = join(found.rows[row], this)
            elif names is None or name in names:
                raise Unknown(at, f"the built-in method `{name}`")
            else:
                found.may_fail = True

        if subject.kinds & IS_INHERITED:
            if name not in _OF_VALUES:
                raise Unknown(at, _FROM_PROTOTYPE)
            found.may_fail = True
            if subject.kinds & IS_PROTOTYPE:  # That of arrays is an empty one.
                inherit(
                    self.memory.new_list(at, Listing(), "prototype", many=True), table.METHODS[Sort.LIST], LIST_NAMES
                )
        if subject.may_be_string or any(self.memory.objects(subject, Sort.SLOT)):
            inherit(STRING.labelled(self.properties.identity(subject)), texts.STRING_METHODS, STRING_NAMES)
        if subject.may_be_number or subject.kinds & IS_BOOLEAN:
            inherit(COMPUTED, texts.NUMBER_METHODS, NUMBER_NAMES)
        for address, owner in self.memory.objects(subject):
            if owner.sort in RECORDS and not self._has_own(found, owner, name):
                if owner.sort in LISTS:
                    inherit(reference(address), table.METHODS[Sort.LIST], LIST_NAMES)
                if owner.sort is not Sort.LIST:
                    inherit(reference(address), table.METHODS[Sort.PLAIN], OBJECT_NAMES)
            elif owner.sort not in (*RECORDS, Sort.SLOT):
                inherit(reference(address), table.METHODS.get(owner.sort, {}), None)
        return found

    def _has_own(self, found: Receivers, owner: Object, name: str) -> bool:
        """Adds what the object may itself hold under the name. Returns whether it surely does."""
        own, prototype = owner.field(name), owner.part(Part.PROTOTYPE)
        surely = not own.kinds & IS_ABSENT
        if not surely and prototype.objects:
            inherited = self.properties.get_named(prototype, name)
            # Every prototype leads to the same `hasOwnProperty`.
            own = join(own, inherited.without(IS_INHERITED) if name == "hasOwnProperty" else inherited)
        if (held := own.without(IS_ABSENT)).possible:
            found.own = join(found.own, held._replace(labels=CLEAN))
            found.labels |= held.labels
        return surely
