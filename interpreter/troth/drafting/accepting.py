"""Adding what the gate kept to a document's sidecar, and its examples to the test file. Nothing there is changed."""

import os
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from msgspec import Struct

from ..documents.files import read_source, replacing
from ..documents.yaml_reader import read_yaml
from ..documents.yaml_writer import as_yaml, with_items
from ..engine.engine import Engine
from ..ir.diagnostics import Kind
from ..ir.errors import TrothError, error
from ..ir.limits import DATA_BYTES
from ..ir.source import Located, Source, Span
from ..ir.values import Json, canonical
from ..linker.catalog import Catalog
from ..linker.library import in_library
from ..runtime.replies.scripted import ScriptedReplies
from ..testing.cases import Case, read_cases, try_case
from .gate import Review, Ruling, companion, gist_of
from .trials import Trial


class Accepted(Struct, frozen=True):
    """`left` says what was not added, and why."""

    sidecar: str
    entries: list[Json]
    tests: str
    cases: list[Json]
    left: list[str]


async def accept(engine: Engine, found: Review) -> Accepted:
    """Raises, having written nothing, if either file cannot take its part."""
    composite, left = found.composite, list[str]()
    if in_library(composite.path):
        raise error(Kind.USAGE, f"`{composite.name}` is in troth's library", None, "copy it into your project first")
    sidecar, tests = companion(composite, "contract"), companion(composite, "test")
    entries = list({canonical(one): one for ruling in found.rulings for one in _entry(ruling, left)}.values())
    texts = {sidecar: _extended(sidecar, composite.name, "clauses", entries)} if entries else {}
    embedded = {path: Source(path, text) for path, text in texts.items()}
    # A document that is embedded has just the sidecars that are embedded with it.
    embedded |= {composite.path: composite.span.source} if entries else {}
    before, engine = engine, engine.variant(catalog=Catalog(engine.catalog.paths, engine.catalog.contracts, embedded))
    subject, cases = os.path.basename(composite.path), list[Json]()
    known = read_cases(tests) if os.path.exists(tests) else []
    if known and engine.catalog.open(known[0].subject.value, tests).document.path != composite.path:
        message = f"{tests} tests `{known[0].subject.value}`, so the examples do not belong there"
        raise error(Kind.USAGE, message, known[0].subject.span, "give that file another name")
    engine.catalog.open(composite.path)
    for own in known if entries else ():
        if (failures := (await try_case(engine, own)).failures) and not (await try_case(before, own)).failures:
            message = f'with these rules, the test "{own.name}" would fail: {failures[-1].message}'
            raise error(
                Kind.EXPECTATION, message, own.written.span, "nothing was added; delete that rule from the draft"
            )
    for trial in found.usable if any(one.is_sound for one in found.rulings) else ():
        others = [*(one.written.value for one in known), *cases]
        case = _case(trial, {one["name"] for one in others})
        if gist_of(case) not in map(gist_of, others):
            written = trial.example.written
            failures = (await try_case(engine, Case(tests, written.holding(subject), written.holding(case)))).failures
            cases += [] if failures else [case]
            left += [f"{trial.example.name} would fail as a test: {failures[-1].message}"] if failures else []
    texts |= {tests: _extended(tests, subject, "cases", cases)} if cases else {}
    for path, text in texts.items():
        _write(path, text)
    return Accepted(sidecar, entries, tests, cases, left)


def _entry(ruling: Ruling, left: list[str]) -> Iterator[Json]:
    """A note alone would take from a clause the test that its field is set."""
    is_note = not ruling.rules and ruling.leaves_out and not any(one.promised_field for one in ruling.clauses)
    if ruling.verdict == "violated":
        left.append(f'SUSPECTED BUG: the loop breaks "{ruling.entry["match"]}"; mend the loop, and accept again')
    elif ruling.verdict != "rejected" or is_note:
        if all(one.is_bare for one in ruling.clauses):
            note = {"note": ruling.leaves_out} if ruling.leaves_out else {}
            yield {"match": ruling.entry["match"]} | ruling.rules | note
        else:
            left.append(f'"{ruling.entry["match"]}" has a rule, a note or a waiver already')
    else:
        left.append(f'"{ruling.entry["match"]}" is rejected: {ruling.why}')


def _case(trial: Trial, taken: set[str]) -> Json:
    """Without the replies that it never asked for, which would fail a test."""
    example, prepared = trial.example.written.value, trial.ending.prepared
    assert prepared and isinstance(prepared.replies, ScriptedReplies)
    used, stem = Counter(prepared.replies.used), trial.example.name
    replies = {
        slot: kept for slot, some in (example.get("replies") or {}).items() if (kept := [*_first(some, used[slot])])
    }
    name = next(one for one in (stem if n == 1 else f"{stem} ({n})" for n in count(1)) if one not in taken)
    expect = example.get("expect") or (
        {"status": "failed", "code": Kind.NO_ANSWER.code} if trial.ending.run.failure else {}
    )
    parts = {"name": name, "input": example.get("input"), "replies": replies, "expect": expect}
    return {key: part for key, part in parts.items() if part}


def _first(replies: list[Json], wanted: int) -> Iterator[Json]:
    for reply in replies:
        if wanted <= 0:
            return
        if not (isinstance(reply, dict) and "$repeat" in reply):
            wanted -= 1
            yield reply
            continue
        times = wanted if reply["$repeat"] == "always" else min(reply["$repeat"], wanted)
        once, wanted = {key: part for key, part in reply.items() if key != "$repeat"}, wanted - times
        is_plain = once.keys() == {"$reply"} and "$" not in canonical(once["$reply"])
        yield once | {"$repeat": times} if times > 1 else once["$reply"] if is_plain else once


def _extended(path: str, subject: str, key: str, items: list[Json]) -> str:
    if not os.path.exists(path):
        return as_yaml({"subject": subject, key: items})
    source = read_source(path, DATA_BYTES)
    before, text = read_yaml(source).value, with_items(source.text, key, items)
    try:
        after = read_yaml(Source(path, text))
    except TrothError:
        after = Located(None)
    if after.value != before | {key: [*(before.get(key) or ()), *items]}:
        message = f"nothing can be added to `{key}` as it is laid out, without changing what is there"
        raise error(Kind.STRUCTURE, message, Span(source), f"write `{key}` as a plain list, with `- ` before each item")
    return text


def _write(path: str, text: str) -> None:
    """With the line ends that it had."""
    has_returns = os.path.exists(path) and b"\r\n" in Path(path).read_bytes()
    with replacing(path) as file:
        file.write((text.replace("\n", "\r\n") if has_returns else text).encode(errors="replace"))
