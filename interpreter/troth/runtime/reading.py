"""Reading a model's reply as one value: its whole answer, and never a fragment or a draft."""

import json
import re

from ..ir.shapes import KINDS, Shape, kind_of, shape_of
from ..ir.values import Json, json_fault, parse_json
from ..seats.reasoning import CLOSING, OPENING

_OPENERS = {"object": r'\{\s*+["}]', "array": r'\[\s*+(?:[\]\[{"\d-]|true|false|null)'}
_FENCED = re.compile(r"```[ \w]*+\r?\n((?:(?!\n```).)*+)\n```", re.DOTALL)
# What is left of a value that is not JSON: `{key:`, `["text`, or `"key":`.
_DEBRIS = re.compile(r"""\{\s*+["'“]?[\w -]{1,80}+["'”]?\s*+[:=]|\[\s*+["'{]|["'”]\s*+:\s*+(?:["'“\[{\d]|\Z)""")
_LABEL = re.compile(r"(?<![\w-])([\w-]++)[\"'*]*+ *+[:=] *+(?=\S)")
_BRACKET = re.compile(r"[\[\]{}()]")
_LEAD_IN = re.compile(r"[^\n.:]*+:[ *`]*+")


def read_value(text: str, schema: Json, exact: bool) -> Json:
    """Raise ValueError, saying what is wrong, unless there is exactly one. `exact` allows nothing around it."""
    shape = shape_of(schema)
    if shape.is_free_text:
        return text
    try:
        return _whole(text, shape)
    except json.JSONDecodeError as fault:
        if exact:
            if shape.is_text:
                return text
            raise ValueError(f"it is not JSON alone ({json_fault(fault)})") from None
    for unwrapped in (_unfenced(text), _unfenced(answer := _answer(text))):
        try:
            return _whole(unwrapped, shape)
        except json.JSONDecodeError:
            continue
    if OPENING.search(answer):
        raise ValueError("its reasoning does not end")
    return answer if shape.is_text else _embedded(answer, shape)


def _whole(text: str, shape: Shape) -> Json:
    """A string need not be in quotes, where it cannot be taken for anything else."""
    bare = text.strip()
    try:
        value = parse_json(text, raw_breaks=True)
    except json.JSONDecodeError:
        if bare in (shape.words or ()):
            return bare
        if _is_plain_text(text, shape):
            return text
        raise
    except ValueError:
        if bare in (shape.words or ()):
            return bare
        raise
    if kind_of(value) in shape.kinds:
        return value
    return bare if bare in (shape.words or ()) else text if _is_plain_text(text, shape) else value


def _is_plain_text(text: str, shape: Shape) -> bool:
    """A schema that allows every kind says nothing for text, and asks for JSON."""
    if shape.words is not None or shape.kinds == KINDS:
        return False
    if _FENCED.fullmatch(text.strip()) or OPENING.search(text) or CLOSING.search(text):
        return False
    return not any(mark in text for mark, kind in (("{", "object"), ("[", "array")) if kind in shape.kinds)


def _unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text


def _answer(text: str) -> str:
    return text[max((tag.end() for tag in CLOSING.finditer(text)), default=0) :]


def _embedded(text: str, shape: Shape) -> Json:
    wanted = sorted(shape.kinds & _OPENERS.keys())
    opener = re.compile("|".join(_OPENERS[kind] for kind in wanted) or "(?!)")
    if not (start := opener.search(text)):
        name = next(iter(shape.kinds)) if len(shape.kinds) == 1 else "value"
        raise ValueError(f"it holds no JSON {name}" if wanted else f"it is not a JSON {name} alone")
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(text, start.start())
    except (json.JSONDecodeError, RecursionError) as fault:
        raise ValueError(f"its JSON does not parse ({json_fault(fault)})") from None
    value = parse_json(text[start.start() : end], raw_breaks=True)
    before, after = text[: start.start()], text[end:]
    if opener.search(after):
        raise ValueError(f"it holds more than one JSON {wanted[0] if len(wanted) == 1 else 'value'}")
    if _is_part(value, before, after):
        raise ValueError(f"its JSON {kind_of(value)} is only a part of something that is not JSON")
    if _may_be_citation(value, before, after):
        raise ValueError("its JSON array is inside a sentence, and may not be the answer")
    return value


def _is_part(value: Json, before: str, after: str) -> bool:
    if _unmatched(before, "{[(", "}])") or _unmatched(after[::-1], "}]", "{["):
        return True
    labels = {*_LABEL.findall(before), *_LABEL.findall(after)}
    return bool(_DEBRIS.search(before) or _DEBRIS.search(after) or (isinstance(value, dict) and labels & value.keys()))


def _unmatched(text: str, opening: str, closing: str) -> bool:
    depths = dict.fromkeys(opening, 0)
    for mark in _BRACKET.findall(text):
        if mark in opening:
            depths[mark] += 1
        elif mark in closing:
            opener = opening[closing.index(mark)]
            depths[opener] = max(depths[opener] - 1, 0)
    return any(depths.values())


def _may_be_citation(value: Json, before: str, after: str) -> bool:
    """Prose has brackets of its own, so a list must end its line, and begin it or follow a lead-in with a colon."""
    if isinstance(value, dict) or (value and all(isinstance(item, dict) for item in value)):
        return False
    begins = not before.rpartition("\n")[2].strip(" `") or _LEAD_IN.fullmatch(before.lstrip())
    return not begins or bool(after.partition("\n")[0].strip(" .`*\r"))
