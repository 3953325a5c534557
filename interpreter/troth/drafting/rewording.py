"""An example in other words or with other numbers, on which a rule that was fitted to the first is false."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from copy import deepcopy
from functools import reduce
from operator import getitem

from ..documents.export import export
from ..documents.formats import is_special_reply
from ..ir.nodes import Composite
from ..ir.slots import takes_files
from ..ir.values import Json, Path, strings_in
from .trials import Bench, Example, Trial

# Letters that touch a digit are part of a date, a unit or an id.
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]++(?!\d)")
_MOST_TEXTS = 50
# In a scripted reply, these hold the script's own words.
_OF_A_SCRIPT = ("$repeat", "$model", "name", "id")


async def variants(bench: Bench, example: Example) -> AsyncIterator[Trial]:
    """Those that run. Its texts are all changed; or, if it then does not run, as many as can be."""
    bound, written = _bound_words(bench.composite), example.written.value
    places = list(_texts(bench.composite, written))

    async def tried(value: Json, how: str) -> Trial | None:
        [trial] = await bench.run([Example(f"{example.name} with its {how}", example.written.holding(value))])
        return trial if trial.returned else None

    if not (best := await tried(_reworded(written, places, bound), "words replaced")):
        chosen: list[Path] = []
        for place in places[:_MOST_TEXTS]:
            if trial := await tried(_reworded(written, [*chosen, place], bound), "words replaced"):
                best, chosen = trial, [*chosen, place]
    if best:
        yield best
    defaults = {name: field.default for name, field in bench.composite.config.items()}
    for name, number in (defaults | (written.get("input") or {})).items():
        if type(number) is int:
            replies = {slot: _endless(some) for slot, some in (written.get("replies") or {}).items()}
            raised = {"input": (written.get("input") or {}) | {name: number + 3}, "replies": replies}
            if trial := await tried(raised, f"`{name}` raised to {number + 3}"):
                yield trial


def _reworded(example: Json, places: list[Path], bound: set[str]) -> Json:
    """A text loses its closing stop too."""
    example = deepcopy(example)
    for *path, last in places:
        holder = reduce(getitem, path, example)
        text = _WORD.sub(lambda word: word[0] if word[0].casefold() in bound else _other(word[0]), holder[last])
        holder[last] = text.removesuffix(".") if text != holder[last] else text
    return example


def _endless(replies: list[Json]) -> list[Json]:
    last = replies[-1] if replies else None
    return replies and [*replies[:-1], (last if is_special_reply(last) else {"$reply": last}) | {"$repeat": "always"}]


def _bound_words(composite: Composite) -> set[str]:
    """Those that the document may give a meaning."""
    form = export(composite)
    code = [form.get(key) for key in ("loop", "definitions", "templates", "failure")]
    defaults = [field.default for field in composite.config.values()]
    shapes = json.dumps(
        [form.get("schemas"), [slot.reply_fields for slot in composite.slots.values()]], ensure_ascii=False
    )
    return {*_WORD.findall(" ".join([*strings_in([code, defaults]), shapes, "true false null http https"]).casefold())}


def _texts(composite: Composite, example: Json) -> Iterator[Path]:
    named = {*composite.slots, *(name for name, field in composite.config.items() if takes_files(field.type))}

    def within(value: Json, path: Path) -> Iterator[Path]:
        is_special = len(path) > 3 and path[-1] in _OF_A_SCRIPT and (str(path[-1])[0] == "$" or path[-3] == "$tools")
        if isinstance(value, str) and not is_special:
            yield path
        for step, part in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            yield from within(part, (*path, step))

    yield from within({key: part for key, part in (example.get("input") or {}).items() if key not in named}, ("input",))
    yield from within(example.get("replies"), ("replies",))


def _other(word: str) -> str:
    """It is as long, and words that were equal, or equal but for their case, still are."""

    def shifted(letter: str) -> str:
        small = letter.lower()[0]
        other = chr((ord(small) - 97 + 7) % 26 + 97) if small.isascii() else chr(0x4E00 + ord(small) * 7 % 0x5000)
        return other.upper() if letter.isupper() else other

    return "".join(map(shifted, word))
