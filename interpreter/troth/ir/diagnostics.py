"""One shape for everything that can go wrong, before a run or during it."""

from typing import NamedTuple, TypedDict

from msgspec import Struct

from .codes import Kind
from .source import Span


class DiagnosticJson(TypedDict):
    code: str
    severity: str
    message: str
    file: str | None
    line: int | None
    column: int | None
    help: str | None
    notes: list[str]


class Step(NamedTuple):
    """One place on a path through a document."""

    span: Span
    text: str

    def __str__(self) -> str:
        return f"{self.span}: {self.text}"


class Diagnostic(Struct, frozen=True):
    """A cause, its place in the user's file, and the way out.

    `reply` is the call whose reply broke a clause. One that is `plain` quotes neither input nor replies.
    `missing` is the name that was not found, if that is what is wrong.
    """

    kind: Kind
    message: str
    span: Span | None = None
    help: str | None = None
    notes: tuple[str, ...] = ()
    call: str | None = None
    steps: tuple[Step, ...] = ()
    reply: str | None = None
    plain: bool = False
    missing: str | None = None

    @property
    def details(self) -> list[str]:
        """Its steps and its notes, as text."""
        return [*map(str, self.steps), *self.notes]

    @property
    def code(self) -> str:
        return self.kind.code

    @property
    def severity(self) -> str:
        return self.kind.severity

    @property
    def file(self) -> str | None:
        return self.span.source.path if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def to_json(self) -> DiagnosticJson:
        return {
            "code": self.code,
            "severity": self.severity,
            "message": self.message,
            "file": self.file,
            "line": self.line,
            "column": self.column,
            "help": self.help,
            "notes": self.details,
        }

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        details = [*self.details, self.help] if self.help else self.details
        return "\n  ".join([f"{place}{self.severity}[{self.code}]: {self.message}", *details])
