"""Meaningful ways to break a loop or to weaken a guard. Each keeps every line where it was."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from ..ir.asks import Content
from ..ir.clauses import Rule
from ..ir.nodes import Composite, Document, Program
from ..ir.source import Code, Span
from ..ir.values import Json, strings_in
from ..journal.history import CallRecord
from ..linker.plan import CompositeTarget
from ..loops.edits import Edit, brief_of, definition_edits, local_edits, loosening_edits, new_target
from ..loops.summary import CallSite, summarise
from ..rules.allow import Allow
from ..rules.cap import Cap

# Remembers each slot's latest reply, without adding a turn to the promise that the loop awaits.
_RECORDER = (
    "const __latest = {}, __input = JSON.parse(JSON.stringify(__compositeState)), rlm = (brief, records, options) => {"
    " const call = globalThis.rlm(brief, records, options), use = options?.use;"
    " const slot = Object.keys(__input).find(key => use === key || [__compositeState[key]].flat().includes(use));"
    " call.then(reply => { __latest[slot] = reply; }, () => {}); return call; }; "
)


class Mutant(Struct, frozen=True):
    description: str
    span: Span
    # Given any document, and changes only the one that it is about.
    change: Callable[[Document], Document]


def mutants(composite: Composite, frames: Sequence[tuple[Json, CallRecord]]) -> list[Mutant]:
    """`frames` are runs of the composite, with their inputs. They show what each call is not told."""
    loop = composite.loop
    edits = local_edits(loop.text)
    for site in summarise(loop.text).calls:
        span = site.piece.span(loop)
        made = [(input, call) for input, frame in frames for call in frame.children if _made_at(call, span)]
        edits.append(Edit("the call is never made", site.piece, 'Promise.resolve("")'))
        edits += (*_swapped_slot(composite, site, made), *_leaks(composite, site, made))
    found = [Mutant(edit.description, edit.piece.span(loop), partial(_edited, loop, edit)) for edit in edits]
    return sorted(found, key=lambda mutant: (mutant.span.line, mutant.span.column))


def _edited(loop: Code, edit: Edit, document: Document) -> Document:
    if isinstance(document, Composite) and document.loop == loop:
        return replace(document, loop=replace(loop, text=edit.applied_to(loop.text)))
    return document


def _made_at(call: CallRecord, span: Span) -> bool:
    place = call.queued.place if call.queued else None
    return place is not None and (place[1], place[2]) == (span.line, span.column)


def _swapped_slot(composite: Composite, site: CallSite, made: list[tuple[Json, CallRecord]]) -> Iterator[Edit]:
    slots, seen = list(composite.slots), (call.queued.slot for _, call in made if call.queued)
    own = (use.source_field or use.literal or next(seen, None)) if (use := site.option("use")) else None
    if own in slots and len(slots) > 1:
        other = slots[(slots.index(own) + 1) % len(slots)]
        target = f"[__compositeState[{json.dumps(other)}]].flat()[0]"
        yield new_target(composite.loop.text, site.piece, target, f"`{other}` is called instead of `{own}`")


def _leaks(composite: Composite, site: CallSite, made: list[tuple[Json, CallRecord]]) -> Iterator[Edit]:
    """Only what the call is never given in any case can leak into it."""
    withheld: dict[tuple[str, ...], bool] = {}
    for input, call in made:
        assert call.queued
        told = "\n".join(strings_in(Content.of(call.queued.request).to_json()))
        for path, value in _at_hand(composite, input, call):
            if texts := [text for text in strings_in(value) if text.strip()]:
                given = any(text in told or json.dumps(text)[1:-1] in told for text in texts)
                withheld[path] = withheld.get(path, True) and not given
    if brief := brief_of(composite.loop.text, site.piece):
        # A field is worth its own mutant only where the rest of its reply is passed on.
        for holder, *keys in (path for path in withheld if withheld[path] and not withheld.get(path[:-1])):
            what = "the input" if holder == "__input" else "the latest reply"
            value = holder + "".join(f"?.[{json.dumps(key)}]" for key in keys)
            extended = f"(brief ?? '') + '\\n' + JSON.stringify({value})"
            leaky = f"(brief => {value} === undefined ? brief : {extended})({brief.text})"
            yield Edit(f"{what} `{'.'.join(keys)}` is added to the brief", brief, leaky, _RECORDER)


def _at_hand(composite: Composite, input: Json, made: CallRecord) -> Iterator[tuple[tuple[str, ...], Json]]:
    """The inputs, and each slot's latest reply with its fields, when a call was made."""
    assert made.parent
    yield from ((("__input", name), input.get(name)) for name in composite.config)
    # What passes between a model and its tools never reaches the loop.
    calls = (call for call in made.parent.deliveries[: made.queued_after] if call.by_loop)
    delivered = (call for call in calls if call.queued and Content.of(call.queued.request).tool is None)
    for slot, call in {call.queued.slot: call for call in delivered if call.queued and not call.error}.items():
        if slot in composite.slots:
            yield ("__latest", slot), (reply := _reply_of(call))
            if isinstance(reply, dict):
                yield from ((("__latest", slot, key), value) for key, value in reply.items())


