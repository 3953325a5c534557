"""What to run, and the answers to the questions asked of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..ir.located import Located
from ..ir.source import Code
from ..ir.values import Json
from ..seats.protocol import Seat
from ..seats.script import Script


@dataclass(frozen=True, kw_only=True)
class Job:
    """`target` is a name or a path, perhaps with `#service`, relative to the file `beside`.

    `questions` are evaluated like checks once the run is `ok`, and may also read the names in `data`.
    `vetted` is false only where a run is meant to show what static checks would have stopped.
    """

    target: str
    input: Located
    beside: str | None = None
    stand_in: Seat | None = None
    questions: tuple[Code, ...] = ()
    data: Mapping[str, Json] = field(default_factory=dict)
    vetted: bool = True

    @property
    def script(self) -> Json:
        """The scripted replies as they were written, if the job has any."""
        return self.stand_in.replies.value if isinstance(self.stand_in, Script) else None

    def given(self, input: Located, **data: Json) -> "Job":
        """The same job for another input, with its script from the start."""
        fresh = Script(self.stand_in.replies) if isinstance(self.stand_in, Script) else self.stand_in
        return replace(self, input=input, data=data, stand_in=fresh)


@dataclass(frozen=True, slots=True)
class Answer:
    """A question's value. `why_not` is empty only if that is `true`."""

    value: Json
    threw: bool
    why_not: list[str]
