"""A job, the program that it compiles to, and all that is refused before a run sends anything."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from ..checker.rules import findings
from ..checker.syntax import expression_syntax
from ..ir.clauses import JUDGE_SLOT
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults, TrothError, error
from ..ir.nodes import Composite
from ..ir.slots import Reader, Schema, alternatives, placed_in
from ..ir.source import Code, Located, Source
from ..ir.values import Json, as_number, compact, digest, preview
from ..ir.wording import suggest
from ..linker.catalog import Catalog, Entry, split_service
from ..linker.files import require_real_files
from ..linker.inputs import settle_values, type_of
from ..linker.names import Names
from ..linker.plan import CompositeTarget, Plan, SeatTarget
from ..linker.planner import make_plan
from ..linker.project import Project
from ..linker.references import Caller, refuse_binding, user
from ..linker.survey import Survey, linking_inputs
from ..rules.cap import Cap
from ..runtime.budget import Budget
from ..runtime.children import require_sound, validate_input
from ..runtime.replies.reused import Bought
from ..runtime.replies.scripted import Script, StandIn
from ..runtime.replies.source import ReplySource
from ..runtime.tools import require_served
from ..sandbox.client import Sandbox
from ..sandbox.validation import is_plain
from ..seats.spec import McpSpec

_MOST_PROGRAMS = 256
_findings = lru_cache(maxsize=256)(findings)


class Job(Struct, frozen=True, kw_only=True):
    """A document to run, with its input."""

    # A name or a path, perhaps with `#service`, relative to the file `beside`.
    target: str
    beside: str | None = None
    input: Located
    # The dotted keys of the inputs that may name seats and documents. None means all of them.
    trusted: tuple[str, ...] | None = None
    # With one, no real seat is opened.
    stand_in: StandIn | None = None
    # Another machine will run it, on seats of its own.
    remote: bool = False
    # Evaluated like checks once the run is `ok`. They may also read the names in `data`.
    questions: tuple[Code, ...] = ()
    data: Mapping[str, Json] = {}
    # Code that the questions share.
    definitions: str = ""
    # Put to the judge once the run is `ok`. Their answers follow those of the questions.
    statements: tuple[Code, ...] = ()
    # The paths of sidecars that were asked for by name, and so must apply to something.
    required_sidecars: tuple[str, ...] = ()
    # Whether the questions are also put to a result that is a declared failure.
    questions_failure: bool = False
    # Whether listeners hear each reply's text as it arrives.
    streams: bool = False
    # Its stand-in foretells a real run, so the seats' sizes and the project's privacy still count.
    dry: bool = False
    # Replies of earlier runs, and the path of the journal that they are from, for a resume to find them again.
    reuse: Sequence[Bought] = ()
    reuses: str | None = None
    # By slot, what a Python caller asks of its replies: their schema, and what its type makes of each.
    schemas: Mapping[str, Json] = {}
    readers: Mapping[str, Reader] = {}
    # The inputs that are exact numbers, written as text.
    decimals: tuple[str, ...] = ()

    @property
    def is_scored(self) -> bool:
        return bool(self.questions or self.statements)

    @property
    def real_seats(self) -> bool:
        return self.stand_in is None or self.dry

    @property
    def script(self) -> Json:
        """The scripted replies as they were written, if the job has any."""
        return self.stand_in.replies.value if isinstance(self.stand_in, Script) else None


class Program(Struct, frozen=True, kw_only=True, eq=False):
    """A document with its bindings, linked and checked: all that does not depend on a run's data.

    `target` is the document's path, and `plan` has no values. `seats` are those that it is known to need, and `served`
    the tools that it needs of MCP servers.
    """

    target: str
    names: Names
    plan: Plan
    seats: Sequence[SeatTarget]
    served: Sequence[tuple[SeatTarget, str]]
    # What the sandbox's worker will have to import.
    modules: Sequence[str]
    # A cap that outlasts a run, if it has one.
    cap: Cap | None


class Prepared(Struct, frozen=True, kw_only=True):
    """A program with its input, ready to run once. `names` grows as other documents are met."""

    job: Job
    project: Project
    program: Program
    names: Names
    user: Caller
    plan: Plan
    budget: Budget
    replies: ReplySource

    @property
    def sources(self) -> list[Source]:
        return self.names.sources


class Compiler:
    """The programs of one project and catalog. Jobs share one if they differ only in their data."""

    def __init__(self, project: Project, catalog: Catalog) -> None:
        self._project = project
        self._catalog = catalog
        self._roots: dict[object, list[str]] = {}
        self._programs: dict[object, Program] = {}

    async def prepare(self, job: Job, budget: Budget, replies: ReplySource, sandbox: Sandbox) -> Prepared:
        """Raises for whatever the documents and the input show."""
        if not isinstance(given := job.input.value, dict):
            message = f"the input must be a mapping of names to values, not {preview(given, 60)}"
            raise error(Kind.INPUT, message, job.input.place, "write one `name: value` for each input")
        if job.decimals:
            job = replace(job, input=Located(given := self._with_numbers(job)), decimals=())
        paths = None if job.trusted is None else [tuple(key.split(".")) for key in job.trusted]
        trusted = given if paths is None else [job.input.at(path).value for path in paths]
        caller, children = user(given, paths), list[Plan]()
        if known := self._programs.get(self._key(job)):
            program = known
            require_real_files(program.plan.target, job.input)
            values, faults = settle_values(program.plan.target, job.input.entries(), ())
            Faults(faults).raise_any()
            plan = replace(program.plan, values=values)
        else:
            program, (plan, *children) = self._compile(job, caller, trusted)
        for module in program.modules:
            sandbox.prepare(module)
        for one in (plan, *children):
            await validate_input(sandbox, one)
        if not known:
            self._keep(job, program)
        names = program.names.for_run(trusted)
        return Prepared(
            job=job,
            project=self._project,
            program=program,
            names=names,
            user=caller,
            plan=plan,
            budget=budget,
            replies=replies,
        )

    def _with_numbers(self, job: Job) -> dict[str, Json]:
        """Where the document wants a number, and one can hold the value exactly."""
        name, service = split_service(job.target)
        names = Names(self._catalog, self._project.seats, assume_seats=True)
        root, given = names.root(self._catalog.open(name, job.beside), service), dict(job.input.value)
        for key in job.decimals:
            types, number = alternatives(type_of(root, key)), as_number(given[key])
            if number is not None and "string" not in types and {"number", "integer"} & {*types}:
                given[key] = number
        return given

    def _key(self, job: Job) -> object:
        given = job.input.value
        linking = [given.get(name) for name in self._roots.get((job.target, job.beside), ())]
        stand_ins = job.remote, job.stand_in is None
        extras = job.questions, job.statements, job.required_sidecars, bool(job.schemas) and compact(job.schemas)
        names = frozenset([name for name, value in given.items() if value is not None])
        return (
            job.target,
            job.beside,
            job.trusted,
            stand_ins,
            extras,
            names,
            linking.count(None) < len(linking) and digest(compact(linking)),
        )

    def _keep(self, job: Job, program: Program) -> None:
        if (job.target, job.beside) not in self._roots:
            self._roots[job.target, job.beside] = linking_inputs(program.plan.target)
        self._programs[self._key(job)] = program
        if len(self._programs) > _MOST_PROGRAMS:
            del self._programs[next(iter(self._programs))]

    def _compile(self, job: Job, caller: Caller, trusted: Json) -> tuple[Program, list[Plan]]:
        """With the plans that the job's own input gives, from the root down."""
        Faults(fault for code in job.questions for fault in expression_syntax(code)).raise_any()
        scripted, catalog = job.stand_in is not None, self._catalog
        names = Names(catalog, self._project.seats, trusted=trusted, assume_seats=job.remote or scripted, vet=_vet)
        name, service = split_service(job.target)
        entry = catalog.open(name, job.beside)
        root = _with_schemas(names.root(entry, service), job.schemas)
        for slot in root.composite.slots:
            refuse_binding(caller, job.input.get(slot))
        require_real_files(root, job.input)
        plan = make_plan(names, root, job.input, caller)
        survey = Survey(names, plan, caller, self._project.limits.depth)
        judges = [names.default("this metric needs a judge", one.span, JUDGE_SLOT) for one in job.statements]
        for linked in survey.plans:
            require_sound(names, linked, scripted=scripted)
        catalog.require_applied(job.required_sidecars, [entry.document for entry in names.entries.values()])
        guards = (rule for linked in survey.plans for clause in linked.target.clauses for rule in clause.guards)
        program = Program(
            cap=next((rule for rule in guards if isinstance(rule, Cap) and rule.period != "run"), None),
            target=entry.document.path + (service and f"#{service}"),
            names=names.for_run(None),
            plan=replace(plan, values={}),
            seats=list({(one.spec, id(one.pin)): one for one in (*survey.seats, *judges)}.values()),
            served=[found for linked in survey.plans for found in _served(linked)],
            modules=list(_modules([linked.composite for linked in survey.plans])),
        )
        return program, survey.plans


