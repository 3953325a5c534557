"""Meaningful ways to break a loop. Each keeps every line where it was."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from ..documents import javascript as js
from ..documents.loop_facts import Call, LoopFacts, loop_facts
from ..ir.diagnostics import excerpt
from ..ir.nodes import Composite
from ..ir.source import Span
from ..ir.values import Json, strings_in
from ..journal.history import CallRecord

_SHIFTS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
# Remembers each slot's latest reply, without adding a turn to the promise that the loop awaits.
_RECORDER = (
    "const __latest = {}, __input = JSON.parse(JSON.stringify(__compositeState)), rlm = (brief, records, options) => {"
    " const call = globalThis.rlm(brief, records, options), use = options?.use;"
    " const slot = Object.keys(__input).find(key => use === key || [__compositeState[key]].flat().includes(use));"
    " call.then(reply => { __latest[slot] = reply; }, () => {}); return call; }; "
)


@dataclass(frozen=True, slots=True)
class Mutant:
    operator: str
    description: str
    span: Span
    loop: str


class Mutator:
    """`frames` are runs of the composite, with their inputs. They show what each call is not told."""

    def __init__(self, composite: Composite, frames: Iterable[tuple[Json, CallRecord]]) -> None:
        self._composite = composite
        self._facts: LoopFacts = loop_facts(composite.loop.text)
        self._frames = list(frames)

    def mutants(self) -> list[Mutant]:
        found = [*self._dropped_writes(), *self._negations(), *self._shifted_bounds()]
        for call in self._facts.calls:
            found.append(self._mutant("drop call", "the call is never made", call.node, 'Promise.resolve("")'))
            found += (*self._swapped_slot(call), *self._leaks(call))
        return sorted(found, key=lambda mutant: (mutant.span.line, mutant.span.column))

    def _mutant(self, operator: str, description: str, node: Node, replacement: str, prelude: str = "") -> Mutant:
        code = self._composite.loop.text.encode()
        lost_lines = "\n" * (js.text_of(node).count("\n") - replacement.count("\n"))
        loop = f"{prelude}{code[: node.start_byte].decode()}{replacement}{lost_lines}{code[node.end_byte :].decode()}"
        return Mutant(operator, description, js.span_of(self._composite.loop, node), loop)

    def _dropped_writes(self) -> Iterator[Mutant]:
        for write in self._facts.writes:
            holder = write.node.parent
            if write.field.startswith("_") or not holder:
                continue
            if holder.type.endswith("assignment_expression"):
                yield self._mutant("drop write", f"`{write.field}` is not set", write.node, "__compositeState._dropped")
            elif holder.type in ("pair", "object"):
                unset = "undefined" if holder.type == "pair" else f"{write.field}: undefined"
                yield self._mutant("drop write", f"`{write.field}` is not set", write.node, unset)

    def _negations(self) -> Iterator[Mutant]:
        for test in self._facts.conditions():
            yield self._mutant("negate", f"`{_short(test)}` is negated", test, f"!({js.text_of(test)})")

    def _shifted_bounds(self) -> Iterator[Mutant]:
        for node in self._facts.syntax.all("binary_expression"):
            operator = js.field(node, "operator")
            if operator and (shifted := _SHIFTS.get(js.text_of(operator))):
                yield self._mutant("shift bound", f"`{_short(node)}` uses `{shifted}`", operator, shifted)
        for call in self._facts.syntax.calls("Array.from"):
            if length := (js.properties(next(iter(js.arguments(call)), None)) or {}).get("length"):
                key = "length: " if length.type == "shorthand_property_identifier" else ""
                yield self._mutant(
                    "shift bound", f"`{_short(length)}` is one less", length, f"{key}({js.text_of(length)}) - 1"
                )

    def _swapped_slot(self, call: Call) -> Iterator[Mutant]:
        slots, use = list(self._composite.slots), call.option("use")
        seen = (made.queued.slot for _, made in self._made_by(call) if made.queued)
        own = self._facts.field_of(use) or self._facts.list_of(use) or js.string_value(use) or next(seen, None)
        if use and own in slots and len(slots) > 1:
            other = slots[(slots.index(own) + 1) % len(slots)]
            value = f"[__compositeState[{json.dumps(other)}]].flat()[0]"
            key = "use: " if use.type == "shorthand_property_identifier" else ""
            yield self._mutant("swap slots", f"`{other}` is called instead of `{own}`", use, key + value)

    def _leaks(self, call: Call) -> Iterator[Mutant]:
        """Only what the call is never given in any case can leak into it."""
        withheld: dict[tuple[str, ...], bool] = {}
        for input, made in self._made_by(call):
            assert made.queued
            told = "\n".join(strings_in([made.queued.brief, made.queued.records, made.queued.input]))
            for path, value in self._at_hand(input, made):
                if texts := [text for text in strings_in(value) if text.strip()]:
                    given = any(text in told or json.dumps(text)[1:-1] in told for text in texts)
                    withheld[path] = withheld.get(path, True) and not given
        for brief in js.arguments(call.node)[:1]:
            # A field is worth its own mutant only where the rest of its reply is passed on.
            for holder, *keys in (path for path in withheld if withheld[path] and not withheld.get(path[:-1])):
                what = "the input" if holder == "__input" else "the latest reply"
                value = holder + "".join(f"?.[{json.dumps(key)}]" for key in keys)
                extended = f"(brief ?? '') + '\\n' + JSON.stringify({value})"
                leaky = f"(brief => {value} === undefined ? brief : {extended})({js.text_of(brief)})"
                yield self._mutant("leak", f"{what} `{'.'.join(keys)}` is added to the brief", brief, leaky, _RECORDER)

    def _at_hand(self, input: Json, made: CallRecord) -> Iterator[tuple[tuple[str, ...], Json]]:
        """The inputs, and each slot's latest reply with its fields, when a call was made."""
        assert made.parent
        yield from ((("__input", name), input.get(name)) for name in self._composite.config)
        delivered = made.parent.deliveries[: made.queued_after]
        for slot, call in {call.queued.slot: call for call in delivered if call.queued and not call.error}.items():
            if slot in self._composite.slots:
                yield ("__latest", slot), (reply := _reply_of(call))
                if isinstance(reply, dict):
                    yield from ((("__latest", slot, key), value) for key, value in reply.items())

    def _made_by(self, call: Call) -> Iterator[tuple[Json, CallRecord]]:
        span = js.span_of(self._composite.loop, call.node)
        for input, frame in self._frames:
            for made in frame.children:
                if made.queued and made.queued.place[1:3] == [span.line, span.column]:
                    yield input, made


def _reply_of(call: CallRecord) -> Json:
    if call.finished:
        return call.finished.result
    answer = call.attempts[-1].answer if call.attempts else None
    try:
        return answer and json.loads(answer.reply)
    except (ValueError, TypeError):
        return answer and answer.reply


def _short(node: Node) -> str:
    return excerpt(" ".join(js.text_of(node).split()), 50)
