"""What the wire formats share: messages going out, and the ways in which a reply is not one."""

import os
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Protocol

from msgspec import Struct

from ..ir.diagnostics import Kind
from ..ir.files import File
from ..ir.values import Json, as_text, audit, json_fault, parse_json
from .failures import CONTEXT_HELP, FILTER_HELP, TOOL_HELP, dig
from .protocol import Message, Prompt, Reply, SeatError, ToolCall
from .providers import Provider
from .reasoning import without_reasoning

_NORMAL = {"stop", "end_turn", "stop_sequence", "completed", "complete", "end", "eos", "eos_token", "eot", "normal"}
_WANTS_TOOLS = {"tool_calls", "tool_call", "tool_use"}
_CAPPED = {"length", "max_tokens", "max_output_tokens", "max_length"}
_CONTEXT_FULL = {"model_length", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "content_filtered", "guardrail_intervened", "safety", "recitation", "prohibited_content"}
_FUMBLED = {"malformed_function_call", "unexpected_tool_call"}
# How models write a call, which their server should have turned into one.
_CALL_MARKUP = re.compile(
    r"(?:^|(?<=[.!]))[ \t]*(?:<\|?(?:\w+:)?(?:tool_calls?(?:_section_begin)?|function_calls|python_tag)\|?>"
    r"|<function=|\[TOOL_CALLS\]|<\uff5ctool\u2581calls\u2581begin\uff5c>)",
    re.MULTILINE,
)


class Marks(Struct, frozen=True):
    """What asks a provider to cache, and the counts of records after which it goes."""

    marker: Mapping[str, Json] | None
    breakpoints: Set[int]


class Assembly(Protocol):
    """Puts a stream's events together into the body that would have come whole."""

    def is_complete(self, *, said_done: bool) -> bool: ...

    def take(self, event: Json) -> str:
        """Returns the text that the event adds to the reply."""

    def body(self) -> Json: ...


class Wire(Hashable, Protocol):
    """A module with these names."""

    PATH: str
    STREAMING: Mapping[str, Json]

    def headers(self, key: str | None) -> list[str]: ...

    def encode(self, provider: Provider, prompt: Prompt, marks: Marks) -> Json:
        """The request's body, less the model and the seat's own options."""

    def decode(self, body: Json, prompt: Prompt) -> Reply:
        """The prompt's `cap` is the one that was sent, whoever chose it."""

    def assembly(self) -> Assembly: ...


def content_of(message: Message, marks: Marks, block_of: Callable[[File], Json], text_type: str = "text") -> Json:
    """Where caching is explicit, each record is a block of its own, so earlier blocks never change."""
    marker = marks.marker
    if not (message.media or (marker and message.lines)):
        return message.text
    lines = message.lines
    if marker:
        records = [
            {"type": text_type, "text": text, **(marker if count in marks.breakpoints else {})}
            for count, text in enumerate(lines, 1)
        ]
    else:
        records = [{"type": text_type, "text": "".join(lines)}] if lines else []
    words = [{"type": text_type, "text": message.words}] if message.words else []
    return [*records, *map(block_of, message.media), *words]


def with_ids(calls: list[Json], key: str) -> Iterator[Json]:
    """Some servers give their tool calls no id, or one for all. The turn is then mended, for results to refer to."""
    seen = set()
    for call in calls:
        if not isinstance(call.get(key), str) or not call[key] or call[key] in seen:
            call[key] = f"call_{os.urandom(8).hex()}"
        seen.add(call[key])
        yield call


def tool_call(id: str, name: Json, arguments: Json) -> ToolCall:
    """`arguments` is JSON text, or a value that the provider has parsed."""
    try:
        input = parse_json(arguments.strip() or "{}") if isinstance(arguments, str) else audit(arguments)
    except ValueError as fault:
        return ToolCall(id, str(name or ""), str(arguments), f"they are not valid JSON: {json_fault(fault)}")
    return ToolCall(id, str(name or ""), {} if arguments is None else input)


def with_object(holder: Json) -> Json:
    """For a call that is sent back. Servers refuse a history whose `arguments` are not an object."""
    with suppress(ValueError):
        if isinstance(parse_json(as_text(holder.get("arguments"))), dict):
            return holder
    return holder | {"arguments": "{}"}


