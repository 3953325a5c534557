"""The JSON Schema of each file that users write. `troth schema` prints them."""

from collections.abc import Iterable
from typing import TypeGuard, get_args

from .. import rules
from ..ir.diagnostics import Status
from ..ir.values import Json

KINDS = ("composite", "service", "program")
PROVIDERS = ("openai", "anthropic", "openrouter", "xai", "gemini", "ollama", "local")

TEXT = {"type": "string"}
WORD = {"type": "string", "minLength": 1}
FLAG = {"type": "boolean"}
NULL = {"type": "null"}
OBJECT = {"type": "object"}
COUNT = {"type": "integer", "minimum": 0}
POSITIVE_COUNT = {"type": "integer", "minimum": 1}
AMOUNT = {"type": "number", "minimum": 0}
POSITIVE_AMOUNT = {"type": "number", "exclusiveMinimum": 0}


def record(properties: Json, required: Iterable[str] = ()) -> Json:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def either(*options: Json) -> Json:
    return {"anyOf": list(options)}


def list_of(item: Json) -> Json:
    return {"type": ["array", "null"], "items": item}


def by_name(item: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": item}


def one_or_more(item: Json) -> Json:
    return either(item, {"type": "array", "items": item, "minItems": 1})


_PORTS = either(TEXT, OBJECT, list_of(either(TEXT, OBJECT)))
_PATTERNS = one_or_more(OBJECT | {"minProperties": 1})
_TAKE = either(WORD, {"type": "boolean", "const": True})
_SLOT = record(
    {"description": TEXT, "primary": FLAG, "list": FLAG, "optional": FLAG, "exact": FLAG}
    | {"requires": _PORTS, "ensures": _PORTS}
    | {"default": one_or_more(WORD), "pin": one_or_more(WORD), "repairs": COUNT | {"maximum": 10}}
    | {
        "failure": _PATTERNS,
        "tool": either(FLAG, WORD),
        "fixed": FLAG,
        "read-only": FLAG,
        "idempotent": FLAG,
        "expires": WORD,
    }
    | {"parameters": either(TEXT, OBJECT, list_of(TEXT)), "accept": one_or_more(WORD)}
)
_CONFIG = by_name(either(WORD, NULL, record({"type": WORD, "default": {}, "optional": FLAG, "description": TEXT})))
_ENFORCEMENTS = {name: one_or_more(WORD) for name in rules.KINDS} | {
    "otherwise": one_or_more(either(WORD, NULL)),
    "note": either(TEXT, {"type": "boolean", "const": True}, NULL),
}
_CLAUSES = list_of(either(WORD, record({"text": WORD} | _ENFORCEMENTS, ["text"])))
_HEAD = {"name": WORD, "kind": {"enum": list(KINDS)}, "version": {"type": ["string", "number"]}, "description": TEXT}

COMPOSITION = record({"compose": WORD, "with": by_name({}), "take": _TAKE, "wraps": either(WORD, OBJECT)}, ["compose"])

DOCUMENTS = {
    "composite": record(
        _HEAD
        | {"slots": by_name(either(_SLOT, NULL)), "config": _CONFIG, "schemas": by_name(OBJECT)}
        | {"templates": by_name(TEXT), "invariants": _CLAUSES, "ensures": _CLAUSES, "loop": WORD}
        | {"answer": WORD, "failure": _PATTERNS, "on_failure": {"enum": ["throw", "return"]}, "glance": WORD}
        | {"definitions": WORD, "report": WORD},
        ["loop"],
    ),
    "service": record(
        _HEAD
        | dict.fromkeys(("requires", "ensures", "errors", "strategies"), _PORTS)
        | {"seat": WORD, "schema": OBJECT},
        ["kind"],
    ),
    "program": record(
        _HEAD
        | {"compose": WORD, "with": by_name({}), "take": _TAKE, "pins": by_name(one_or_more(WORD))}
        | {"services": by_name(either(COMPOSITION, NULL)), "config": _CONFIG}
        | {"invariants": _CLAUSES, "ensures": _CLAUSES, "definitions": WORD},
        ["kind"],
    ),
}

_ROWS = {"type": "array", "items": {"type": "array", "minItems": 2, "maxItems": 2}, "maxItems": 200}
GLANCE = {
    "type": "array",
    "items": record({"title": WORD, "rows": _ROWS, "from": WORD, "counted": FLAG}, ["title", "rows"]),
    "maxItems": 20,
}

_REPORT_ROWS = {"type": "array", "items": OBJECT}
_REPORT_SECTION = record(
    {"title": WORD, "rows": _REPORT_ROWS, "note": TEXT, "group_by": WORD, "mark": WORD, "alert": FLAG},
    ["title", "rows"],
)
REPORT = {"type": "array", "items": _REPORT_SECTION, "maxItems": 20}

SIDECAR = record(
    {"subject": WORD, "schemas": by_name(OBJECT), "ignore": list_of(WORD), "definitions": WORD}
    | {"clauses": list_of(record({"match": WORD, "waive": WORD} | _ENFORCEMENTS, ["match"]))},
    ["subject"],
)

LIMITS = record(
    {"calls": COUNT, "tokens": COUNT, "cost": AMOUNT, "seconds": POSITIVE_AMOUNT}
    | {"depth": POSITIVE_COUNT | {"maximum": 64}, "step_seconds": POSITIVE_AMOUNT | {"maximum": 3600}}
)

_ANY_SEAT = {
    "timeout": POSITIVE_AMOUNT,
    "concurrency": POSITIVE_COUNT,
    "requests_per_minute": POSITIVE_AMOUNT,
    "price": record(dict.fromkeys(("input", "output", "cached_input", "cache_write", "call"), AMOUNT))
    | {"minProperties": 1},
}
_AS_TOOL = {"description": TEXT, "parameters": OBJECT}
_COMMAND = {"type": "array", "items": {"type": ["string", "number"]}, "minItems": 1}
_TEXTS = {"type": "object", "additionalProperties": {"type": ["string", "number"]}}
MCP_SERVERS = {
    "command": record({"command": _COMMAND, "env": _TEXTS}, ["command"]),
    "url": record({"url": WORD, "api_key_env": WORD}, ["url"]),
}
SEATS = {
    "provider": record(
        {"provider": {"enum": list(PROVIDERS)}, "model": WORD, "base_url": WORD, "api_key_env": WORD}
        | {"temperature": AMOUNT, "max_tokens": POSITIVE_COUNT, "context_tokens": POSITIVE_COUNT}
        | {"retries": COUNT, "extra_body": OBJECT, "wire": {"enum": ["chat", "responses", "messages"]}, "stream": FLAG}
        | {"files": {"type": "array", "items": {"enum": ["text", "image", "pdf"]}}}
        | {"cache": {"enum": ["5m", "1h", "off"]}, "retention": {"enum": ["none"]}}
        | {"schemas": {"enum": ["auto", "native", "closed", "prompt"]}, "api_key_command": _COMMAND}
        | _ANY_SEAT,
        ["provider"],
    ),
    "command": record({"command": _COMMAND} | _AS_TOOL | _ANY_SEAT, ["command"]),
    "function": record({"function": WORD} | _AS_TOOL | _ANY_SEAT, ["function"]),
    "mcp": record({"mcp": OBJECT, "tool": WORD} | _ANY_SEAT, ["mcp"]),
    "human": record({"human": {"type": "boolean", "const": True}}, ["human"]),
}


_PRIVACY = record(
    {"hosts": {"type": "array", "items": WORD}, "retention": {"enum": ["none"]}}
    | {"vouched": {"type": "array", "items": WORD}, "diagnostics": {"enum": ["full", "bare"]}}
)
_STORE = record({"url_env": WORD, "path": WORD}) | {"minProperties": 1, "maxProperties": 1}
TELEMETRY = either(FLAG, record({"content": FLAG}))


def _project(seat: Json) -> Json:
    lists = {"paths": list_of(WORD), "contracts": list_of(WORD)}
    return record(
        lists | {"seats": by_name(seat), "limits": LIMITS, "telemetry": TELEMETRY, "privacy": _PRIVACY, "store": _STORE}
    )


# Each seat is then validated as its own kind, which gives better messages than a choice among all.
PROJECT = _project({})

REPLIES = by_name({"type": "array"})
TOOL_CALLS = {"type": "array", "items": record({"name": WORD, "input": {}, "id": WORD}, ["name"]), "minItems": 1}
SPECIAL_REPLY = record(
    {"$reply": {}, "$error": WORD, "$model": {"type": ["string", "null"]}, "$after": COUNT}
    | {"$tools": TOOL_CALLS}
    | {"$repeat": either(POSITIVE_COUNT, {"type": "string", "enum": ["always"]})}
)
_EXPECT = record(
    {
        "status": {"enum": list(get_args(Status))},
        "result": {},
        "failure": OBJECT,
        "checks": {"type": "array", "items": WORD},
        "broken": WORD,
        "code": WORD,
        "warnings": {"type": "array", "items": WORD},
    }
)
_CASE = record({"name": WORD, "input": by_name({}), "replies": REPLIES, "journal": WORD, "expect": _EXPECT}, ["name"])
TESTS = record({"subject": WORD, "cases": {"type": "array", "items": _CASE, "minItems": 1}}, ["subject", "cases"])

_EDIT = record({"find": WORD, "replace": TEXT}, ["find", "replace"])
# A rule such as `check: true` is for the gate to turn down.
_PROPOSED = _ENFORCEMENTS | {name: one_or_more(either(WORD, FLAG)) for name in rules.KINDS}
_PROPOSAL = record(
    {"match": WORD} | _PROPOSED | {"violations": list_of(_EDIT) | {"maxItems": 20}, "fix": _EDIT}, ["match"]
)
_EXAMPLE = record({key: part for key, part in _CASE["properties"].items() if key != "journal"})
DRAFT = record(
    {
        "subject": WORD,
        "examples": list_of(_EXAMPLE) | {"maxItems": 50},
        "clauses": list_of(_PROPOSAL) | {"maxItems": 500},
    },
    ["subject", "examples", "clauses"],
)

_NUMBER = {"type": "number"}
_THRESHOLD = either(_NUMBER, record({"min": _NUMBER, "max": _NUMBER}) | {"minProperties": 1})
EVAL = record(
    {"subject": WORD, "description": TEXT, "rows": WORD, "set": by_name({}), "repeats": POSITIVE_COUNT}
    | {"definitions": WORD, "metrics": by_name(either(WORD, record({"judge": WORD}, ["judge"])))}
    | {"thresholds": by_name(_THRESHOLD), "regression": by_name(either(AMOUNT, record({"rise": AMOUNT}, ["rise"])))}
    | {"labels": record({"expected": WORD, "predicted": WORD}, ["expected", "predicted"])},
    ["subject"],
)

_KINDED = [
    schema | {"properties": schema["properties"] | {"kind": {"const": kind}}} for kind, schema in DOCUMENTS.items()
]
PUBLISHED = {
    name: {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"troth {name}"} | schema
    for name, schema in {
        "document": either(*_KINDED),
        "contract": SIDECAR,
        "test": TESTS,
        "eval": EVAL,
        "draft": DRAFT,
        "project": _project(either(WORD, *SEATS.values())),
    }.items()
}


def is_special_reply(entry: Json) -> TypeGuard[dict[str, Json]]:
    """Whether an entry of a script is read as a `SPECIAL_REPLY`. Any other is the reply itself."""
    return isinstance(entry, dict) and any(key.startswith("$") for key in entry)
