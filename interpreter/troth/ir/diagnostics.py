"""All that can go wrong, before a run or during it: its codes, and its one shape.

docs/diagnostics.md is generated from the codes.
"""

from enum import Enum
from typing import Literal, NamedTuple, TypedDict

from msgspec import Struct

from .source import Span

Status = Literal["ok", "broken", "invalid", "failed", "cancelled", "waiting"]


class Kind(Enum):
    """A code is a promise: it is never renumbered, and never given another meaning."""

    UNREADABLE = "E101", "A file is missing, is not UTF-8 text, or cannot be read or written."
    SYNTAX = "E102", "YAML, JSON or CSV does not parse: look for bad indentation, quoting or a repeated key."
    STRUCTURE = "E103", "A key, heading or list item is unknown, missing, misplaced or of the wrong type."
    UNSUPPORTED = "E104", "The document uses a form that troth does not run, such as a `prose` loop."
    JAVASCRIPT = "E105", "A loop or a check expression is not valid JavaScript."
    TEMPLATE = "E106", "A template is not valid Jinja, or the loop renders one that is not defined."
    SCHEMA = "E107", "An entry under Schemas is not valid JSON Schema, or names no slot or field."
    TOO_LARGE = "E108", "A file or value is past one of the stated size limits."
    SIDECAR = "E109", "A sidecar's `match` finds no clause, or more than one in a section."
    USAGE = "E110", "A command or function was called wrongly, or found nothing to work on."
    JOURNAL = "E111", "A journal is damaged, is in use, or has a newer format than this troth reads."
    SEAT_CHANGED = "E112", "A seat differs from the one that gave the recorded replies."
    UNKNOWN_EFFECT = "E113", "A tool, command or function may have had its effect, and is not run again unasked."

    UNRESOLVED = "E201", "A name is neither a seat nor a document."
    INPUT = "E202", "An input is missing, unknown or of the wrong type, or the loop refused it."
    NO_SEAT = "E203", "A seat that the run needs is undefined, or lacks a key, variable, price or package."
    CYCLE = "E204", "Composites are bound to each other in a circle, or nest past the depth limit."
    CANNOT_SERVE = "E205", "A composite is bound to a slot whose calls or reply shape it cannot serve."
    UNKNOWN_SLOT = "E206", "A `use:` names no slot, seat or document."
    NEVER_ASSIGNED = "E207", "A clause promises a state field that the loop never assigns."
    MISSPELT_FIELD = "E208", "A field that the loop reads, or that `failure` names, is one slip from the one meant."
    CLAUSE_NAME = "E209", "A clause names a slot or field that the composite does not have."
    UNTRUSTED_NAME = "E210", "Input that is not trusted names a seat or a document."
    NOT_PROVED = "E211", "A flow rule is not proved: a path may leak, or the prover cannot follow the loop."

    FIXED = "E212", "Input, or a call's `model`, tries to choose who fills a fixed slot."
    READ_ONLY = "E213", "Something that is bound to a read-only slot can call a tool."
    FILE = "E214", "A file is of a kind that troth, or the seat that it is meant for, cannot take."
    UNKNOWN_OPTION = "E215", "A call gives `rlm` an option that it does not have."
    PRIVACY = "E216", "A seat or a setting would take text where the project's `privacy` does not allow."
    UNDEFINED_NAME = "E217", "A rule reads a name that nothing defines."
    NO_SUCH_FIELD = "E218", "The loop reads a field that a reply cannot have, since it is text or its schema lacks it."
    INVARIANT = "E301", "An invariant's check is false or throws. No further request leaves."
    ENSURES = "E302", "An ensures clause is broken. The result is withheld."
    LEAK = "E303", "A request holds what `never` forbids, or differs from its twin's though its rule was proved."
    WAS_INCONCLUSIVE = "E304", "Only in runs recorded by 0.1: a flow rule could not be tested. See E211."
    PIN = "E305", "A pinned slot is bound to another model, or a reply reports another model or none."
    EXPECTATION = "E306", "A test's expectation, an `--expect` expression or a threshold is not met."

    SEAT_FAILED = "E401", "A provider, command or function gave an error, a refusal or no reply."
    REPLY_SHAPE = "E402", "A reply does not fit its slot's schema, and the repairs are spent."
    CUT_OFF = "E403", "A reply was cut off by the token cap. Asking again under that cap would not help."
    LOOP = "E404", "The loop threw, waits for nothing, or made a value that is not JSON."
    LOOP_LIMIT = "E405", "A loop, check, template or schema went past its time, memory or stack limit."
    BUDGET = "E406", "The limit on calls, tokens, cost, seconds or depth is spent."
    FORBIDDEN_TARGET = "E407", "The loop asked for a target that neither the input nor a document names."
    SCRIPT = "E408", "A script has no reply for a call."
    JUDGE = "E409", "The seat that judges a clause failed, so the clause could not be checked."
    JOURNAL_WRITE = "E410", "The journal could not be written, so the run stopped before buying more."
    DIVERGED = "E411", "A replayed run asks for something other than its journal recorded."
    CANCELLED = "E412", "The run was interrupted."
    NO_ANSWER = "E413", "A result or a reply is a declared failure."
    WORKER = "E414", "The sandbox's worker process could not be started, or kept dying."

    EFFECT_IN_DOUBT = "E415", "A tool was started and gave no usable reply, so nobody knows what it did."
    REFUSED = "E416", "An `allow` or a `cap` rule refused a call, and the loop did not catch that."
    TOO_MANY_STEPS = "E417", "A model still asks for tools in the last turn that `max_steps` allows."
    STOPPED = "E418", "A batch or an eval stopped, since its rows kept failing alike or a seat could not be used."
    NOT_GUARDED = "E419", "A call was not sent, since the store or today's documents could not be read to guard it."
    RESULT_TYPE = "E420", "A result does not fit the Python type that `returns` names."
    TYPE_CONFLICT = "W101", "Config and Requires give a field different types. Requires wins."
    NEVER_CALLED = "W102", "The loop never calls a slot."
    UNDECLARED_FIELD = "W103", "The loop reads a state field that is neither declared nor assigned."
    SLOT_COMPARED = "W104", "A slot's value is a boxed string, so `===` never equals it to a name."
    UNCHECKED = "W110", "A clause has no rule. Add one, or have `troth draft` propose one; mark it `note`; or waive it."
    NEVER_SENT = "W111", "The loop returned before a call it made could be sent: an `await` is missing."
    STAND_IN = "W112", "A scripted or dry run met an undefined name, and treated it as a seat."
    WAS_FAILURE_IGNORED = "W113", "Only in runs recorded by 0.1: a loop went on with a child's failure. See E413."
    GLANCE = "W114", "A composite's Glance failed. The result stands without it."
    WAITING = "W115", "The run waits for a person. Answer with `troth resume RUN --reply CALL=JSON`."
    LOOP_WARNING = "W116", "The loop has a warning about its result."
    SET_ASIDE = "W117", "A model's reply broke a clause, and a resume set it aside."
    TYPE_IGNORED = "W118", "A slot's `ensures` gives a type, but is not a list of keys, so the type is not enforced."
    WAS_UNDEFINED_NAME = "W119", "Only in runs recorded by 0.1: a check read a name that nothing defines. See E217."
    REDACTED = "W120", "A reply held a key, or text that equals one, and that was replaced by `[key]`."
    SEAT_DIFFERS = "W121", "A server refused a reply schema, ignored the cap on a reply, or reports no usage."
    CANNOT_TELL = "W122", "In a dry run, a check failed on placeholder replies, which says nothing about real ones."
    MAY_BE_TEXT = (
        "W123",
        "The loop reads a field of a reply that has no schema. With a model in that slot, this is E218.",
    )
    GUARDS_GONE = "W124", "A resumed run's document is not found, so a call met only the guards in its journal."
    LEFT_OUT = (
        "W125",
        "Part of a tool's result was left out: it was too large for the model, or of a kind it cannot take.",
    )
    READS_NOTHING = "W126", "A rule reads nothing from the run, so it says the same of every run and checks nothing."

    def __init__(self, code: str, explanation: str) -> None:
        self.code = code
        self.explanation = explanation

    @property
    def severity(self) -> Literal["error", "warning"]:
        return "warning" if self.code.startswith("W") else "error"

    @property
    def status(self) -> Status:
        """How a run ends when this is its cause."""
        if self is Kind.CANCELLED:
            return "cancelled"
        if self is Kind.WAITING:
            return "waiting"
        if self.code.startswith("E3"):
            return "broken"
        return "failed" if self.code.startswith("E4") else "invalid"


BY_CODE = {kind.code: kind for kind in Kind}
# Causes that lie outside the documents, so that resuming can get further.
RESUMABLE = (
    Kind.CANCELLED,
    Kind.BUDGET,
    Kind.SEAT_FAILED,
    Kind.CUT_OFF,
    Kind.REPLY_SHAPE,
    Kind.NO_ANSWER,
    Kind.JUDGE,
    Kind.JOURNAL_WRITE,
    Kind.WORKER,
    Kind.NO_SEAT,
    Kind.EFFECT_IN_DOUBT,
    Kind.WAITING,
    Kind.NOT_GUARDED,
)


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
