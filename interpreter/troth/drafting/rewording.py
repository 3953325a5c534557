"""An example in other words, on which a rule that was fitted to the first is false."""

import json
import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice

from ..documents.export import export
from ..ir.nodes import Composite
from ..ir.slots import takes_files
from ..ir.values import Json, strings_in
from .trials import Bench, Example

_WORD = re.compile(r"[^\W\d_]+")
_MOST_TEXTS = 50
# In a scripted reply, these hold the script's own words.
_OF_A_SCRIPT = ("$repeat", "$model", "name", "id")


async def reworded(bench: Bench, example: Example) -> Example | None:
    """Its texts are all changed; or, if it then does not run, as many as can be."""
    bound, places = _bound_words(bench.composite), list(_texts(bench.composite, example.written.value))

    async def tried(chosen: list[tuple[Json, ...]]) -> Example | None:
        value = deepcopy(example.written.value)
        for *path, last in chosen:
            holder = value
            for step in path:
                holder = holder[step]
            holder[last] = _WORD.sub(
                lambda word: word[0] if word[0].casefold() in bound else _other(word[0]), holder[last]
            )
        other = Example(f"{example.name} with its words replaced", example.written.holding(value))
        return other if (await bench.run([other]))[0].returned else None

    if whole := await tried(places):
        return whole
    best, chosen = None, list[tuple[Json, ...]]()
    for place in islice(places, _MOST_TEXTS):
        if other := await tried([*chosen, place]):
            best, chosen = other, [*chosen, place]
    return best


def _bound_words(composite: Composite) -> set[str]:
    """Those that the document may give a meaning."""
    form = export(composite)
    code = [form.get(key) for key in ("loop", "definitions", "templates", "failure")]
    defaults = [field.default for field in composite.config.values()]
    shapes = json.dumps(
        [form.get("schemas"), [slot.reply_fields for slot in composite.slots.values()]], ensure_ascii=False
    )
    return {*_WORD.findall(" ".join([*strings_in([code, defaults]), shapes, "true false null"]).casefold())}


def _texts(composite: Composite, example: Json) -> Iterator[tuple[Json, ...]]:
    named = {*composite.slots, *(name for name, field in composite.config.items() if takes_files(field.type))}

    def within(value: Json, path: tuple[Json, ...]) -> Iterator[tuple[Json, ...]]:
        is_special = len(path) > 3 and path[-1] in _OF_A_SCRIPT and (path[-1][0] == "$" or path[-3] == "$tools")
        if isinstance(value, str) and not is_special:
            yield path
        for step, part in (
            value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
        ):
            yield from within(part, (*path, step))

    yield from within({key: part for key, part in (example.get("input") or {}).items() if key not in named}, ("input",))
    yield from within(example.get("replies"), ("replies",))


def _other(word: str) -> str:
    """Words that were equal, or equal but for their case, still are."""

    def shifted(letter: str) -> str:
        small = letter.lower()[0]
        other = chr((ord(small) - 97 + 7) % 26 + 97) if small.isascii() else chr(0x4E00 + ord(small) * 7 % 0x5000)
        return other.upper() if letter.isupper() else other

    return "".join(map(shifted, word + word[-1]))
