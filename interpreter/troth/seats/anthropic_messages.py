"""Anthropic's Messages format."""

import json
from collections import defaultdict
from collections.abc import Mapping

from ..ir.files import File
from ..ir.outcomes import Usage
from ..ir.values import Json
from .failures import body_failure
from .native_schema import native_schema
from .protocol import Message, Prompt, Reply, ToolResult
from .providers import Provider
from .wire import Marks, accepted, answer_text, content_of, stated_cost, tool_call, whole_number, with_ids

PATH = "/messages"
STREAMING: Mapping[str, Json] = {"stream": True}
# The field of a delta, and that of its block.
_DELTAS = {"text": "text", "thinking": "thinking", "signature": "signature", "partial_json": "input"}


def headers(key: str | None) -> list[str]:
    return ["anthropic-version: 2023-06-01", *([f"x-api-key: {key}"] if key else [])]


def encode(provider: Provider, prompt: Prompt, marks: Marks) -> Json:
    body: Json = {"messages": [{"role": one.role, "content": _content(one, marks)} for one in prompt.messages]}
    if prompt.system:
        body["system"] = prompt.system
    if prompt.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in prompt.tools
        ]
    if native := native_schema(prompt.schema, provider.schemas):
        body["output_config"] = {"format": {"type": "json_schema", "schema": native[0]}}
    return body


def _content(message: Message, marks: Marks) -> Json:
    if message.results:
        after = (block for one in message.after_results for block in content_of(one, marks, _block))
        return [*map(_result, message.results), *after]
    if message.echo and "messages" in message.echo:
        # A stream can bring what may not be sent: an empty text, or arguments that are not an object.
        return [
            block | {"input": {}} if block.get("type") == "tool_use" and not isinstance(block["input"], dict) else block
            for block in message.echo["messages"]
            if block.get("type") != "text" or block["text"].strip()
        ]
    if message.calls:
        said = [{"type": "text", "text": message.said}] if message.said else []
        return said + [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls
        ]
    return content_of(message, marks, _block)


def _result(result: ToolResult) -> Json:
    failed = {"is_error": True} if "error" in result.outcome else {}
    return {"type": "tool_result", "tool_use_id": result.call.id, "content": result.text} | failed


def _block(file: File) -> Json:
    source = {"type": "base64", "media_type": file["type"], "data": file.base64}
    return {"type": "image" if file.kind == "image" else "document", "source": source}


def decode(body: Json, prompt: Prompt) -> Reply:
    counts, blocks = body.get("usage"), body.get("content")
    read, written = (whole_number(counts, f"cache_{way}_input_tokens") for way in ("read", "creation"))
    usage = Usage(
        input_tokens=whole_number(counts, "input_tokens") + read + written,
        output_tokens=whole_number(counts, "output_tokens"),
        cached_tokens=read,
        cache_write_tokens=written,
        cost=stated_cost(counts),
    )
    asked = (
        [one for one in blocks if one.get("type") == "tool_use"] if prompt.tools and isinstance(blocks, list) else []
    )
    calls = tuple(tool_call(one["id"], one.get("name"), one.setdefault("input", {})) for one in with_ids(asked, "id"))
    model = str(body.get("model") or "") or None
    reply = Reply(answer_text(blocks), model, usage, calls, {"messages": blocks} if calls else None)
    if fault := body.get("error"):
        raise body_failure(fault, reply)
    return accepted(reply, prompt, body.get("stop_reason"))


class _Assembly:
    def __init__(self) -> None:
        self._body: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = defaultdict(list)

    def is_complete(self, *, said_done: bool) -> bool:
        return bool(self._body.get("stop_reason") or self._body.get("error"))

    def take(self, event: Json) -> str:
        delta = event.get("delta") or {}
        match event.get("type"):
            case "message_start":
                self._body = event["message"] | {"stop_reason": None}
                self._usage = self._body.pop("usage", None) or {}
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                for key in _DELTAS.keys() & delta.keys():
                    self._pieces[event["index"], _DELTAS[key]].append(delta[key])
                return str(delta.get("text", ""))
            case "message_delta":
                self._body |= {key: part for key, part in delta.items() if part is not None}
                self._usage |= {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            case "error":
                self._body["error"], self._usage = event.get("error") or event, {}
        return ""

    def body(self) -> Json:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, key), pieces in self._pieces.items():
            text = "".join(pieces)
            blocks[index][key] = _parsed(text or "{}") if key == "input" else (blocks[index].get(key) or "") + text
        return self._body | {"content": list(blocks.values()), "usage": self._usage}


def _parsed(text: str) -> Json:
    try:
        return json.loads(text)
    except ValueError:
        return text


def assembly() -> _Assembly:
    return _Assembly()
