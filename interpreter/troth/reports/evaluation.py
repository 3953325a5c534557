"""An eval's report, for a terminal, a pull request and CI."""

import re
from collections.abc import Callable, Iterator

import click

from ..batch.report import ComparedMetric, Comparison, Metric, MetricKind, Rate, Report
from ..batch.scorecard import shown
from ..ir.outcomes import Usage
from ..ir.wording import counted, excerpt
from .junit import Verdict
from .terminal import clause_counts, usage_line
from .text import bold, dim, duration, first_few, money, one_line, percent, table

SCRIPTED = "Scripted replies: this tests the machinery, not a model."
_COLOURS = {"passed": "green", "failed": "red", "no verdict": "yellow"}
# Makes a user's or a model's text safe where it will stand.
_Quote = Callable[[str], str]


def verdict(report: Report) -> str:
    if report["passed"]:
        return "passed"
    return "failed" if report["complete"] else "no verdict"


def interval(metric: Rate, kind: MetricKind) -> str:
    return " to ".join(shown(end, kind) for end in metric["interval"] or ()) or "n/a"


def bounds(metric: Metric) -> str:
    least, most = (None if end is None else shown(end, metric["kind"]) for end in (metric["threshold"], metric["max"]))
    if not most:
        return least or ""
    return f"{least} to {most}" if least else f"at most {most}"


def marks(metric: Metric) -> list[str]:
    found: list[str] = [] if metric["kind"] == "rate" else [metric["kind"]]
    return [*found, "judged by a model"] if metric["judged"] else found


def difference(compared: ComparedMetric, kind: MetricKind) -> str:
    sign = "+" if compared["difference"] >= 0 else ""
    return sign + shown(compared["difference"], kind)


def allowed(compared: ComparedMetric, metric: Metric) -> str:
    way = "rise" if metric["lower_is_better"] else "fall"
    return "" if compared["allowed"] is None else f"a {way} of {shown(compared['allowed'], metric['kind'])}"


def unchecked(report: Report) -> str:
    is_so = report["unchecked"] and report["complete"]
    return "`regression` was not checked, since there is no --baseline." if is_so else ""


def total_usage(report: Report) -> Usage:
    return sum((Usage(**one["usage"]) for one in report["variants"] if one["usage"]), Usage(**report["usage"]))


def as_variant(compared: ComparedMetric) -> ComparedMetric:
    """From the other side, so that `better` are the rows on which the variant is."""
    return compared | {
        "difference": 0 - compared["difference"],
        "better": compared["worse"],
        "worse": compared["better"],
    }


def _gate(limit: str, met: bool | None) -> str:
    if not limit or met is None:
        return limit
    return f"{limit} " + (bold("met", "green") if met else bold("MISSED", "red"))


def _metrics(report: Report, quote: _Quote) -> list[list[str]]:
    rates = all(metric["kind"] != "mean" for metric in report["metrics"].values())
    return [["Metric", "Rate" if rates else "Value", "95% interval", "Threshold"]] + [
        [
            quote(name) + "".join(dim(f" ({mark})") for mark in marks(metric)),
            shown(metric["rate"], metric["kind"]),
            interval(metric, metric["kind"]),
            _gate(bounds(metric), metric["met"]),
        ]
        for name, metric in report["metrics"].items()
    ]


def _rows_of(numbers: list[int], most: int = 5) -> str:
    some = dim(f" (row {first_few(numbers, most)})")
    return f"{len(numbers)}{some if numbers else ''}"


def _variants(report: Report, quote: _Quote) -> list[list[str]]:
    """A column for the subject, and one for each variant. Where any differs, the rows that do are counted."""
    variants = report["variants"]
    rows = [
        ["Metric", quote(excerpt(report["subject"], 40)), *(quote(excerpt(one["against"], 40)) for one in variants)]
    ]
    for name, metric in report["metrics"].items():
        kind = metric["kind"]
        found = [as_variant(one["metrics"][name]) if name in one["metrics"] else None for one in variants]
        values = [f"{shown(one['rate'], kind)} ({difference(one, kind)})" if one else "n/a" for one in found]
        rows.append([quote(name), shown(metric["rate"], kind), *values])
        if any(one and (one["better"] or one["worse"]) for one in found):
            rows.append([dim("  rows better"), "", *(_rows_of(one["better"], 3) if one else "" for one in found)])
            rows.append([dim("  rows worse"), "", *(_rows_of(one["worse"], 3) if one else "" for one in found)])
            rows.append([dim("  p"), "", *(f"{one['p']:.3f}" if one else "" for one in found)])
    usages = [Usage(**one) for one in (report["usage"], *(variant["usage"] for variant in variants)) if one]
    return [*rows, ["Calls bought", *(f"{one.calls:,}" for one in usages)], ["Cost", *map(money, usages)]]


