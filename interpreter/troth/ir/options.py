"""The options of `rlm`. The sandbox, the static rules and the runtime all go by this table."""

# One that is `kept` is a part of the call under its own name, for checks and journals.
# One that is `said` is kept, is among the words that a seat is given, and is an input of a composite.
OPTIONS = {
    "use": None,
    "model": None,
    "compositeState": None,
    "schema": None,
    "lane": None,
    "messages": "said",
    "system": "said",
    "attach": "said",
    "tools": "kept",
    "describe": "kept",
    "max_steps": "kept",
}
OPTION_NAMES = tuple(OPTIONS)
SAID = tuple(name for name, sort in OPTIONS.items() if sort == "said")
# The parts of a call that most calls lack. The last two come of a model's use of tools.
OCCASIONAL = (*(name for name, sort in OPTIONS.items() if sort), "results", "tool")
