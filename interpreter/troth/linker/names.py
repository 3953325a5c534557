"""What a name stands for: a seat, a service, or a composite with what programs have bound to it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from ..documents import formats
from ..documents.conform import conform
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError, error, not_found
from ..ir.nodes import Composite, Document, Program, Service
from ..ir.slots import Slot
from ..ir.source import Located, Source, Span, written_at
from ..ir.values import Json, preview, strings_in
from ..ir.wording import closest, excerpt, listed, suggest
from ..loops.summary import summarise
from ..seats.providers import PROVIDERS
from ..seats.spec import HANDLE, HUMAN, NameOnlySpec, SeatSpec, from_address
from .catalog import Catalog, Entry, split_service
from .inputs import unknown_inputs
from .library import in_library
from .plan import CompositeTarget, SeatTarget, Target
from .references import Caller

_MOST_LEVELS = 64
Scope = Document | Caller


class Names:
    """One run's view of the catalog and the seats.

    With `assume_seats`, no seat is really called, so an undefined name may be taken for one;
    `checking` allows that on pinned slots and tools alone, which each project fills for itself, and collects the
    faults that need not stop the rest. `vet` sees each document as it is first named, and raises or gives warnings.
    `trusted` is the part of the run's input that may name seats and documents.
    """

    def __init__(
        self,
        catalog: Catalog,
        seats: Mapping[str, SeatSpec],
        *,
        trusted: Json = None,
        assume_seats: bool = False,
        checking: Faults | None = None,
        vet: Callable[[Entry], Iterable[Diagnostic]] = lambda entry: (),
    ) -> None:
        self.catalog = catalog
        self.seats = seats
        self.assume_seats = assume_seats
        self.entries: dict[str, Entry] = {}
        self.assumed: dict[str, Diagnostic] = {}
        self.warnings: list[Diagnostic] = []
        self._trusted = trusted
        self._checking = checking
        self._vet = vet
        self._root: Document | None = None
        self._targets: dict[tuple[str, str], Target] = {}
        self._resolving: list[tuple[str, str]] = []

    def for_run(self, trusted: Json) -> "Names":
        """A copy that knows what this one has looked up, and keeps to itself what it comes upon."""
        names = Names(self.catalog, self.seats, trusted=trusted, assume_seats=self.assume_seats, vet=self._vet)
        names.entries, names.assumed, names.warnings = self.entries.copy(), self.assumed.copy(), self.warnings.copy()
        names._root, names._targets = self._root, self._targets.copy()
        return names

    @property
    def sources(self) -> list[Source]:
        return [source for entry in self.entries.values() for source in entry.sources]

    def root(self, entry: Entry, service: str = "") -> CompositeTarget:
        """`service` picks one of a program's compositions."""
        self._root = document = self._admit(entry)
        if service:
            choices = list(document.services) if isinstance(document, Program) else []
            if service not in choices:
                raise error(
                    Kind.UNRESOLVED,
                    f"`{document.name}` has no service `{service}`",
                    document.span,
                    suggest(service, choices),
                )
        target = self.resolve(Located(service), document) if service else self._from_document(document.name, document)
        if isinstance(target, SeatTarget):
            help = "bind it to a slot of a composite, or in a program"
            raise error(Kind.USAGE, f"`{target.name}` is a service, and has no loop to run", document.span, help)
        return target

    def resolve(self, value: Located, scope: Scope, *, pinned: bool = False, tool: bool = False) -> Target:
        """A name or `{compose, with}` that a document holds, or that a caller gives."""
        if isinstance(value.value, dict):
            return self._compose(value, scope, None)
        if not isinstance(name := value.value, str):
            help = "give a name, or `{compose: NAME, with: {...}}`"
            raise error(Kind.INPUT, f"a slot cannot be bound to {preview(name, 60)}", value.place, help)
        if isinstance(scope, Caller) and (slot := scope.slot_for(value)):
            return slot
        home = self._home(value, scope)
        if spec := self._seat(value):
            return SeatTarget(name, spec)
        return self._document(value, home) or self._undefined(value, home, pinned, tool)

    def seat(self, value: Located, scope: Scope) -> SeatTarget:
        """A name that must be a seat's."""
        if isinstance(scope, Caller) and isinstance(slot := scope.slot_for(value), SeatTarget):
            return slot
        self._home(value, scope)
        return self._defined_seat(value)

    def _defined_seat(self, value: Located) -> SeatTarget:
        if spec := self._seat(value) or (HUMAN if value.value == HUMAN.name else None):
            return SeatTarget(value.value, spec)
        if self.assume_seats:
            return assumed_seat(value.value)
        usual = f"define it in troth.yaml, as in `seats: {{{value.value}: local}}`"
        raise error(
            Kind.NO_SEAT, f"no seat named `{value.value}`", value.place, suggest(value.value, self.seats, usual)
        )

    def default(self, need: str, span: Span | None, name: str = "default") -> SeatTarget:
        """The seat called `name`, else the default one."""
        for choice in (name, "default"):
            if choice in self.seats:
                return SeatTarget(choice, self.seats[choice])
        if self.assume_seats:
            return assumed_seat("default")
        help = "pass --model PROVIDER:MODEL (or --model local), or set `seats: {default: ...}` in troth.yaml"
        raise TrothError(not_found(Kind.NO_SEAT, "default", f"{need}, and there is no default seat", span, help))

    def bind(self, slot: Slot, value: Located, scope: Scope, pinned: bool) -> tuple[Target, ...]:
        if isinstance(value.value, list) and not slot.list:
            raise error(
                Kind.INPUT, f"the slot `{slot.name}` takes one name, not a list", value.place or slot.span, "give one"
            )
        return tuple(self.resolve(item, scope, pinned=pinned, tool=bool(slot.tool)) for item in value)

    def _home(self, value: Located, scope: Scope) -> Document | None:
        """The document beside which to look a name up. A reply must not make one up, so it must be written."""
        if not isinstance(scope, Caller):
            return scope
        if (name := value.value) in self._from_user:
            return self._root if self._root and not in_library(self._root.path) else None
        for entry in self.entries.values():
            if name in _written_in(entry.document):
                return entry.document
        message = f"the loop asked for `{excerpt(name, 60)}`, which neither the input nor a document names"
        raise error(Kind.FORBIDDEN_TARGET, message, value.place, "choose among names that the input lists")

    @cached_property
    def _from_user(self) -> set[str]:
        return set(strings_in(self._trusted))

    def _seat(self, value: Located) -> SeatSpec | None:
        if (name := value.value) in self.seats:
            return self.seats[name]
        spec = from_address(name)
        if spec and name != "local" and (name not in self._from_user or HANDLE.search(name)):
            help = "give the seat a name here, and define that name in troth.yaml"
            raise error(Kind.NO_SEAT, f"only the user can introduce the address `{name}`", value.place, help)
        return spec

    def _document(self, value: Located, scope: Document | None) -> Target | None:
        name = value.value
        if scope and name in scope.components and not self._is_composition(scope, name):
            return self._from_document(name, scope.components[name])
        if isinstance(scope, Program) and self._is_composition(scope, name):
            return self._once((scope.path, name), value, lambda: self._compose(scope.services[name], scope, name))
        if name != "default" and (path := self.catalog.find(name, scope.path if scope else None)):
            document = self._admit(self.catalog.load(path))
            # The `=` keeps a program apart from a composition of the same name within it.
            return self._once((path, f"={name}"), value, lambda: self._from_document(name, document))
        return None

    def _is_composition(self, scope: Document, name: str) -> bool:
        """Within a decorated service, its name means the service underneath."""
        written = scope.services.get(name) if isinstance(scope, Program) else None
        if written is None or written.value is None:
            return False
        shadows = "wraps" in written.value or written.value["compose"] == name
        return not (shadows and (scope.path, name) in self._resolving)

    def _once(self, key: tuple[str, str], value: Located, make: Callable[[], Target]) -> Target:
        if key not in self._targets:
            if key in self._resolving or len(self._resolving) > _MOST_LEVELS:
                chain = [name.lstrip("=") for _, name in (*self._resolving, key)]
                raise cycle_error(chain, value.place, circular=key in self._resolving)
            self._resolving.append(key)
            try:
                self._targets[key] = make()
            finally:
                self._resolving.pop()
        return self._targets[key]

    def _undefined(self, value: Located, scope: Document | None, pinned: bool, tool: bool) -> Target:
        name = value.value
        if name == "default":
            return self.default("a slot is bound to `default`", value.place)
        if name == HUMAN.name:
            return SeatTarget(name, HUMAN)
        is_checking = self._checking is not None
        if pinned:
            return assumed_seat(name) if is_checking else self._defined_seat(value)
        local = [*scope.components, *getattr(scope, "services", ())] if scope else []
        choices = {*self.seats, *local, *self.catalog.names(scope.path if scope else None)} - {name}
        bare = name.rpartition("/")[2]
        if (self.assume_seats or (tool and is_checking)) and not closest(bare, choices, 0.85) and "/" not in name:
            message = f"`{name}` is not defined; it is treated as a seat"
            self.assumed[name] = Diagnostic(Kind.STAND_IN, message, value.place, "define it before a real run")
            return assumed_seat(name)
        help = suggest(bare, choices, "define the seat in troth.yaml, or see `troth list`")
        if ":" in name:
            help = suggest(name.partition(":")[0], PROVIDERS)
        raise TrothError(not_found(Kind.UNRESOLVED, name, f"no seat or document named `{name}`", value.place, help))

    def _admit(self, entry: Entry) -> Document:
        if entry.document.path not in self.entries:
            self.warnings += self._vet(entry)
            self.entries[entry.document.path] = entry
        return entry.document

    def _from_document(self, name: str, document: Document) -> Target:
        if isinstance(document, Composite):
            return CompositeTarget(name, document)
        if isinstance(document, Service):
            if document.seat is None:  # The planner seats it, if it is used.
                return replace(assumed_seat(name), service=document)
            return SeatTarget(name, self.seat(written_at(document.seat, document.span), document).spec, document)
        assert isinstance(document, Program)
        base, faults = self._base(document.compose or entry_point(document), document), Faults()
        target = self._bound(base, document.bindings, document, faults)
        for slot, pin in document.pins.items():
            if slot not in target.composite.slots:
                message = f"`{target.composite.name}` has no slot `{slot}` to pin"
                faults.append(Diagnostic(Kind.INPUT, message, pin.key_place, suggest(slot, target.composite.slots)))
            elif pin != target.pins.get(slot, pin) and not self.entries[document.path].exempt:
                message = f"`{base.name}` already pins `{slot}` to {', '.join(target.pins[slot].value)}"
                faults.append(Diagnostic(Kind.PIN, message, pin.place, "remove this pin, or make the two agree"))
        if self._checking is None or self._resolving:  # Below the root, what is left would seem to lack more.
            faults.raise_any()
        else:
            self._checking += faults
        return replace(
            _taking(target, document.take) if document.take else target,
            name=name,
            pins={**document.pins, **target.pins},
            extra_config={**target.extra_config, **document.config},
            extra_clauses=target.extra_clauses + document.clauses,
            extra_definitions=target.extra_definitions + document.definitions,
        )

    def _base(self, name: Located, scope: Scope) -> CompositeTarget:
        if isinstance(scope, Caller) and isinstance(slot := scope.slot_for(name), CompositeTarget):
            return slot
        target = self._document(name, home := self._home(name, scope))
        if isinstance(target, CompositeTarget):
            return target
        choices = self.catalog.names(home.path if home else None).keys() - {name.value}
        help = suggest(name.value.rpartition("/")[2], choices, "`troth list` shows what there is")
        raise TrothError(not_found(Kind.UNRESOLVED, name.value, f"no composite named `{name.value}`", name.place, help))

    def _compose(self, written: Located, scope: Scope, name: str | None) -> CompositeTarget:
        conform(written, formats.COMPOSITION, "this binding")
        base, bindings = self._base(written.get("compose"), scope), written.get("with").entries()
        if "wraps" in written.value:
            slots = list(base.composite.slots.values())
            primary = next((slot for slot in slots if slot.primary or len(slots) == 1), None)
            if primary is None:
                message = f"`{base.name}` has no primary slot, so it cannot decorate a service"
                raise error(Kind.CANNOT_SERVE, message, written.place, "bind its slots by name")
            bindings[primary.name] = written.get("wraps")
        faults = Faults()
        target = replace(self._bound(base, bindings, scope, faults), name=name or base.name, span=written.place)
        faults.raise_any()
        return _taking(target, written.get("take")) if "take" in written.value else target

    def _bound(
        self, base: CompositeTarget, bindings: Mapping[str, Located], scope: Scope, faults: Faults
    ) -> CompositeTarget:
        faults += unknown_inputs(base, bindings)
        slots, values = dict(base.slots), dict(base.values)
        for key, value in bindings.items():
            if value.value is None:
                continue
            if not (slot := base.composite.slots.get(key)):
                values[key] = value
                continue
            try:
                if isinstance(scope, Caller):
                    refuse_if_fixed(base, slot, value)
                pinned = bool(slot.pin) or key in base.pins or key in getattr(scope, "pins", ())
                slots[key] = self.bind(slot, value, scope, pinned)
            except TrothError as fault:
                faults += fault.diagnostics
        return replace(base, slots=slots, values=values)


