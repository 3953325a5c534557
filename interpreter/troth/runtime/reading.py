"""Reading a model's reply as one value: its whole answer, and never a fragment or a draft."""

import json
import re
from contextlib import suppress

from ..ir.shapes import KINDS, Shape, kind_of, shape_of
from ..ir.values import Json, json_fault, parse_json
from ..seats.reasoning import TAG, after_all_reasoning

_OPENERS = {"object": r'\{\s*+["}]', "array": r'\[\s*+(?:[\]\[{"\d-]|true|false|null)'}
_FENCED = re.compile(r"```[ \w]*+\r?\n((?:(?!\n```).)*+)\n```", re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)`[^`\n]++`(?!`)")
_FENCE_OPENS = re.compile(r"```[ \w]*+\s*+\Z")
# The key of a member of something that is not JSON: `{key:`, `, "key": 1` or, at the start of a line, `key: value`.
_IN_BRACES = re.compile(r"""\{\s*+["'“]?([\w -]{1,80}+)["'”]?\s*+[:=]""")
_QUOTED_KEY = re.compile(r"""["'”] *+: *+(?:["'“\[{\d]|\Z)""")
_LABEL = re.compile(r"^ *+([\w-]++) *+[:=] *+(?=\S)", re.MULTILINE)
_BRACKET = re.compile(r"[\[\]{}]")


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
    with suppress(json.JSONDecodeError):
        return _whole(_unfenced(text), shape)
    answer = after_all_reasoning(text)
    with suppress(json.JSONDecodeError):
        return _whole(_unfenced(answer), shape)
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
    if bare in (shape.words or ()):
        return bare
    return text if _is_plain_text(text, shape) else value


def _is_plain_text(text: str, shape: Shape) -> bool:
    """A schema that allows every kind says nothing for text, and asks for JSON."""
    if shape.words is not None or shape.kinds == KINDS:
        return False
    if _FENCED.fullmatch(text.strip()) or "```json" in text or TAG.search(text):
        return False
    return not any(mark in text for mark, kind in (("{", "object"), ("[", "array")) if kind in shape.kinds)


def _unfenced(text: str) -> str:
    return fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text


def _embedded(text: str, shape: Shape) -> Json:
    wanted = ["object"] if shape.kinds == KINDS else sorted(shape.kinds & _OPENERS.keys())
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
    is_fenced = bool(_FENCE_OPENS.search(before[-100:])) and after.lstrip().startswith("```")
    before, after = (_CODE_SPAN.sub("code", prose) for prose in (before, after))
    if isinstance(value, dict) and any(not value.keys().isdisjoint(_IN_BRACES.findall(one)) for one in (before, after)):
        raise ValueError("it holds a second object, which is not JSON")
    if not is_fenced and _is_part(value, before, after):
        raise ValueError(f"its JSON {kind_of(value)} is only a part of something that is not JSON")
    if not is_fenced and _may_be_citation(value, before, after):
        raise ValueError("its JSON array is among sentences, and may not be the answer")
    return value


def _is_part(value: Json, before: str, after: str) -> bool:
    opened, closed = _unmatched(before, "{[", "}]"), _unmatched(after[::-1], "}]", "{[")
    if "{" in opened or "}" in closed or (opened and (closed or before.rstrip().endswith(("[", ",")))):
        return True
    if (closed and after.lstrip().startswith(("]", ","))) or _QUOTED_KEY.search(before):
        return True
    labels = _LABEL.findall(before) + _LABEL.findall(after)
    return isinstance(value, dict) and not value.keys().isdisjoint(labels)


def _unmatched(text: str, opening: str, closing: str) -> set[str]:
    depths = dict.fromkeys(opening, 0)
    for mark in _BRACKET.findall(text):
        opener = mark if mark in opening else opening[closing.index(mark)]
        depths[opener] = depths[opener] + 1 if mark in opening else max(depths[opener] - 1, 0)
    return {opener for opener, depth in depths.items() if depth}


def _may_be_citation(value: Json, before: str, after: str) -> bool:
    """Prose has brackets of its own, so a list must end its line, and begin it or follow a colon."""
    if isinstance(value, dict) or (value and all(isinstance(item, dict) for item in value)):
        return False
    lead_in = before.rpartition("\n")[2].strip(" *`")
    if (lead_in and not lead_in.endswith(":")) or after.partition("\n")[0].strip(" .`*\r"):
        return True
    # One number under a text is a footnote, even on a line of its own.
    is_one_number = len(value) == 1 and isinstance(value[0], int)
    return is_one_number and bool(after.strip(" .`*\r\n") or re.search(r"[.\n]", before.strip()))
