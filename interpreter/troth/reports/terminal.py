"""Diagnostics, runs, their questions, dry runs and mutants, for a person at a terminal."""

import json
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from textwrap import wrap
from unicodedata import east_asian_width

import click

from ..ir.diagnostics import Diagnostic
from ..ir.outcomes import OUTCOMES, ClauseOutcome, GlanceSection, Question, Usage
from ..ir.source import Span
from ..ir.values import Json, compact
from ..ir.wording import counted, excerpt
from ..testing.dry_run import ASSUMED_REPLY_TOKENS, Forecast
from ..testing.mutation import MutantResult, Mutation
from .text import bold, dim, inert, money, one_line, table

_COLOURS = {"held": "green", "partial": "cyan", "unchecked": "yellow", "broken": "red"}
HELD_MEANS = "Held means the loop kept a promise, not that an answer is right."
_WIDTH = 120
_LABEL_WIDTH = 24

_CAUGHT_COLOURS = {"clause": "green", "test": "cyan", "nothing": "red"}


def _render_diagnostic(found: Diagnostic) -> str:
    colour = "red" if found.severity == "error" else "yellow"
    gutter = " " * max(len(str(line or 1)) for line in (found.line, *(step.span.line for step in found.steps)))
    message = inert(found.message).replace("\n", f"\n{gutter} | ")
    lines = [f"{bold(f'{found.severity}[{found.code}]', colour)}: {bold(message)}"]
    if found.span:
        lines.append(f"{gutter}{dim('-->')} {one_line(str(found.span))}")
        lines += _excerpt(found.span, gutter, colour)
    for number, step in enumerate(found.steps, 1):
        label = f"step {number}" if len(found.steps) > 1 else "here"
        lines.append(f"{gutter} {dim('=')} {bold(label)}: {one_line(step.text)} {dim(one_line(f'({step.span})'))}")
        lines += list(_excerpt(step.span, gutter, "cyan"))[1:]
    for label, text in (*(("note", note) for note in found.notes), ("help", found.help)):
        if text:
            lines.append(f"{gutter} {dim('=')} {bold(label)}: " + inert(text).replace("\n", f"\n{gutter} | "))
    return "\n".join(lines)


