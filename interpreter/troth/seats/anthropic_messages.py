"""Anthropic's Messages format."""

from ..ir.outcomes import Usage
from ..ir.values import Json
from .failures import body_failure
from .native_schema import native_schema
from .prompt import Prompt
from .protocol import Reply
from .providers import Provider
from .wire import accepted, answer_text, whole_number

PATH = "/messages"


def headers(key: str | None) -> dict[str, str]:
    return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def encode(provider: Provider, prompt: Prompt, messages: list[Json]) -> Json:
    body: Json = {"messages": messages}
    if prompt.system:
        body["system"] = prompt.system
    if native := native_schema(prompt.schema, provider.schemas):
        body["output_config"] = {"format": {"type": "json_schema", "schema": native[0]}}
    return body


def decode(body: Json) -> Reply:
    counts = body.get("usage")
    read, written = (whole_number(counts, f"cache_{way}_input_tokens") for way in ("read", "creation"))
    usage = Usage(
        input_tokens=whole_number(counts, "input_tokens") + read + written,
        output_tokens=whole_number(counts, "output_tokens"),
        cached_tokens=read,
        cost=None,
    )
    reply = Reply(answer_text(body.get("content")), str(body.get("model") or "") or None, usage)
    if fault := body.get("error"):
        raise body_failure(fault, reply)
    return accepted(reply, body.get("stop_reason"), normal=("end_turn", "stop_sequence"), capped="max_tokens")
