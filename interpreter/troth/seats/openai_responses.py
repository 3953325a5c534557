"""OpenAI's Responses format, which its current models need for tools. Nothing is stored with the provider."""

import json
from collections.abc import Iterator, Mapping

from ..ir.files import File
from ..ir.outcomes import Usage
from ..ir.values import Json
from . import openai_chat
from .failures import body_failure
from .native_schema import native_schema
from .protocol import Message, Prompt, Reply
from .providers import Provider
from .wire import Marks, accepted, answer_text, content_of, stated_cost, tool_call, whole_number, with_ids, with_object

PATH = "/responses"
STREAMING: Mapping[str, Json] = {"stream": True}
headers = openai_chat.headers


def respelt(options: Mapping[str, Json]) -> dict[str, Json]:
    """A seat's options are written for Chat, which its calls without tools use."""
    body = dict(options)
    for cap in body.keys() & {"max_tokens", "max_completion_tokens"}:
        body["max_output_tokens"] = body.pop(cap)
    for old, group, new in (("reasoning_effort", "reasoning", "effort"), ("verbosity", "text", "verbosity")):
        if old in body:
            body[group] = body.get(group, {}) | {new: body.pop(old)}
    return body


def encode(provider: Provider, prompt: Prompt, marks: Marks) -> Json:
    body: Json = {"input": [item for message in prompt.messages for item in _items(message, marks)], "store": False}
    if prompt.system:
        body["instructions"] = prompt.system
    if prompt.tools:  # Strict is the default here, and would make every optional parameter required.
        body["tools"] = [{"type": "function", **tool._asdict(), "strict": False} for tool in prompt.tools]
    if native := native_schema(prompt.schema, provider.schemas):
        body["text"] = {"format": {"type": "json_schema", "name": "reply", "strict": native[1], "schema": native[0]}}
    return body


def _items(message: Message, marks: Marks) -> Iterator[Json]:
    if message.results:
        for one in message.results:
            yield {"type": "function_call_output", "call_id": one.call.id, "output": one.text}
        yield from (item for one in message.after_results for item in _items(one, marks))
    elif message.echo and "responses" in message.echo:
        yield from (
            with_object(one) if one.get("type") == "function_call" else one for one in message.echo["responses"]
        )
    elif message.calls:
        if message.said:
            yield {"role": "assistant", "content": message.said}
        for call in message.calls:
            yield {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": json.dumps(call.arguments),
            }
    else:
        yield {"role": message.role, "content": content_of(message, marks, _block, "input_text")}


def _block(file: File) -> Json:
    if file.kind == "image":
        return {"type": "input_image", "image_url": file.url, "detail": "auto"}
    return {"type": "input_file", "filename": file["name"], "file_data": file.url}


def decode(body: Json, prompt: Prompt) -> Reply:
    output, counts = body.get("output") or [], body.get("usage") or {}
    messages = [item for item in output if item.get("type") == "message"]
    # A model may think aloud in messages of its own before the one that answers.
    answers = [item for item in messages if item.get("phase") != "commentary"]
    parts = [part for item in answers for part in item.get("content") or ()]
    asked = [item for item in output if item.get("type") == "function_call"]
    calls = tuple(
        tool_call(one["call_id"], one.get("name"), one.get("arguments")) for one in with_ids(asked, "call_id")
    )
    usage = Usage(
        input_tokens=whole_number(counts, "input_tokens"),
        output_tokens=whole_number(counts, "output_tokens"),
        cached_tokens=whole_number(counts.get("input_tokens_details"), "cached_tokens"),
        cache_write_tokens=whole_number(counts.get("input_tokens_details"), "cache_write_tokens"),
        cost=stated_cost(counts),
    )
    text = answer_text("".join(part["text"] for part in parts if part.get("type") == "output_text"))
    reply = Reply(text, str(body.get("model") or "") or None, usage, calls, {"responses": output} if calls else None)
    if fault := body.get("error"):
        raise body_failure(fault, reply)
    ending = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    refusal = next((part.get("refusal") for part in parts if part.get("type") == "refusal"), None)
    ending = "function_call" if calls and not prompt.tools else ending
    return accepted(reply, prompt, ending, refusal)


class _Assembly:
    def __init__(self) -> None:
        self._body: Json = {}
        self._items: list[Json] = []

    def is_complete(self, *, said_done: bool) -> bool:
        return bool(self._body)

    def take(self, event: Json) -> str:
        match event.get("type"):
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                self._body = event["response"]
            case "error":
                self._body = {"error": event.get("error") or event | {"type": None}}
        return ""

    def body(self) -> Json:
        """Some servers leave out of the last event the items that they have sent."""
        return self._body | {"output": self._body.get("output") or self._items}


def assembly() -> _Assembly:
    return _Assembly()
