"""All that can be known and refused before a run's first request."""

import os
from functools import cached_property, lru_cache

from ..checker.rules import findings, program_findings
from ..checker.syntax import expression_syntax
from ..ir.codes import Kind
from ..ir.diagnostics import Diagnostic
from ..ir.errors import Faults, error
from ..ir.frozen import frozen
from ..ir.nodes import JUDGE_SLOT, Slot
from ..ir.source import Source
from ..ir.values import canonical, digest, preview
from ..linker.catalog import Catalog, Entry, split_service
from ..linker.files import require_real_files
from ..linker.library import identity
from ..linker.names import Names
from ..linker.packages import resolve_path
from ..linker.plan import Plan, SeatTarget, Target
from ..linker.planner import make_plan
from ..linker.project import Project
from ..linker.sidecars import is_about
from ..linker.survey import Survey
from ..runtime.budget import Budget
from ..runtime.children import validate_input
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

    @cached_property
    def setup_digest(self) -> str:
        """Stands for all but the input that the outcome depends on. Batches store it."""
        specs = self.project.seats if self.job.remote else self.replies.seats
        seats = {name: spec.fingerprint for name, spec in specs.items()}
        documents, questions = sorted(map(identity, self.sources)), [code.text for code in self.job.questions]
        questions += filter(None, [self.job.definitions, *(code.text for code in self.job.statements)])
        return digest(canonical([self.plan.target.name, documents, seats, self.job.script, questions]))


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
        # A call with an unknown option throws when it is made, which may be never.
        errors = (one for one in found if one.severity == "error" and one.kind is not Kind.UNKNOWN_OPTION)
        Faults(one for one in errors if job.vetted or one.kind is Kind.JAVASCRIPT).raise_any()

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
    Faults(found for one in survey.plans for found in program_findings(one.target)).raise_any()
    _require_sidecars_applied(names, job.required_sidecars)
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


def _require_sidecars_applied(names: Names, paths: tuple[str, ...]) -> None:
    """A sidecar that was asked for, and matched nothing, would enforce nothing without a word."""
    documents = [entry.document for entry in names.entries.values()]
    for sidecar in names.catalog.sidecars:
        asked_for = sidecar.span.source.path in (os.path.normpath(resolve_path(one)) for one in paths)
        if asked_for and not any(is_about(sidecar, one) for one in documents):
            message = f"this sidecar is about `{sidecar.subject}`, which is no part of this run"
            raise error(Kind.SIDECAR, message, sidecar.span, f"write `subject: {documents[0].name}`")
