"""Telling a model's reasoning from its answer, where both come as one text."""

import json
import re
from collections.abc import Iterator

# The tags that models write unasked. An author may ask for `<reasoning>` in a plain reply.
_OPENS = r"<(?:seed:)?think(?:ing)?>|\[THINK\]|◁think▷|<\|channel\|>analysis<\|message\|>"
_CLOSES = r"</(?:seed:)?think(?:ing)?>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>"
_LEADING = re.compile(rf"\s*(?:{_OPENS}).*?(?:{_CLOSES}|\Z)\s*", re.DOTALL)
_JSON_START = r'(?P<json>\{\s*+"|\[\s*+")'
_QUOTED = rf"""```.*?```|`[^`\n]*+`|["'](?:{_OPENS}|{_CLOSES})["']"""
_IN_TEXT = re.compile(rf"{_QUOTED}|{_JSON_START}|(?P<opens>{_OPENS})|(?P<closes>{_CLOSES})", re.DOTALL)
_ANY_TAG = rf"(?P<opens>{_OPENS}|<(?:thought|reasoning)>)|(?P<closes>{_CLOSES}|</(?:thought|reasoning)>)"
TAG = re.compile(_ANY_TAG, re.IGNORECASE)
_AROUND_A_VALUE = re.compile(f"{_JSON_START}|{_ANY_TAG}", re.IGNORECASE)
_MOST_BROKEN_VALUES = 20


def without_reasoning(text: str) -> str:
    """Some chat templates write the opening tag themselves, so a reply may have only the closing one."""
    if not TAG.search(text):
        return text
    start = 0
    while block := _LEADING.match(text, start):
        start = block.end()
    if start:
        return text[start:]
    opened = False
    for tag in _tags(text, _IN_TEXT):
        if tag["closes"] and not opened:
            start = tag.end()
        opened = bool(tag["opens"])
    return text[start:].lstrip() if start else text


def after_all_reasoning(text: str) -> str:
    """Where a value is wanted, a tag counts even if it is quoted. Raises ValueError if the last one opens."""
    last = max(_tags(text, _AROUND_A_VALUE), key=re.Match.end, default=None) if TAG.search(text) else None
    if last and last["opens"]:
        raise ValueError("its reasoning does not end")
    return text[last.end() :] if last else text


def _tags(text: str, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
    """Those that are not inside a JSON value."""
    at = broken = 0
    while found := pattern.search(text, at):
        at = found.end()
        if found["json"] and broken < _MOST_BROKEN_VALUES:
            try:
                at = json.JSONDecoder(strict=False).raw_decode(text, found.start())[1]
            except (ValueError, RecursionError):
                broken += 1
        elif found["opens"] or found["closes"]:
            yield found