def _written_in(document: Document) -> set[str]:
    if isinstance(document, Composite):
        defaults = [
            [field.default for field in document.config.values()],
            [list(slot.default) for slot in document.slots.values()],
        ]
        return {*summarise(document.loop.text).strings, *strings_in(defaults)}
    if isinstance(document, Program):
        return set(strings_in([part.value for part in (*document.bindings.values(), *document.services.values())]))
    return set()


def refuse_if_fixed(target: CompositeTarget, slot: Slot, value: Located) -> None:
    if target.is_fixed(slot):
        message = f"the slot `{slot.name}` of `{target.composite.name}` is fixed, so no input may bind it"
        help = "bind it under `with` in a program, or change its `default` or the seat of that name"
        raise error(Kind.FIXED, message, value.key_place or slot.span, help)


def _taking(target: CompositeTarget, take: Located) -> CompositeTarget:
    """`take: true` takes the field that the composite calls its answer."""
    name, answer = target.composite.name, target.composite.answer
    if take.value is True and target.take:
        return target
    if take.value is True and answer is None:
        help = "name the field, as in `take: output`"
        raise error(Kind.CANNOT_SERVE, f"`{name}` does not say which field is its answer", take.place, help)
    for key in str(answer if take.value is True else take.value).split("."):
        schema = target.offered or {}
        fields = schema.get("properties", {})
        closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
        if (closed and key not in fields) or schema.get("type") in ("array", "string", "number", "boolean"):
            message = f"the result of `{name}` has no field `{key}` to take"
            raise error(Kind.CANNOT_SERVE, message, take.place, suggest(key, fields))
        target = replace(target, take=(*target.take, key), take_span=take.place)
    return target