def _reply_of(call: CallRecord) -> Json:
    if call.finished:
        return call.finished.result
    answer = call.attempts[-1].answer if call.attempts else None
    try:
        return answer and json.loads(answer.reply)
    except (ValueError, TypeError):
        return answer and answer.reply


def guard_mutants(targets: Iterable[CompositeTarget]) -> Iterator[Mutant]:
    guards: dict[str, tuple[str, Code]] = {}
    definitions: dict[str, Code] = {}
    caps: dict[str, Cap] = {}
    for target in targets:
        allows = (
            (f"`{one.keyword}` on `{one.slot}`", one.code)
            for clause in target.clauses
            for one in clause.guards
            if isinstance(one, Allow)
        )
        accepts = (
            (f"`accept` on `{one.name}`", code) for one in target.composite.slots.values() for code in one.accept
        )
        caps |= {_place(one.limit): one for clause in target.clauses for one in clause.guards if isinstance(one, Cap)}
        guards |= {_place(code): (name, code) for name, code in (*allows, *accepts)}
        definitions |= {_place(code): code for code in target.definitions}
    for cap in caps.values():
        yield Mutant(f"`cap` on `{cap.slot}` is lifted", cap.limit.span, partial(_with_text, cap.limit, "1e300"))
        if cap.key:
            yield Mutant(f"`cap` on `{cap.slot}` has one sum for all", cap.key.span, partial(_with_text, cap.key, "0"))
    for name, code in guards.values():
        yield Mutant(f"{name} is removed", code.span, partial(_with_text, code, "true"))
        for edit in loosening_edits(code.text):
            change = partial(_with_text, code, edit.applied_to(code.text))
            yield Mutant(f"{name}: {edit.description}", code.span, change)
    for code in definitions.values():
        for edit in definition_edits(code.text, (guard.text for _, guard in guards.values())):
            yield Mutant(edit.description, edit.piece.span(code), partial(_with_text, code, edit.applied_to(code.text)))


def _place(code: Code) -> str:
    return f"{code.span} {code.text}"


def _with_text(original: Code, text: str, document: Document) -> Document:
    def changed(code: Code) -> Code:
        return replace(code, text=text) if _place(code) == _place(original) else code

    def with_changed(rule: Rule) -> Rule:
        if isinstance(rule, Cap):
            return replace(rule, limit=changed(rule.limit), key=rule.key and changed(rule.key))
        return replace(rule, code=changed(rule.code)) if isinstance(rule, Allow) else rule

    if not isinstance(document, Composite | Program):
        return document
    clauses = tuple(replace(clause, rules=tuple(map(with_changed, clause.rules))) for clause in document.clauses)
    document = replace(document, clauses=clauses, definitions=tuple(map(changed, document.definitions)))
    if isinstance(document, Program):
        return document
    slots = {name: replace(slot, accept=tuple(map(changed, slot.accept))) for name, slot in document.slots.items()}
    return replace(document, slots=slots)
