"""`--expect` and `--report`: what `run` and `resume` do once a run has a result."""

import shlex
from pathlib import Path
from typing import NoReturn

from msgspec import Struct, field
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.handle import Ending
from ..engine.redaction import redacted
from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import Faults
from ..ir.source import Code
from ..seats.spec import Privacy
from .output import EXIT_STATUS
from .report import write_reports
from .session import conclude

_EXPECTATION_FALSE = 4


class PostRun(Struct, frozen=True):
    expect: tuple[str, ...]
    reports: tuple[str, ...]
    _unwritten: Faults = field(default_factory=Faults)

    @property
    def questions(self) -> tuple[Code, ...]:
        return tuple(Code.standalone("--expect", text) for text in self.expect)

    async def report(self, engine: Engine, ending: Ending) -> None:
        """A report that cannot be written does not cost the result."""
        if self.reports and ending.run.status == "ok":
            with self._unwritten.collected():
                await write_reports(engine, ending.history, self.reports)

    def conclude(self, ending: Ending, journal: Path | None, privacy: Privacy, *, as_json: bool) -> NoReturn:
        unmet = [
            Diagnostic(Kind.EXPECTATION, why_not[0], code.span, notes=tuple(why_not[1:]))
            for code, answer in zip(self.questions, ending.answers, strict=False)
            if (why_not := answer["why_not"])
        ]
        run = replace(ending.run, diagnostics=(*unmet, *self._unwritten, *ending.run.diagnostics))
        given = {"--expect": self.expect, "--report": self.reports}
        status = EXIT_STATUS["failed"] if self._unwritten else None
        conclude(
            replace(ending, run=redacted(privacy, run, ending.history.sources)),
            journal,
            as_json=as_json,
            status=_EXPECTATION_FALSE if unmet else status,
            options="".join(f" {option} {shlex.quote(text)}" for option in given for text in given[option]),
        )
