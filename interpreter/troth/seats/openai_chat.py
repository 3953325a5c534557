"""OpenAI's chat completions format, which most providers and local servers speak."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..ir.files import File
from ..ir.outcomes import Usage
from ..ir.values import Json
from .failures import body_failure
from .native_schema import native_schema
from .protocol import Message, Prompt, Reply, ToolCall
from .providers import Provider
from .wire import Marks, accepted, answer_text, content_of, stated_cost, tool_call, whole_number, with_ids

PATH = "/chat/completions"
STREAMING: Mapping[str, Json] = {"stream": True, "stream_options": {"include_usage": True}}


def headers(key: str | None) -> list[str]:
    return [f"Authorization: Bearer {key}"] if key else []


def encode(provider: Provider, prompt: Prompt, marks: Marks) -> Json:
    body: Json = {"messages": [{"role": "system", "content": prompt.system}] if prompt.system else []}
    for message in prompt.messages:
        body["messages"] += _turns(message, marks)
    if prompt.tools:
        body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in prompt.tools]
    if native := native_schema(prompt.schema, provider.schemas):
        schema = {"name": "reply", "strict": native[1], "schema": native[0]}
        body |= {"response_format": {"type": "json_schema", "json_schema": schema}, **provider.body_with_schema}
    return body


def _turns(message: Message, marks: Marks) -> Iterator[Json]:
    if message.results:
        yield from ({"role": "tool", "tool_call_id": one.call.id, "content": one.text} for one in message.results)
    elif message.echo and "chat" in message.echo:
        yield message.echo["chat"]
    elif message.calls:
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": json.dumps(call.input)}}
            for call in message.calls
        ]
        yield {"role": "assistant", "content": message.said or None, "tool_calls": calls}
    else:
        yield {"role": message.role, "content": content_of(message, marks, _block)}


def _block(file: File) -> Json:
    if file.kind == "image":
        return {"type": "image_url", "image_url": {"url": file.url}}
    return {"type": "file", "file": {"filename": file["name"], "file_data": file.url}}


def decode(body: Json, with_tools: bool) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    calls = tuple(map(_tool_call, with_ids(message.get("tool_calls") or [], "id"))) if with_tools else ()
    reply = Reply(
        answer_text(message.get("content")),
        str(body.get("model") or "") or None,
        _usage(body.get("usage")),
        calls,
        {"chat": {"role": "assistant"} | message} if calls else None,
    )
    if fault := body.get("error") or choice.get("error"):
        raise body_failure(fault, reply)
    return accepted(reply, choice.get("finish_reason"), message.get("refusal"))


def _tool_call(call: Json) -> ToolCall:
    function = call.get("function") or {}
    return tool_call(call["id"], function.get("name"), function.get("arguments"))


def _usage(usage: Json) -> Usage:
    usage = usage if isinstance(usage, dict) else {}
    details = usage.get("prompt_tokens_details")
    sent = whole_number(usage, "prompt_tokens")
    return Usage(
        input_tokens=sent,
        # Some providers leave reasoning out of the completion's count, but not out of the total.
        output_tokens=max(whole_number(usage, "completion_tokens"), whole_number(usage, "total_tokens") - sent),
        cached_tokens=whole_number(details, "cached_tokens") if details else 0,
        cache_write_tokens=whole_number(details, "cache_write_tokens") if details else 0,
        cost=stated_cost(usage),
    )


class _Assembly:
    def __init__(self) -> None:
        self.complete = False
        self._body: Json = {}
        self._choice: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._calls: dict[object, Json] = {}

    def take(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        self._body |= {key: event[key] for key in ("model", "usage", "error") if event.get(key)}
        self._choice |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
        self.complete = bool(self._choice) or "error" in self._body
        delta = choice.get("delta") or {}
        for key, part in delta.items():
            if key == "tool_calls":
                for piece in part or ():
                    self._take_call(piece)
            elif isinstance(part, str) and key != "role":
                self._texts[key].append(part)
            elif isinstance(part, list):
                self._message[key] = [*(self._message.get(key) or ()), *part]
            elif part is not None:
                self._message[key] = part
        return text if isinstance(text := delta.get("content"), str) else ""

    def _take_call(self, piece: Json) -> None:
        """Without an index, a new id begins a new call."""
        place = piece.get("index", piece.get("id") or next(reversed(self._calls), 0))
        call = self._calls.setdefault(place, {"type": "function", "function": {"name": "", "arguments": []}})
        function = piece.get("function") or {}
        call |= {key: part for key, part in piece.items() if part and key not in ("index", "function")}
        call["function"]["name"] = call["function"]["name"] or function.get("name")
        call["function"]["arguments"].append(function.get("arguments") or "")

    def body(self) -> Json:
        message = self._message | {key: "".join(parts) for key, parts in self._texts.items()}
        if self._calls:
            message["tool_calls"] = [
                call | {"function": call["function"] | {"arguments": "".join(call["function"]["arguments"])}}
                for call in self._calls.values()
            ]
        return self._body | {"choices": [self._choice | {"message": message}]}


def assembly() -> _Assembly:
    return _Assembly()
