"""What differs between two runs: requests, replies, clause outcomes and results, word by word."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import groupby, islice, takewhile, zip_longest
from typing import NamedTuple

import click

from ..engine.transcript import calls_made, tools_asked, whole_prompt
from ..ir.values import Json, parse_json
from ..ir.wording import counted
from ..journal.history import CallRecord, History
from .terminal import usage_line
from .text import barred, bold, dim, inert, money, one_line, table

_WORD = re.compile(r"\w+|\s+|.", re.DOTALL)
_CONTEXT = 60
# Matching takes the square of this in the worst case.
_MOST_PIECES = 3000


class _Call(NamedTuple):
    id: str
    seat: str
    request: str
    reply: str


def diff_text(old: History, new: History) -> Iterator[str]:
    yield table([_heading(old, "-", "red"), _heading(new, "+", "green")])
    was, now = _calls(old), _calls(new)
    pairs = {slot: list(_paired(was.get(slot, []), now.get(slot, []))) for slot in dict.fromkeys([*now, *was])}
    sections = [
        *_documents(old, new),
        *_section("input", _text(old.started.input), _text(new.started.input)),
        *(section for slot in pairs for section in _call_sections(slot, pairs[slot])),
        *_clauses(old, new),
        *_section("result", _outcome(old), _outcome(new)),
    ]
    yield from (f"\n{section}" for section in sections)
    same = sum(bool(a and b and a[1:] == b[1:]) for alike in pairs.values() for a, b in alike)
    result = "differs" if _outcome(old) != _outcome(new) else "is the same"
    yield f"\n{counted(same, 'call')} unchanged, and the result {result}." if sections else "\nNothing differs."


def _heading(history: History, sign: str, colour: str) -> list[str]:
    status = history.ending.status if history.ending else "unfinished"
    worth = dim(f" ({money(history.worth)} without reuse)") if history.usage.reused else ""
    return [bold(one_line(f"{sign} {history.started.run}"), colour), status, usage_line(history.usage) + worth]


def _documents(old: History, new: History) -> Iterator[str]:
    paths = dict.fromkeys([*new.sources, *old.sources])
    if changed := [path for path in paths if old.sources.get(path) != new.sources.get(path)]:
        yield f"{bold('documents')} that differ: {one_line(', '.join(changed))}"


def _calls(history: History) -> dict[str, list[_Call]]:
    """By slot, in the order of the loops rather than of time."""
    found: dict[str, list[_Call]] = {}
    for call in calls_made(history):
        seat = call.attempts[-1].seat if call.attempts else None
        label = f"{seat.seat} ({seat.label}, {seat.fingerprint[:6]})" if seat else "not sent"
        found.setdefault(call.slot_path, []).append(_Call(call.id, label, whole_prompt(call), _reply(call)))
    return found


def _reply(call: CallRecord) -> str:
    if call.error:
        return f"failed: {call.error['message']}"
    if not (answer := call.attempts[-1].answer) or answer.error:
        return f"failed: {answer.error}" if answer else "(never answered)"
    rejected = (f"rejected: {_text(one.answer.reply)}" for one in call.attempts[:-1] if one.answer and one.rejected)
    return "\n".join(filter(None, [*rejected, _text(answer.reply), *tools_asked(answer)]))


def _paired(old: list[_Call], new: list[_Call]) -> Iterator[tuple[_Call | None, _Call | None]]:
    was, now = iter(old), iter(new)
    for before, after in _aligned([one.request for one in old], [one.request for one in new]):
        yield from zip_longest(islice(was, len(before)), islice(now, len(after)))


def _call_sections(slot: str, pairs: list[tuple[_Call | None, _Call | None]]) -> Iterator[str]:
    """Samples that changed alike are shown once."""
    changes: dict[str, dict[tuple[str, str], list[str]]] = {"seat": {}, "request": {}, "reply": {}}
    for old, new in pairs:
        for part, alike in changes.items():
            texts = getattr(old, part, ""), getattr(new, part, "")
            if texts[0] != texts[1] and (part != "seat" or (old and new)):
                alike.setdefault(texts, []).append(next(one.id for one in (new, old) if one))
    for part, alike in changes.items():
        for (old_text, new_text), ids in alike.items():
            which = f"call {ids[0]}" + (f" and {len(ids) - 1:,} more" if ids[1:] else "")
            only = "" if old_text and new_text else f", only in the {'second' if new_text else 'first'} run"
            yield from _section(f"{slot} {part}", old_text, new_text, which + only)


def _clauses(old: History, new: History) -> Iterator[str]:
    was, now = (
        {(one["composite"], one["text"]): one["outcome"] for one in (history.ending.clauses if history.ending else ())}
        for history in (old, new)
    )
    rows = [
        [_marked(was.get(clause, ""), now.get(clause, "")), one_line(": ".join(clause))]
        for clause in dict.fromkeys([*now, *was])
        if was.get(clause) != now.get(clause)
    ]
    if rows:
        yield f"{bold('clauses')}\n{table(rows, '  ')}"


def _outcome(history: History) -> str:
    if (ending := history.ending) is None:
        return "(unfinished)"
    if ending.status == "ok":
        with suppress(ValueError):  # A text that would pass for another value keeps its quotes.
            parse_json(ending.result if isinstance(ending.result, str) else "")
            return json.dumps(ending.result, ensure_ascii=False)
        return _text(ending.result)
    return f"{ending.status}: {ending.diagnostics[0]['code']} {ending.diagnostics[0]['message']}"


def _text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True)


def _section(title: str, old: str, new: str, about: str = "") -> Iterator[str]:
    if old != new:
        yield "\n".join(
            [f"{bold(one_line(title))} {dim(about) if about else ''}".rstrip(), barred(word_diff(old, new))]
        )


def word_diff(old: str, new: str) -> str:
    """As `[-removed-]{+added+}`, with long stretches that are the same left out."""
    parts = list(_parts(old, new))
    return "".join(
        _marked(before, after) if before != after else inert(_shortened(before, at > 0, at < len(parts) - 1))
        for at, (before, after) in enumerate(parts)
    )


def _parts(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Stretches that are the same take turns with those that are not. A lone space joins the changes around it."""
    was, now = _WORD.findall(old), _WORD.findall(new)
    pairs = [("".join(before), "".join(after)) for before, after in _aligned(was, now) if before or after]

    def is_same(at: int) -> bool:
        before, after = pairs[at]
        return before == after and not (
            before == " " and 0 < at < len(pairs) - 1 and all(len(set(pairs[at + step])) > 1 for step in (-1, 1))
        )

    for _, stretch in groupby(range(len(pairs)), is_same):
        before, after = map("".join, zip(*(pairs[at] for at in stretch), strict=True))
        yield before, after


