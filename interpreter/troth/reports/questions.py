"""What a waiting run asks of a person."""

import json
import shlex
import unicodedata
from collections.abc import Iterator

from ..ir.outcomes import Question
from ..ir.values import Json, compact, parse_json
from .text import barred, bold, dim, inert, one_line


def is_approval(question: Question) -> bool:
    """Whether a plain yes or no answers it."""
    schema = question["schema"] or {}
    approved = schema.get("properties", {}).get("approved")
    return schema.get("required") == ["approved"] and approved == {"type": "boolean"}


def question_text(question: Question) -> str:
    """All of it, however long, since an approval is for what was shown."""
    heading = bold(one_line(question["slot"]), "yellow") + dim(f" is asked, in call {question['call']}")
    parts = (*question_parts(question), *_shape(question))
    return "\n".join([heading, *(barred(inert(nothing_hidden(part))) for part in parts)])


def reply_option(question: Question, row: str = "") -> str:
    """The option that answers it, to be copied and changed."""
    form = "TEXT" if question["schema"] is None else "JSON"
    example = '{"approved": true}' if is_approval(question) else form
    key = f"{row}:{question['call']}" if row else question["call"]
    return "--reply " + shlex.quote(f"{key}={example}")


def typed_reply(text: str) -> Json:
    """Text that does not begin like JSON stands for itself."""
    try:
        return parse_json(text)
    except ValueError:
        if text.lstrip().startswith(("{", "[", '"')):
            raise
        return text


def reply_to(question: Question, text: str) -> Json:
    """What a person means by typing this. Raises ValueError if it begins like JSON and is none."""
    schema = question["schema"]
    return text if schema is None or schema.get("type") == "string" else typed_reply(text)


def question_parts(question: Question) -> Iterator[str]:
    if system := question.get("system"):
        yield f"system: {_as_json(system)}"
    yield from (f"{turn['role']}: {_as_json(turn['content'])}" for turn in question.get("messages", ()))
    if question["brief"]:
        yield question["brief"]
    yield from map(_as_json, question["records"] or ())
    if "input" in question:
        yield f"input: {_as_json(question['input'])}"
    yield from (f"file: {compact(file)}" for file in question.get("attach", ()))
    if "problem" in question:
        yield f"The last reply was rejected: {question['problem']}"


def _shape(question: Question) -> Iterator[str]:
    if question["schema"] is not None and not is_approval(question):
        yield f"The reply must fit: {compact(question['schema'])}"


def _as_json(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def nothing_hidden(text: str) -> str:
    """Characters without a shape, such as a zero-width space, are written out."""
    return "".join(ascii(one)[1:-1] if unicodedata.category(one) == "Cf" else one for one in text)
