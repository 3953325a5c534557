"""Diagnostics and runs, for a person at a terminal."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from textwrap import wrap
from unicodedata import east_asian_width

import click

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.outcomes import OUTCOMES, ClauseOutcome, GlanceSection, Outcome, Usage
from ..ir.source import Span
from ..ir.wording import counted, excerpt
from ..linker.library import in_library
from .text import bold, dim, inert, money, one_line

_COLOURS = {"held": "green", "partial": "cyan", "unchecked": "yellow", "broken": "red"}
HELD_MEANS = "Held means the loop kept a promise, not that an answer is right."
_WIDTH = 120
_LABEL_WIDTH = 24
_ABOUT_THE_RUN = (Kind.LOOP_WARNING, Kind.CANNOT_TELL)


def _render_diagnostic(found: Diagnostic) -> str:
    colour = "red" if found.severity == "error" else "yellow"
    gutter = " " * max(len(str(line or 1)) for line in (found.line, *(step.span.line for step in found.steps)))
    message = inert(found.message).replace("\n", f"\n{gutter} | ")
    lines = [f"{bold(f'{found.severity}[{found.code}]', colour)}: {bold(message)}"]
    # A built-in document's own warnings are about the run, and its source would only be in the way.
    if found.span and not (found.kind in _ABOUT_THE_RUN and in_library(found.span.source.path)):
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


def clause_counts(counts: Mapping[Outcome, int]) -> str:
    return ", ".join(
        click.style(f"{counts[name]:,} {name}", fg=_COLOURS[name] if counts[name] else None) for name in OUTCOMES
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
    reused = f"; {counted(usage.reused, 'reply', 'replies')} reused" if usage.reused else ""
    return f"{counted(usage.calls, 'call')}, {tokens}, {money(usage)}{reused}"