def _with_schemas(root: CompositeTarget, schemas: Mapping[str, Json]) -> CompositeTarget:
    """A caller adds to what the document asks of a reply, and takes nothing from it."""
    composite, added = root.composite, {}
    for name, schema in schemas.items():
        if name not in composite.slots:
            message = f"`schemas` names `{name}`, which is no slot of `{composite.name}`"
            raise error(Kind.USAGE, message, None, suggest(name, composite.slots))
        fillers = root.slots.get(name, ())
        own = root.reply_schema(name, fillers[0]) if fillers else composite.reply_schema(composite.slots[name])
        if own:
            schema, parts = deepcopy(schema), schema.get("allOf", [])
            schema["allOf"] = [*parts, placed_in(schema, own.value, name, f"#/allOf/{len(parts)}")]
        added[name] = Schema(schema, composite.slots[name].span)
    return replace(root, composite=replace(composite, schemas={**composite.schemas, **added})) if added else root


async def open_seats(replies: ReplySource, program: Program) -> None:
    faults = Faults()
    for seat in program.seats:
        try:
            await replies.open(seat)
        except TrothError as fault:
            faults += fault.diagnostics
    for seat, name in () if faults else program.served:
        with faults.collected():
            if (served := await replies.tools_of(seat)) is not None:
                require_served(seat, name, served)
    Faults(dict.fromkeys(faults)).raise_any()


def _vet(entry: Entry) -> list[Diagnostic]:
    found = _findings(entry)
    Faults(one for one in found if one.severity == "error" and not entry.exempt).raise_any()
    return [one for one in found if one.severity == "warning" and one.kind is not Kind.UNCHECKED]


def _modules(composites: list[Composite]) -> Iterator[str]:
    if any(composite.templates for composite in composites):
        yield "templates"
    if not all(is_plain(schema.value) for composite in composites for schema in composite.schemas.values()):
        yield "validation"


def _served(plan: Plan) -> Iterator[tuple[SeatTarget, str]]:
    """A slot that is no tool may only be handing a server on to one that is."""
    for slot, targets in ((plan.composite.slots[name], targets) for name, targets in plan.slots.items()):
        named_by_slot = None if slot.list else slot.name if slot.tool is True else slot.tool
        for target in targets:
            if isinstance(target, SeatTarget) and isinstance(target.spec, McpSpec):
                yield from ((target, name) for name in [target.spec.tool or named_by_slot] if name)