def text_in(content: Json) -> str:
    if isinstance(content, list):
        return "".join(block["text"] for block in content if block.get("type") == "text")
    return content or ""


def answer_text(content: Json) -> str:
    return without_reasoning(text_in(content))


def whole_number(mapping: Json, key: str) -> int:
    value = mapping.get(key) if isinstance(mapping, dict) else None
    return value if isinstance(value, int) and 0 <= value < 2**53 else 0


def stated_cost(usage: Json) -> float | None:
    """With the user's own key, OpenRouter's `cost` is only its fee. xAI counts in ticks, and Perplexity itemises."""
    usage = usage if isinstance(usage, dict) else {}
    if "cost" not in usage and "cost_in_usd_ticks" not in usage:
        return None
    parts = [dig(usage, "cost", "total_cost") if isinstance(usage.get("cost"), dict) else usage.get("cost")]
    if usage.get("is_byok"):
        parts.append(dig(usage, "cost_details", "upstream_inference_cost"))
    elif parts == [None] and isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
        parts = [ticks / 1e10]
    known = all(type(part) in (int, float) and 0 <= part < 2**53 for part in parts)
    return float(sum(parts)) if known else None


def accepted(reply: Reply, prompt: Prompt, ending: Json, refusal: Json = None) -> Reply:
    """Servers have many words for how a reply ended. One that is not known here is not taken for a normal end."""
    word = str(ending).partition(":")[0].strip().lower()
    if word in _FILTERED:
        raise SeatError(f"had its reply stopped by a content filter (`{ending}`)", FILTER_HELP, reply=reply)
    if refusal or word == "refusal":
        raise SeatError(f"refused: {refusal or ending}", "reword the brief, or use another model", reply=reply)
    if word in _CAPPED:
        help = "raise the seat's `max_tokens` (reasoning spends it too), or ask for less"
        failure = SeatError("had its reply cut off by the token cap", help, kind=Kind.CUT_OFF, reply=reply)
        failure.needs_higher_cap = True
        raise failure
    if word in _CONTEXT_FULL:
        failure = SeatError(
            "had its reply cut off by the model's context", CONTEXT_HELP, kind=Kind.CUT_OFF, reply=reply
        )
        failure.is_too_long = True
        raise failure
    if any(one in str(ending).lower() for one in _FUMBLED) or (
        word in _WANTS_TOOLS and prompt.tools and not reply.calls
    ):
        raise _slip(f"ended its reply with `{ending}`, and made no call", TOOL_HELP, reply)
    if word == "schema_enforcement_failed":
        message = f"could not hold its reply to the schema (`{ending}`)"
        raise SeatError(message, "simplify the schema, or give the seat `schemas: prompt`", reply=reply)
    if word not in _NORMAL and not (reply.calls and word in _WANTS_TOOLS):
        message = f"ended its reply with `{ending}`" if ending else "did not say that its reply was complete"
        raise SeatError(message, "try again, shorten the prompt, or use another model", reply=reply)
    if not (reply.content.strip() or reply.calls):
        raise _slip("sent an empty reply", "try again, or use another model", reply)
    if prompt.tools and not reply.calls and _is_call_as_text(reply.content.strip(), prompt):
        raise _slip("wrote a call to a tool as text, so it was not made", TOOL_HELP, reply)
    return reply


def _slip(message: str, help: str, reply: Reply) -> SeatError:
    failure = SeatError(message, help, reply=reply)
    failure.is_slip = True
    return failure


def _is_call_as_text(text: str, prompt: Prompt) -> bool:
    """A call follows a whole line or sentence, and ends the reply. A quoted one is fenced, or has words after it."""
    names = [tool.name for tool in prompt.tools]
    if found := _CALL_MARKUP.search(text):
        is_meant = not found.start() or any(name in text[found.start() :] for name in names)
        return is_meant and text.endswith((">", "}", "]")) and not text.count("```", 0, found.start()) % 2
    with suppress(ValueError):
        value = parse_json(text) if text.startswith("{") and prompt.schema is None else {}
        return value.get("name") in names and value.keys() - {"type", "name"} in ({"arguments"}, {"parameters"})
    return False
