"""What to run."""

from collections.abc import Mapping
from dataclasses import field

from ..ir.frozen import frozen
from ..ir.located import Located
from ..ir.source import Code
from ..ir.values import Json
from ..runtime.replies.script import Script
from ..runtime.replies.scripted import StandIn


@frozen(kw_only=True)
class Job:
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
    data: Mapping[str, Json] = field(default_factory=dict)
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
