"""How a run ended."""

from msgspec import Struct, field

from ..ir.codes import Kind
from ..ir.errors import TrothError, error
from ..ir.outcomes import Run
from ..journal import events as ev
from ..journal.files import new_run_id
from ..journal.history import History
from ..journal.stored import Answer, StoredSection, store_clause, store_diagnostic
from .program import Prepared


class Ending(Struct, frozen=True):
    """A run's outcome, with all that led to it. One that was refused has an empty history.

    `raised` is the exception of a function seat that ended it.
    """

    run: Run
    history: History = field(default_factory=History)
    prepared: Prepared | None = None
    answers: list[Answer] = []
    raised: BaseException | None = None

    @property
    def refused(self) -> bool:
        return not self.history.begun

    def event(self) -> ev.RunFinished:
        run = self.run
        return ev.RunFinished(
            status=run.status,
            result=run.result,
            state=run.state,
            clauses=list(map(store_clause, run.clauses)),
            diagnostics=list(map(store_diagnostic, run.diagnostics)),
            answers=self.answers,
            glance=[StoredSection(title=one.title, rows=one.rows, said_by=one.said_by) for one in run.glance],
            failure=run.failure,
            grading=ev.GRADING,
            waiting=run.waiting,
        )


def refused(fault: TrothError, id: str | None = None) -> Run:
    """The outcome of a run that never started."""
    return Run(id=id or new_run_id(), status=fault.cause.kind.status, diagnostics=fault.diagnostics)


def cancelled() -> TrothError:
    return error(Kind.CANCELLED, "the run was interrupted")
