"""OpenAI's chat completions format, which most providers and local servers speak."""

import math

from ..ir.outcomes import Usage
from ..ir.values import Json
from .failures import body_failure
from .native_schema import native_schema
from .prompt import Prompt
from .protocol import Reply
from .providers import Provider
from .wire import accepted, answer_text, whole_number

PATH = "/chat/completions"


def headers(key: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def encode(provider: Provider, prompt: Prompt, messages: list[Json]) -> Json:
    system = [{"role": "system", "content": prompt.system}] if prompt.system else []
    body: Json = {"messages": system + messages}
    if native := native_schema(prompt.schema, provider.schemas):
        schema = {"name": "reply", "strict": native[1], "schema": native[0]}
        body |= {"response_format": {"type": "json_schema", "json_schema": schema}, **provider.body_with_schema}
    return body


def decode(body: Json) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    reply = Reply(answer_text(message.get("content")), str(body.get("model") or "") or None, _usage(body.get("usage")))
    if fault := body.get("error") or choice.get("error"):
        raise body_failure(fault, reply)
    return accepted(
        reply, choice.get("finish_reason"), normal=("stop",), capped="length", refusal=message.get("refusal")
    )


def _usage(usage: Json) -> Usage:
    usage = usage if isinstance(usage, dict) else {}
    cost, sent = usage.get("cost"), whole_number(usage, "prompt_tokens")
    return Usage(
        input_tokens=sent,
        # Some providers leave reasoning out of the completion's count, but not out of the total.
        output_tokens=max(whole_number(usage, "completion_tokens"), whole_number(usage, "total_tokens") - sent),
        cached_tokens=whole_number(usage.get("prompt_tokens_details"), "cached_tokens"),
        cost=cost if isinstance(cost, int | float) and 0 <= cost < math.inf else None,
    )