def _compared(report: Report, comparison: Comparison, quote: _Quote) -> list[list[str]]:
    gated = any(one["allowed"] is not None for one in comparison["metrics"].values())
    rows = [["Metric", "Its rate", "Difference", "Rows better", "Rows worse", "p", "Allowed"]]
    for name, one in comparison["metrics"].items():
        kind = report["metrics"][name]["kind"]
        changes = [difference(one, kind), _rows_of(one["better"]), _rows_of(one["worse"]), f"{one['p']:.3f}"]
        gate = _gate(allowed(one, report["metrics"][name]), one["passed"])
        rows.append([quote(name), shown(one["rate"], kind), *changes, gate])
    return [row if gated else row[:-1] for row in rows]


def _against(comparison: Comparison, quote: _Quote) -> str:
    unmatched = f"; {comparison['unmatched']:,} have no match" if comparison["unmatched"] else ""
    return f"Against {bold(quote(comparison['against']))}, on {counted(comparison['rows'], 'shared row')}{unmatched}"


def _size(report: Report) -> str:
    return counted(len(report["rows"]), "row") + (f", {report['repeats']} times each" if report["repeats"] > 1 else "")


def _facts(report: Report, quote: _Quote) -> Iterator[tuple[str, str]]:
    names = {} if report["complete"] else {"failed": "stopped or failed"}
    yield "runs", ", ".join(f"{count:,} {names.get(status, status)}" for status, count in report["statuses"].items())
    yield "breaks", f"{counted(report['contract_breaks'], 'run')} broke a clause or a pin"
    yield "clauses", clause_counts(report["clauses"])
    if report["models"]:
        yield "models", ", ".join(map(quote, report["models"]))
    yield "usage", usage_line(Usage(**report["usage"]))
    if report["variants"]:
        yield (
            "in all",
            usage_line(total_usage(report)) + (", for all sides" if report["variants"][1:] else ", for both sides"),
        )
    if latency := report["latency"]:
        yield "latency", f"median {duration(latency['p50'])}, 95th percentile {duration(latency['p95'])}"
    yield from (("problem", f"{count:,} x {quote(text)}") for text, count in report["problems"].items())


def eval_text(report: Report) -> Iterator[str]:
    def headed(rows: list[list[str]]) -> str:
        return table([[bold(one_line(heading)) for heading in rows[0]], *rows[1:]]) + "\n"

    yield f"{bold(one_line(report['subject']))} on {_size(report)}"
    yield from filter(None, [one_line(report["description"]), SCRIPTED if report["scripted"] else None])
    yield ""
    yield headed(_metrics(report, one_line))
    if confusion := report["confusion"]:
        rows = [
            [excerpt(one_line(label), 40), *map(str, row["counts"]), percent(row["precision"]), percent(row["recall"])]
            for label, row in confusion["labels"].items()
        ]
        yield headed(
            [
                ["Expected \\ predicted", *(excerpt(one, 40) for one in confusion["columns"]), "Precision", "Recall"],
                *rows,
            ]
        )
    if report["variants"]:
        yield headed(_variants(report, one_line))
    elif comparison := report["comparison"]:
        yield _against(comparison, one_line)
        yield headed(_compared(report, comparison, one_line))
    yield from (f"{dim(f'{label:7}')}  {text}" for label, text in _facts(report, one_line))
    yield from (f"{bold('failure', 'red')}  {one_line(f'{name}: {why}')}" for name, why in report["failures"].items())
    if warning := unchecked(report):
        yield warning
    last = {
        "failed": "FAILED",
        "no verdict": "No verdict: the eval was stopped. The figures are of the runs that ended.",
    }
    yield bold(last.get(verdict(report), "passed"), _COLOURS[verdict(report)])


def _code_span(text: str) -> str:
    """In one, nothing is a link, a tag or a mention. A bar would still end a table's cell."""
    text = excerpt(one_line(text), 300).replace("|", "\u2223")
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def eval_markdown(report: Report) -> str:
    def tabled(rows: list[list[str]]) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]))

    about = f"{_code_span(report['rows_file'])}: {_size(report)}, on {report['date'][:10]}."
    parts = [
        f"### {_code_span(report['subject'])}: {verdict(report)}",
        f"{about} {SCRIPTED}" if report["scripted"] else about,
    ]
    if report["stopped"]:
        parts.append(f"It was stopped, so the figures are of the runs that ended: {_code_span(report['stopped'])}")
    parts.append("\n".join(f"- {_code_span(name)} **failed**: {why}" for name, why in report["failures"].items()))
    parts.append(unchecked(report))
    parts.append(tabled(_metrics(report, _code_span)))
    if report["variants"]:
        parts.append(tabled(_variants(report, _code_span)))
    elif comparison := report["comparison"]:
        parts += [f"{_against(comparison, _code_span)}.", tabled(_compared(report, comparison, _code_span))]
    parts.append("\n".join(f"- {label.capitalize()}: {text}" for label, text in _facts(report, _code_span)))
    return click.unstyle("\n\n".join(filter(None, parts))) + "\n"


def eval_verdicts(report: Report) -> Iterator[Verdict]:
    if report["stopped"]:
        yield Verdict(report["eval"], "complete", f"no verdict: {report['stopped']}")
    for name in report["metrics"]:
        yield Verdict(report["eval"], name, report["failures"].get(name), skipped=not report["complete"])
    if unchecked(report):
        yield Verdict(report["eval"], "regression", None, skipped=True)
