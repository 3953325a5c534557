"""How each provider differs. One that speaks a known wire needs only a row here, and its name in the formats."""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..ir.values import Json


class SchemaRules(Struct, frozen=True, kw_only=True):
    """What a provider's native structured output accepts, beyond types, properties, items and enums."""

    keywords: frozenset[str] = frozenset()
    # What its strict mode takes. If that is closed objects, the root must be one.
    strict: Literal["anything", "closed"] = "anything"
    most_optional: float = math.inf
    most_unions: float = math.inf
    # Whether any other schema may be sent, marked as not strict.
    takes_loose: bool = False
    needs_items: bool = False
    # For a seat with `schemas: closed`: a small model ends an object, a string or a list only when it is made to.
    tightens: bool = False
    shortens: bool = False


_NUMBERS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
_LISTS = frozenset({"minItems", "maxItems"})
_OPEN = SchemaRules(keywords=_NUMBERS | _LISTS)
_GPT = replace(_OPEN, strict="closed", most_optional=0, takes_loose=True)
_CLAUDE = SchemaRules(strict="closed", most_optional=24, most_unions=16)


class Provider(Struct, frozen=True, kw_only=True):
    base_url: str
    key_variable: str | None
    wire: Literal["chat", "messages"] = "chat"
    # For calls with tools, at the provider's own address.
    tool_wire: Literal["responses"] | None = None
    # Whether a reply schema may go with tools, at that address.
    schema_with_tools: bool = False
    files: tuple[str, ...] = ("text", "image", "pdf")
    cap_field: str = "max_tokens"
    schemas: SchemaRules = _OPEN
    # Put on the records at which the provider should cache, for the models that match.
    cache_marker: Mapping[str, Json] | None = None
    cache_marker_models: str = ""
    cache_key_field: str | None = None
    cache_key_header: str | None = None
    body: Mapping[str, Json] = {}
    body_with_schema: Mapping[str, Json] = {}
    # What asks it to keep no copy, and whether that alone means that none is kept.
    unretained: Mapping[str, Json] = {}
    unretained_suffices: bool = False
    max_tokens: int | None = None
    # Set where the server would silently cut a longer prompt.
    context_tokens: int | None = None


MARKED_GPT = r"gpt-(5\.([6-9]|\d\d)|[6-9])"
_EPHEMERAL = {"cache_control": {"type": "ephemeral"}}

PROVIDERS = {
    "openai": Provider(
        base_url="https://api.openai.com/v1",
        key_variable="OPENAI_API_KEY",
        tool_wire="responses",
        schema_with_tools=True,
        cap_field="max_completion_tokens",
        schemas=replace(_GPT, needs_items=True),
        cache_marker={"prompt_cache_breakpoint": {"mode": "explicit"}},
        cache_marker_models=MARKED_GPT,
        cache_key_field="prompt_cache_key",
        unretained={"store": False},
    ),
    "anthropic": Provider(
        base_url="https://api.anthropic.com/v1",
        key_variable="ANTHROPIC_API_KEY",
        wire="messages",
        schema_with_tools=True,
        schemas=_CLAUDE,
        cache_marker=_EPHEMERAL,
        max_tokens=16_000,
    ),
    "openrouter": Provider(
        base_url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        schemas=replace(_CLAUDE, most_optional=0),  # What every provider behind it accepts.
        cache_marker=_EPHEMERAL,
        cache_key_field="prompt_cache_key",
        body={"plugins": [{"id": "context-compression", "enabled": False}]},
        body_with_schema={"provider": {"require_parameters": True}},
        unretained={"provider": {"zdr": True, "data_collection": "deny"}},
        unretained_suffices=True,
    ),
    "xai": Provider(
        base_url="https://api.x.ai/v1",
        key_variable="XAI_API_KEY",
        files=("text", "image"),
        cap_field="max_completion_tokens",
        schemas=SchemaRules(keywords=_NUMBERS),
        cache_key_header="x-grok-conv-id",
    ),
    "gemini": Provider(
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        schemas=replace(_OPEN, needs_items=True),
    ),
    "ollama": Provider(
        base_url="http://localhost:11434/v1", key_variable=None, files=("text", "image"), context_tokens=4096
    ),
    "local": Provider(
        base_url="",
        files=("text",),
        key_variable=None,
        schemas=SchemaRules(keywords=_NUMBERS | _LISTS | {"minLength", "maxLength"}, shortens=True),
        max_tokens=1024,
    ),
}
# `provider: openai` at another address. It is sent nothing that only OpenAI knows.
COMPATIBLE = Provider(base_url="", key_variable=None, schemas=_GPT)
