"""The options of `rlm`. The sandbox, the static rules and the runtime all go by this table."""

from typing import NamedTuple


class Option(NamedTuple):
    """One that is `kept` is a part of the call under its own name, for checks and journals.

    One that is `said` is also among the words that a seat is given, and is an input of a composite.
    """

    name: str
    kept: bool = False
    said: bool = False


OPTIONS = (
    Option("use"),
    Option("model"),
    Option("compositeState"),
    Option("schema"),
    Option("lane"),
    Option("messages", kept=True, said=True),
    Option("system", kept=True, said=True),
    Option("attach", kept=True, said=True),
    Option("tools", kept=True),
    Option("max_steps", kept=True),
)
OPTION_NAMES = tuple(option.name for option in OPTIONS)
SAID = tuple(option.name for option in OPTIONS if option.said)
# The parts of a call that most calls lack. The last two come of a model's use of tools.
OCCASIONAL = (*(option.name for option in OPTIONS if option.kept), "results", "tool")