def _aligned(old: list[str], new: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Both, cut into stretches that correspond. Long ones are first halved at a piece that each has once."""
    head = sum(takewhile(bool, map(str.__eq__, old, new)))
    tail = sum(takewhile(bool, map(str.__eq__, reversed(old[head:]), reversed(new[head:]))))
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    yield old[:head], new[:head]
    if len(was) + len(now) <= _MOST_PIECES:
        for _, start, end, other_start, other_end in SequenceMatcher(None, was, now, len(now) > 400).get_opcodes():
            yield was[start:end], now[other_start:other_end]
    elif (at := _anchor(was, now)) is None:
        yield was, now
    else:
        other = now.index(was[at])
        yield from _aligned(was[:at], now[:other])
        yield from _aligned(was[at:], now[other:])
    yield old[len(old) - tail :], new[len(new) - tail :]


def _anchor(old: list[str], new: list[str]) -> int | None:
    counts, middle = (Counter(old), Counter(new)), range(len(old) // 4 + 1, len(old) * 3 // 4)
    once = (at for at in middle if counts[0][old[at]] == counts[1][old[at]] == 1)
    return min(once, key=lambda at: abs(at - len(old) // 2), default=None)


def _shortened(same: str, follows_change: bool, leads_to_change: bool) -> str:
    if len(same) <= (follows_change + leads_to_change + 1) * _CONTEXT:
        return same
    start = same[:_CONTEXT].rpartition(" ")[0] or same[:_CONTEXT]
    end = same[-_CONTEXT:].partition(" ")[2] or same[-_CONTEXT:]
    return " ".join([*[start] * follows_change, "…", *[end] * leads_to_change])


def _marked(old: str, new: str) -> str:
    removed = click.style(f"[-{inert(old)}-]", fg="red") if old else ""
    return removed + (click.style(f"{{+{inert(new)}+}}", fg="green") if new else "")
