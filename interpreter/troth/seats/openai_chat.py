"""OpenAI's chat completions format, which most providers and local servers speak."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import groupby

from ..ir.files import File
from ..ir.outcomes import Usage
from ..ir.values import Json, as_text
from .failures import body_failure, dig
from .native_schema import native_schema
from .protocol import Message, Prompt, Reply, ToolCall
from .providers import Provider
from .wire import (
    Marks,
    accepted,
    answer_text,
    content_of,
    stated_cost,
    text_in,
    tool_call,
    whole_number,
    with_ids,
    with_object,
)

PATH = "/chat/completions"
STREAMING: Mapping[str, Json] = {"stream": True, "stream_options": {"include_usage": True}}
# Any other string in a delta, such as `role` or `channel`, describes only that delta.
_TEXT_FIELD = re.compile("content|refusal|reason|think|thought")
# The kinds of block that come in pieces, with the field that is cut up.
_PIECEWISE = {"text": "text", "thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}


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
        yield from (turn for one in message.after_results for turn in _turns(one, marks))
    elif message.echo and "chat" in message.echo:
        turn = message.echo["chat"]
        calls = [call | {"function": with_object(call.get("function") or {})} for call in turn["tool_calls"]]
        yield turn | {"tool_calls": calls}
    elif message.calls:
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for call in message.calls
        ]
        yield {"role": "assistant", "content": message.said or None, "tool_calls": calls}
    else:
        yield {"role": message.role, "content": content_of(message, marks, _block)}


def _block(file: File) -> Json:
    if file.kind == "image":
        return {"type": "image_url", "image_url": {"url": file.url}}
    return {"type": "file", "file": {"filename": file["name"], "file_data": file.url}}


def decode(body: Json, prompt: Prompt) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    calls = tuple(map(_tool_call, with_ids(message.get("tool_calls") or [], "id"))) if prompt.tools else ()
    reply = Reply(
        answer_text(message.get("content")),
        str(body.get("model") or "") or None,
        _usage(body.get("usage")),
        calls,
        {"chat": {"role": "assistant"} | message} if calls else None,
    )
    if fault := body.get("error") or choice.get("error"):
        raise body_failure(fault, reply)
    ending = choice.get("finish_reason")
    if not ending and (written := reply.usage.output_tokens):  # Some servers never give one, but do count the reply.
        ending = "length" if (prompt.cap and written >= prompt.cap) or _is_usual_cap(written) else "stop"
    return accepted(reply, prompt, ending, message.get("refusal"))


def _is_usual_cap(tokens: int) -> bool:
    """A server's own cap is not known, but it is a round number, and few whole replies are."""
    return tokens >= 128 and (tokens % 256 == 0 or tokens % 500 == 0 or tokens == 128)


def _tool_call(call: Json) -> ToolCall:
    function = call.get("function") or {}
    return tool_call(call["id"], function.get("name"), function.get("arguments"))


def _usage(usage: Json) -> Usage:
    usage = usage if isinstance(usage, dict) else {}
    details = usage.get("prompt_tokens_details")
    cached = (whole_number(usage, key) for key in ("num_cached_tokens", "prompt_cache_hit_tokens", "cached_tokens"))
    sent = whole_number(usage, "prompt_tokens")
    return Usage(
        input_tokens=sent,
        # Some providers leave reasoning out of the completion's count, but not out of the total.
        output_tokens=max(whole_number(usage, "completion_tokens"), whole_number(usage, "total_tokens") - sent),
        cached_tokens=whole_number(details, "cached_tokens") or max(cached),
        cache_write_tokens=whole_number(details, "cache_write_tokens") if details else 0,
        cost=stated_cost(usage),
    )


class _Assembly:
    def __init__(self) -> None:
        self._body: Json = {}
        self._choice: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        # Each field's strings and blocks, in the order in which they came.
        self._pieces: dict[str, list[Json]] = defaultdict(list)
        self._calls: list[Json] = []
        self._latest: dict[object, Json] = {}
        self._ends_with_usage = False

    def is_complete(self, *, said_done: bool) -> bool:
        """With no finish reason, it takes the closing count and then `[DONE]`, which a broken stream lacks."""
        return bool(self._choice) or "error" in self._body or (said_done and self._ends_with_usage)

    def take(self, event: Json) -> str:
        choice = (event.get("choices") or [{}])[0]
        self._body |= {key: event[key] for key in ("model", "usage", "error") if event.get(key)}
        self._choice |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
        self._ends_with_usage = bool(event.get("usage")) and not choice
        delta = choice.get("delta") or {}
        for key, part in delta.items():
            if key == "tool_calls":
                for piece in part or ():
                    self._take_call(piece)
            elif isinstance(part, list):
                self._pieces[key] += part
            elif isinstance(part, str):
                if _TEXT_FIELD.search(key):
                    self._pieces[key].append(part)
            elif part is not None:
                self._message[key] = part
        return text_in(delta.get("content"))

    def _take_call(self, piece: Json) -> None:
        function, place = piece.get("function") or {}, piece.get("index", piece.get("id") or None)
        call = self._latest.get(place)
        if call is None or _begins_another(call, piece.get("id"), function):
            self._calls.append(call := {"type": "function", "function": {"name": "", "arguments": []}})
        self._latest[place] = self._latest[None] = call
        call |= {
            key: part for key, part in piece.items() if part and key not in ("index", "function", *call.keys() & {"id"})
        }
        call["function"]["name"] = call["function"]["name"] or function.get("name")
        call["function"]["arguments"].append(as_text(function.get("arguments") or ""))

    def body(self) -> Json:
        message = self._message | {key: _joined(pieces) for key, pieces in self._pieces.items() if pieces}
        if self._calls:
            message["tool_calls"] = [
                call | {"function": call["function"] | {"arguments": "".join(call["function"]["arguments"])}}
                for call in self._calls
            ]
        return self._body | {"choices": [self._choice | {"message": message}]}


def _begins_another(call: Json, id: Json, function: Json) -> bool:
    """Some servers give every call one index, and others every piece a new id. In doubt, there is only one call."""
    name = function.get("name")
    if not (name and call["function"]["name"]) or (id and id == call.get("id")):
        return False
    if name != call["function"]["name"]:
        return True
    before = "".join(call["function"]["arguments"])
    with suppress(ValueError):
        is_repeat = not id and as_text(function.get("arguments") or "").strip() in ("", before.strip())
        return isinstance(json.loads(before), dict) and not is_repeat
    return False


def _joined(pieces: list[Json]) -> Json:
    """One text may come as strings and as blocks. A block may come in pieces too, the last with its signature."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    blocks = ({"type": "text", "text": one} if isinstance(one, str) else one for one in pieces if one)
    joined: list[Json] = []
    for (kind, _), group in groupby(blocks, lambda block: (dig(block, "type"), dig(block, "index"))):
        if (field := _PIECEWISE.get(kind)) is None:
            joined += group
            continue
        alike = list(group)
        whole = {key: part for block in alike for key, part in block.items() if part not in (None, "")}
        parts = [block[field] for block in alike if block.get(field)]
        joined.append(
            whole | {field: _joined([one for part in parts for one in (part if isinstance(part, list) else [part])])}
        )
    return joined


def assembly() -> _Assembly:
    return _Assembly()
