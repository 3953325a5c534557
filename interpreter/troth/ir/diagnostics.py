"""One shape for everything that can go wrong, before a run or during it."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from .codes import Kind
from .source import Span

if TYPE_CHECKING:
    from .outcomes import Run


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """A cause, its place in the user's file, and the way out."""

    kind: Kind
    message: str
    span: Span | None = None
    help: str | None = None
    notes: tuple[str, ...] = ()
    call: str | None = None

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

    def to_json(self) -> dict[str, Any]:
        keys = ("code", "severity", "message", "file", "line", "column", "help")
        return {key: getattr(self, key) for key in keys} | {"notes": list(self.notes)}

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        details = [*self.notes, self.help] if self.help else self.notes
        return "\n  ".join([f"{place}{self.severity}[{self.code}]: {self.message}", *details])


class TrothError(Exception):
    """Anything that stops troth. `run` is the run that did not end `ok`, if there is one."""

    def __init__(self, *diagnostics: Diagnostic, run: "Run | None" = None) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics
        self.run = run

    @property
    def cause(self) -> Diagnostic:
        return self.diagnostics[0]

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def error(kind: Kind, message: str, span: Span | None = None, help: str | None = None, *notes: str) -> TrothError:
    return TrothError(Diagnostic(kind, message, span, help, notes))


def closest(word: str, choices: Iterable[str], cutoff: float = 0.72) -> str | None:
    lowered = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:200].lower(), lowered, n=1, cutoff=cutoff)
    return lowered[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """Help for an unknown name: its likely spelling, else `otherwise`, else the choices."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"did you mean `{match}`?"
    return otherwise or (f"choose from {listed(choices)}" if choices else "remove it: none is defined")


def listed(names: Iterable[str], most: int = 20) -> str:
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def excerpt(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