def outline(catalog: Catalog, seats: Mapping[str, SeatSpec], name: str, beside: str | None = None) -> CompositeTarget:
    """The target as far as it is known without its input or any real seat."""
    document, service = split_service(name)
    return Names(catalog, seats, assume_seats=True).root(catalog.open(document, beside), service)


def assumed_seat(name: str) -> SeatTarget:
    return SeatTarget(name, NameOnlySpec(name=name))


def cycle_error(chain: list[str], span: Span | None, *, circular: bool) -> TrothError:
    if not circular:
        message = f"composites nest {len(chain) - 1} deep, past the limit"
        return error(Kind.CYCLE, message, span, "nest less, or raise `limits.depth`")
    circle = " -> ".join(chain[chain.index(chain[-1]) :])
    help = f"bind one of them to a seat; for the library's document of a name, write `std/{chain[-1]}`"
    return error(Kind.CYCLE, f"composites are bound in a circle: {circle}", span, help)


def _unused_compositions(program: Program) -> list[str]:
    """The compositions that no other one uses."""
    composed = {name: part.value for name, part in program.services.items() if part.value}
    used = {text for name, value in composed.items() for text in strings_in(value) if text != name}
    return [name for name in composed if name not in used] or list(composed)[:1]


def entry_point(program: Program) -> Located:
    names = _unused_compositions(program)
    if len(names) == 1:
        return program.services[names[0]].holding(names[0])
    if not names:
        help = "troth does not wire services together: bind them to a composite's slots with `compose` and `with`"
        raise error(Kind.UNSUPPORTED, f"`{program.name}` lists services, but no composite", program.span, help)
    help = f"run one of {listed(names)} as {program.path}#NAME, or name one with `compose`"
    raise error(Kind.UNSUPPORTED, f"`{program.name}` has several separate composites", program.span, help)


def separate_services(document: Document) -> list[str]:
    """The choices, where a program leaves it to its user which one to run."""
    names = _unused_compositions(document) if isinstance(document, Program) and not document.compose else []
    return names if len(names) > 1 else []
