"""A draft as its reviewer reads it, in a terminal and on a page."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from ..documents.yaml_writer import as_yaml
from ..drafting.gate import Review, Ruling, Verdict
from ..ir.values import Json, as_text
from ..ir.wording import counted
from .html import render_page
from .text import barred, bold, dim, inert, one_line

_VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
_COLOURS = {"violated": "red", "kept": "green", "partial": "cyan", "rejected": "yellow"}
_CAUTION = "The gate shows that a rule is true of the examples and can fail. Only you can say that it means the clause."


def _in_order(found: Review) -> list[Ruling]:
    """A suspected bug comes first."""
    return sorted(found.rulings, key=lambda one: _VERDICTS.index(one.verdict))


def _rules(ruling: Ruling) -> list[str]:
    return [
        f"{key}: {as_text(one)}"
        for key, part in ruling.rules.items()
        for one in (part if isinstance(part, list) else [part])
    ]


def _example(ruling: Ruling) -> str:
    written = ruling.shown_by.written.value if ruling.shown_by else {}
    return as_yaml({key: written[key] for key in ("input", "replies") if written.get(key)}).rstrip()


def _change(edit: Json) -> list[str]:
    return [f"{mark} {line}" for mark, key in (("-", "find"), ("+", "replace")) for line in edit[key].splitlines()]


def summary(found: Review) -> str:
    counts, usable = Counter(one.verdict for one in found.rulings), found.usable
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS)
    paths = counted(len({one.path for one in usable}), "order")
    return f"{verdicts}; on {counted(len(usable), 'example')}, with {paths} of calls"


def review_text(found: Review) -> Iterator[str]:
    for ruling in _in_order(found):
        label = "SUSPECTED BUG" if ruling.verdict == "violated" else ruling.verdict
        for clause in ruling.clauses or [None]:
            place = dim(f"  {clause.section}, line {clause.span.line}") if clause else ""
            text = one_line(clause.text if clause else ruling.entry["match"])
            yield f"{bold(label, _COLOURS[ruling.verdict])}  {text}{place}"
        for name, text in _details(ruling):
            yield f"  {dim(name.ljust(10))}  " + text.replace("\n", "\n" + " " * 14)
        yield ""
    for clause in found.passed_over:
        yield f"{bold('no entry', 'yellow')}  {one_line(clause.text)}"
    for trial in (one for one in found.examples if not one.returned):
        yield f"{bold('set aside', 'yellow')}  {one_line(f'{trial.example.name}: {trial.trouble}')}"
    yield f"{bold(one_line(found.composite.path))}: {summary(found)}"
    yield dim(_CAUTION)


def _details(ruling: Ruling) -> Iterator[tuple[str, str]]:
    yield from (("rule", one_line(rule)) for rule in _rules(ruling))
    yield "why", one_line(ruling.why)
    if ruling.leaves_out:
        yield "leaves out" if ruling.rules else "note", one_line(ruling.leaves_out)
    if ruling.verdict == "violated":
        yield "example", barred(inert(_example(ruling)))
        yield "fix", inert("\n".join(_change(ruling.entry["fix"])))
    for one in ruling.violations if ruling.rules and not (ruling.fault or ruling.verdict == "violated") else ():
        missed = [] if one.caught_on else [dim(one_line(one.missed))]
        yield "caught" if one.caught_on else "missed", "\n".join([*map(inert, _change(one.edit)), *missed])


def review_page(found: Review) -> str:
    helpers = {"rules": _rules, "example": _example, "change": _change}
    return render_page(
        "review.html", found=found, rulings=_in_order(found), summary=summary(found), caution=_CAUTION, **helpers
    )
