"""Telling a model's reasoning from its answer, where both come as one text."""

import json
import re
from contextlib import suppress

_NAMES = "think|thinking|thought|reasoning|seed:think"
OPENING = re.compile(rf"<(?:{_NAMES})>|\[THINK\]", re.IGNORECASE)
CLOSING = re.compile(rf"</(?:{_NAMES})>|\[/THINK\]", re.IGNORECASE)
# An author may ask for `<reasoning>` in a plain reply. These are the tags that models write unasked.
_LEADING = re.compile(r"\s*(?:<(think|thinking)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z))\s*", re.DOTALL)
_MARKS = re.compile(r"```|(?<!`)(?:</?think(?:ing)?>|\[/?THINK\])")


def without_reasoning(text: str) -> str:
    """Some chat templates write the opening tag themselves, so a reply may have only the closing one."""
    start = 0
    while block := _LEADING.match(text, start):
        start = block.end()
    if start or not (start := _after_lone_closing(text)):
        return text[start:]
    with suppress(ValueError, RecursionError):
        json.loads(text, strict=False)
        return text
    return text[start:].lstrip()


def _after_lone_closing(text: str) -> int:
    """A tag that is quoted as code does not count."""
    end, opened, fenced, last_fence = 0, False, False, text.rfind("```")
    for mark in _MARKS.finditer(text):
        if mark[0] == "```":
            fenced = not fenced and mark.start() < last_fence
        elif not fenced:
            closes = "/" in mark[0]
            end, opened = mark.end() if closes and not opened else end, not closes
    return end
