"""Reading the lines of format 1 as those of today's format. What this makes of a line must never change."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from ..ir.values import Json

_OPENERS = {"object": re.compile(r'\{\s*["}]'), "array": re.compile(r'\[\s*(?:[\]\[{"\d-]|true|false|null)')}
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_REPAIR = re.compile(r"That reply was rejected: (.*)\. Send it again, corrected\.", re.DOTALL)


class Upgrade:
    def __init__(self) -> None:
        self._blobs: dict[str, Json] = {}
        self._schemas: dict[str, Json] = {}
        self._turns: dict[str, int] = {}
        self._replies: dict[str, Json] = {}

    def lines(self, line: dict[str, Json]) -> Iterator[dict[str, Json]]:
        self._blobs |= line.pop("blobs", {})
        for *outer, key, id in line.pop("refs", ()):
            (line[outer[0]] if outer else line)[key] = self._blobs[id]
        call = line.get("call", "")
        match line["type"]:
            case "call_queued":
                line["request"] = {part: line.pop(part) for part in ("brief", "records", "input")}
                self._schemas[call] = line["schema"]
            case "run_finished":
                line["clauses"] = [clause | {"proved": False} for clause in line["clauses"]]
            case "attempt_started":
                if line["turn"] > self._turns.get(call, 0):
                    repair = _REPAIR.fullmatch(line["message"])
                    problem = repair[1] if repair else "it was not usable"
                    turn = self._turns[call]
                    yield {"type": "reply_rejected", "t": line["t"], "call": call, "turn": turn, "problem": problem}
                self._turns[call] = line["turn"]
            case "attempt_finished":
                self._replies[call] = line["reply"]
            case "call_delivered" if not line["error"] and call in self._replies and self._schemas[call] is not None:
                value = value_in(self._replies[call], self._schemas[call])
                yield {
                    "type": "reply_accepted",
                    "t": line["t"],
                    "call": call,
                    "turn": self._turns[call],
                    "value": value,
                }
        yield line


def value_in(reply: Json, schema: Json) -> Json:
    """Format 1 kept only the raw reply. This is the value that its troth found in one that it accepted."""
    if not isinstance(reply, str):
        return reply
    choices = schema.get("enum", [None])
    if schema.get("type") == "string" or all(isinstance(choice, str) for choice in choices):
        bare = reply.strip().removeprefix('"').removesuffix('"')
        return bare if bare in choices else reply
    with suppress(json.JSONDecodeError):
        return json.loads(reply)
    if fenced := _FENCED.fullmatch(reply.strip()):
        reply = fenced[1]
        if schema.get("type") not in (*_OPENERS, None):
            return json.loads(reply)
    if not (start := _OPENERS["array" if schema.get("type") == "array" else "object"].search(reply)):
        raise ValueError("the reply holds no value")
    return json.JSONDecoder().raw_decode(reply, start.start())[0]