def _excerpt(span: Span, gutter: str, colour: str) -> Iterator[str]:
    if line := span.source.line(span.line):
        start = max(span.column - 1 - _WIDTH // 2, 0) if span.column + min(span.length, 40) > _WIDTH else 0
        cuts = (start, span.column - 1, span.column - 1 + span.length, start + _WIDTH)
        before, marked, after = (
            inert(line[first : min(last, cuts[-1])].replace("\t", " ")) for first, last in pairwise(cuts)
        )
        before = ("…" if start else "") + before
        yield dim(f"{gutter} |")
        yield f"{dim(f'{span.line:>{len(gutter)}} |')} {before}{marked}{after}{'…' if len(line) > cuts[-1] else ''}"
        yield f"{dim(f'{gutter} |')} {' ' * _cells(before)}{bold('^' * max(_cells(marked), 1), colour)}"


def _cells(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def render_diagnostics(diagnostics: Iterable[Diagnostic]) -> str:
    return "\n\n".join(map(_render_diagnostic, diagnostics))


def clause_counts(clauses: Iterable[ClauseOutcome]) -> str:
    counts = Counter(clause.outcome for clause in clauses)
    return ", ".join(
        click.style(f"{counts[name]} {name}", fg=_COLOURS[name] if counts[name] else None) for name in OUTCOMES
    )


def clause_list(clauses: Iterable[ClauseOutcome], width: int) -> Iterator[str]:
    composite = None
    for clause in clauses:
        if clause.composite != composite:
            composite = clause.composite
            yield bold(one_line(composite))
        outcome = click.style(clause.outcome.ljust(9), fg=_COLOURS[clause.outcome])
        text = excerpt(one_line(clause.text), max(width - (22 if clause.proved else 13), 40))
        yield f"  {outcome} {text}" + (dim(" (proved)") if clause.proved else "")


def glance_text(sections: Iterable[GlanceSection], width: int) -> Iterator[str]:
    """Each text is one line, or wraps under itself, so that none can pass for a heading."""
    for section in sections:
        source = click.style(f"[{one_line(section.source)}]", fg="yellow" if section.said_by else "cyan")
        yield f"\n{bold(one_line(section.title))}  {source}"
        labels = [excerpt(one_line(label), _LABEL_WIDTH) for label, _ in section.rows]
        indent = max(map(len, labels))
        for label, (_, text) in zip(labels, section.rows, strict=True):
            first, *rest = wrap(one_line(text), max(min(width, _WIDTH) - indent - 4, 20)) or [""]
            yield f"  {dim(label.rjust(indent))}  {inert(first)}"
            yield from (" " * (indent + 4) + inert(line) for line in rest)


def usage_line(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    tokens = f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"
    return f"{counted(usage.calls, 'call')}, {tokens}, {money(usage)}"


def is_approval(question: Question) -> bool:
    """Whether a plain yes or no answers it."""
    schema = question["schema"] or {}
    approved = schema.get("properties", {}).get("approved")
    return schema.get("required") == ["approved"] and approved == {"type": "boolean"}


def question_text(question: Question) -> str:
    """All of it, however long, since an approval is for what was shown."""
    heading = bold(one_line(question["slot"]), "yellow") + dim(f" is asked, in call {question['call']}")
    lines = (
        line
        for part in (*question_parts(question), *_answer_shape(question))
        for line in inert(_nothing_hidden(part)).split("\n")
    )
    return "\n".join([heading, *(f"{dim('│')} {line}".rstrip() for line in lines)])


def reply_option(question: Question, row: str = "") -> str:
    """The option that answers it, to be copied and changed."""
    form = "TEXT" if question["schema"] is None else "JSON"
    example = '{"approved": true}' if is_approval(question) else form
    key = f"{row}:{question['call']}" if row else question["call"]
    return "--reply " + shlex.quote(f"{key}={example}")


def question_parts(question: Question) -> Iterator[str]:
    if system := question.get("system"):
        yield f"system: {_as_json(system)}"
    yield from (f"{turn['role']}: {_as_json(turn['content'])}" for turn in question.get("messages", ()))
    if question["brief"]:
        yield question["brief"]
    yield from map(_as_json, question["records"] or ())
    if "input" in question:
        yield f"input: {_as_json(question['input'])}"
    yield from (f"file: {compact(file)}" for file in question.get("attach", ()))
    if "problem" in question:
        yield f"The last reply was rejected: {question['problem']}"


def _answer_shape(question: Question) -> Iterator[str]:
    if question["schema"] is not None and not is_approval(question):
        yield f"The reply must fit: {compact(question['schema'])}"


def _as_json(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _nothing_hidden(text: str) -> str:
    """Characters without a shape, such as a zero-width space, are written out."""
    return "".join(ascii(one)[1:-1] if unicodedata.category(one) == "Cf" else one for one in text)


def forecast_json(found: Forecast) -> dict[str, object]:
    return {
        "calls": [
            {"call": call.id, "slot": call.slot, "seat": call.seat.name, "prompt": call.prompt} for call in found.calls
        ],
        "seats": {seat.name: usage.to_json() for seat, usage in found.by_seat.items()},
        "longest_chain": found.longest_chain,
        "forks": [{"file": span.source.path, "line": span.line} for span in found.forks],
    }


def forecast_text(found: Forecast) -> Iterator[str]:
    for (slot, seat, prompt), group in groupby(found.calls, key=lambda call: (call.slot, call.seat.name, call.prompt)):
        ids = [call.id for call in group]
        which = f"call {ids[0]}" if len(ids) == 1 else f"calls {ids[0]} to {ids[-1]}, {len(ids)} identical"
        yield f"{bold(one_line(slot))} {dim(one_line(f'{which}, seat {seat}'))}"
        yield "\n".join(f"{dim('│')} {line}".rstrip() for line in inert(prompt).split("\n")) + "\n"
    totals = [(one_line(seat.name), usage) for seat, usage in found.by_seat.items()]
    totals.append(("total", sum((usage for _, usage in totals), Usage())))
    rows = [[name, f"{u.calls:,}", f"{u.input_tokens:,}", f"{u.output_tokens:,}", money(u)] for name, u in totals]
    yield table([list(map(bold, ("Seat", "Calls", "Tokens in", "Tokens out", "Cost"))), *rows])
    yield dim(
        f"Estimated: {ASSUMED_REPLY_TOKENS} tokens a reply; prompts that quote replies will be longer. "
        "Cost needs a seat's `price`, or the extra `prices`."
    )
    steps = [(slot, len(list(run))) for slot, run in groupby(found.longest_chain)]
    chain = " -> ".join(slot + (f" (x{times})" if times > 1 else "") for slot, times in steps)
    yield f"\n{bold('Longest chain')}: {counted(len(found.longest_chain), 'call')}{chain and ': '}{one_line(chain)}"
    if found.forks:
        yield bold("Real replies could change the path at") + ":"
        yield from (f"  {one_line(str(span))}  {dim(one_line(span.source.line(span.line)))}" for span in found.forks)
    else:
        yield "No condition in these loops was seen to read a reply; repairs and retries could still add calls."


def scores(outcomes: Sequence[MutantResult]) -> tuple[float, float]:
    """The shares of mutants that were caught at all, and by a clause."""
    counts = Counter(outcome.caught_by for outcome in outcomes)
    return (
        ((len(outcomes) - counts["nothing"]) / len(outcomes), counts["clause"] / len(outcomes)) if outcomes else (0, 0)
    )


def score_line(outcomes: Sequence[MutantResult]) -> str:
    caught, by_clause = scores(outcomes)
    survivors = sum(outcome.caught_by == "nothing" for outcome in outcomes)
    return f"{counted(len(outcomes), 'mutant')}: {caught:.1%} caught, {by_clause:.1%} by a clause, {survivors} survived"


def mutation_text(mutation: Mutation) -> Iterator[str]:
    yield f"{bold(one_line(mutation.composite.path))}  {score_line(mutation.outcomes)}"
    if mutation.outcomes:
        yield table([_mutant_row(outcome, mutation.composite.path) for outcome in mutation.outcomes], "  ")
    for clause in mutation.idle_clauses:
        yield dim(f"  line {clause.span.line} never caught anything: {excerpt(one_line(clause.text), 90)}")


def _mutant_row(outcome: MutantResult, path: str) -> list[str]:
    verdict = click.style(
        "SURVIVED" if outcome.caught_by == "nothing" else outcome.caught_by, fg=_CAUGHT_COLOURS[outcome.caught_by]
    )
    span = outcome.mutant.span
    catcher = min(outcome.clauses) if outcome.clauses else outcome.case or ""
    return [
        verdict,
        f"line {span.line}" if span.source.path == path else one_line(f"{span.source.path}:{span.line}"),
        one_line(outcome.mutant.description),
        dim(excerpt(one_line(catcher), 60)),
    ]
