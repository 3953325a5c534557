"""All that can be known and refused before a run's first request."""

from functools import lru_cache

from ..checker.rules import findings
from ..checker.syntax import expression_syntax
from ..ir.clauses import JUDGE_SLOT
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults, error
from ..ir.frozen import frozen
from ..ir.slots import Slot
from ..ir.source import Source
from ..ir.values import preview
from ..linker.catalog import Catalog, Entry, split_service
from ..linker.files import require_real_files
from ..linker.names import Names
from ..linker.plan import Plan, SeatTarget, Target
from ..linker.planner import make_plan
from ..linker.project import Project
from ..linker.survey import Survey
from ..runtime.budget import Budget
from ..runtime.children import require_sound, validate_input
from ..runtime.replies.source import ReplySource
from ..runtime.tools import require_served
from ..sandbox.client import Sandbox
from ..sandbox.validation import is_plain
from ..seats.spec import McpSpec
from .job import Job

_findings = lru_cache(maxsize=256)(findings)


@frozen(kw_only=True)
class Prepared:
    """A job that is ready to run, once. `target` is its document's path, and `warnings` grows as others are met."""

    job: Job
    project: Project
    target: str
    names: Names
    plan: Plan
    budget: Budget
    replies: ReplySource
    warnings: list[Diagnostic]

    @property
    def sources(self) -> list[Source]:
        return self.names.sources


def link(job: Job, project: Project, catalog: Catalog, budget: Budget, replies: ReplySource) -> tuple[Prepared, Survey]:
    """Resolve a job's names, and refuse it for whatever its documents and input show."""
    Faults(fault for code in job.questions for fault in expression_syntax(code)).raise_any()
    if not isinstance(job.input.value, dict):
        message = f"the input must be a mapping of names to values, not {preview(job.input.value, 60)}"
        raise error(Kind.INPUT, message, job.input.place, "write one `name: value` for each input")
    warnings: list[Diagnostic] = []

    def vet(entry: Entry) -> None:
        found = _findings(entry)
        warnings.extend(one for one in found if one.severity == "warning" and one.kind is not Kind.UNCHECKED)
        Faults(one for one in found if one.severity == "error" and not entry.exempt).raise_any()

    trusted = None if job.trusted is None else [tuple(key.split(".")) for key in job.trusted]
    names = Names(
        catalog,
        project.seats,
        user_input=job.input.value,
        trusted=trusted,
        assume_seats=job.remote or job.stand_in is not None,
        vet=vet,
    )
    name, service = split_service(job.target)
    entry = catalog.open(name, job.beside)
    with names.provenance.vouching(trusted or ()):
        root = names.root(entry, service)
        for slot in root.composite.slots:
            names.provenance.refuse_untrusted_binding(job.input.get(slot))
        require_real_files(root, job.input)
        plan = make_plan(names, root, job.input)
        survey = Survey(names, plan, project.limits.depth)
    survey.seats += (names.default("this metric needs a judge", one.span, JUDGE_SLOT) for one in job.statements)
    for linked in survey.plans:
        require_sound(names, linked, scripted=job.stand_in is not None)
    catalog.require_applied(job.required_sidecars, [entry.document for entry in names.entries.values()])
    target = entry.document.path + (service and f"#{service}")
    prepared = Prepared(
        job=job,
        project=project,
        target=target,
        names=names,
        plan=plan,
        budget=budget,
        replies=replies,
        warnings=warnings,
    )
    return prepared, survey


async def check_input(sandbox: Sandbox, survey: Survey) -> None:
    composites = [plan.composite for plan in survey.plans]
    if any(composite.templates for composite in composites):
        sandbox.prepare("templates")
    if not all(is_plain(schema.value) for composite in composites for schema in composite.schemas.values()):
        sandbox.prepare("validation")
    for plan in survey.plans:
        await validate_input(sandbox, plan)


async def open_seats(replies: ReplySource, survey: Survey) -> None:
    faults = Faults()
    for seat in survey.seats:
        with faults.collected():
            await replies.open(seat)
    if not faults:
        for plan in survey.plans:
            for name, targets in plan.slots.items():
                with faults.collected():
                    await _require_tools(replies, plan.composite.slots[name], targets)
    Faults(dict.fromkeys(faults)).raise_any()


async def _require_tools(replies: ReplySource, slot: Slot, targets: tuple[Target, ...]) -> None:
    """A slot that is no tool may only be handing a server on to one that is."""
    for target in targets:
        if isinstance(target, SeatTarget) and isinstance(target.spec, McpSpec):
            named_by_slot = slot.name if slot.tool is True else slot.tool
            name = target.spec.tool or (None if slot.list else named_by_slot)
            if name and (served := await replies.tools_of(target)) is not None:
                require_served(target, name, served)
