"""What the two wire formats share: messages going out, and the ways in which a reply is not one."""

import re
from collections.abc import Mapping
from typing import Protocol

from ..ir.codes import Kind
from ..ir.values import Json
from .prompt import Message, Prompt
from .protocol import Reply, SeatError
from .providers import Provider

_THINKING = re.compile(r"\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)", re.DOTALL)


class Wire(Protocol):
    """A module with these names."""

    PATH: str

    def headers(self, key: str | None) -> dict[str, str]: ...

    def encode(self, provider: Provider, prompt: Prompt, messages: list[Json]) -> Json:
        """The request's body, less the model and the seat's own options."""

    def decode(self, body: Json) -> Reply: ...


def messages_of(prompt: Prompt, marker: Mapping[str, Json] | None, breakpoints: set[int]) -> list[Json]:
    """Where caching is explicit, each record is a block of its own, so earlier blocks never change."""
    return [{"role": message.role, "content": _content(message, marker, breakpoints)} for message in prompt.messages]


def _content(message: Message, marker: Mapping[str, Json] | None, breakpoints: set[int]) -> Json:
    if not (marker and message.lines):
        return message.text
    return [
        {"type": "text", "text": text, **(marker if count in breakpoints else {})}
        for count, text in enumerate([*message.lines, message.words], 1)
    ]


def answer_text(content: Json) -> str:
    """The text blocks alone, without reasoning."""
    if isinstance(content, list):
        content = "".join(block["text"] for block in content if block.get("type") == "text")
    text: str = content or ""
    return text[thinking.end() :] if (thinking := _THINKING.match(text)) else text


def whole_number(mapping: Json, key: str) -> int:
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, int) and 0 <= value < 2**53 else 0


def accepted(reply: Reply, ending: Json, *, normal: tuple[str, ...], capped: str, refusal: Json = None) -> Reply:
    if refusal or ending in ("refusal", "content_filter"):
        raise SeatError(f"refused: {refusal or ending}", "reword the brief, or use another model", reply=reply)
    if ending == capped:
        help = "raise the seat's `max_tokens` (reasoning spends it too), or ask for less"
        raise SeatError("had its reply cut off by the token cap", help, kind=Kind.CUT_OFF, reply=reply)
    if ending not in normal:
        message = f"ended its reply with `{ending}`" if ending else "did not say that its reply was complete"
        raise SeatError(message, "try again, shorten the prompt, or use another model", reply=reply)
    if not reply.content.strip():
        raise SeatError("sent an empty reply", "try again, or use another model", reply=reply)
    return reply
