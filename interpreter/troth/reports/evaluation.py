"""An eval's report, for a terminal and for CI."""

from collections.abc import Iterator

from ..batch.report import Comparison, Metric, Rate, Report
from ..ir.outcomes import Usage
from ..ir.wording import counted
from .junit import Verdict
from .terminal import usage_line
from .text import bold, dim, duration, one_line, percent, table

SCRIPTED = "Scripted replies: this tests the machinery, not a model."


def _interval(metric: Rate) -> str:
    return " to ".join(map(percent, metric["interval"]))


def _headed(headings: list[str], rows: list[list[str]]) -> str:
    return table([[bold(one_line(heading)) for heading in headings], *rows]) + "\n"


def eval_text(report: Report) -> Iterator[str]:
    repeats = f", {report['repeats']} times each" if report["repeats"] > 1 else ""
    yield f"{bold(one_line(report['subject']))} on {counted(len(report['rows']), 'row')}{repeats}"
    yield from filter(None, [one_line(report["description"]), SCRIPTED if report["scripted"] else None])
    yield ""
    yield _headed(
        ["Metric", "Rate", "95% interval", "Threshold"],
        [
            [one_line(name), percent(metric["rate"]), _interval(metric), _gate(metric)]
            for name, metric in report["metrics"].items()
        ],
    )
    if confusion := report["confusion"]:
        rows = [
            [one_line(label), *map(str, row["counts"]), percent(row["precision"]), percent(row["recall"])]
            for label, row in confusion["labels"].items()
        ]
        yield _headed(["Expected \\ predicted", *confusion["columns"], "Precision", "Recall"], rows)
    if comparison := report["comparison"]:
        yield from _comparison(comparison)
    yield f"{dim('runs   ')}  " + ", ".join(f"{count:,} {status}" for status, count in report["statuses"].items())
    yield f"{dim('breaks ')}  {counted(report['contract_breaks'], 'run')} broke a clause or a pin"
    yield f"{dim('usage  ')}  {usage_line(Usage(**report['usage']))}"
    if latency := report["latency"]:
        yield f"{dim('latency')}  median {duration(latency['p50'])}, 95th percentile {duration(latency['p95'])}"
    yield from (f"{dim('problem')}  {count:,} x {one_line(text)}" for text, count in report["problems"].items())
    yield bold("passed", "green") if report["passed"] else bold("FAILED", "red")


def _gate(metric: Metric) -> str:
    if metric["threshold"] is None:
        return ""
    return f"{percent(metric['threshold'])} " + (bold("met", "green") if metric["passed"] else bold("MISSED", "red"))


def _comparison(comparison: Comparison) -> Iterator[str]:
    def rows_of(numbers: list[int]) -> str:
        return f"{len(numbers)}" + (
            dim(f" (row {', '.join(map(str, numbers[:5]))}{', …' * (len(numbers) > 5)})") if numbers else ""
        )

    unmatched = f"; {comparison['unmatched']:,} have no match" if comparison["unmatched"] else ""
    yield f"Against {bold(one_line(comparison['against']))}, on {counted(comparison['rows'], 'shared row')}{unmatched}"
    if comparison["usage"]:
        yield dim(f"It used {usage_line(Usage(**comparison['usage']))}")
    rows = [
        [
            one_line(name),
            percent(m["rate"]),
            f"{m['difference']:+.1%}",
            rows_of(m["better"]),
            rows_of(m["worse"]),
            f"{m['p']:.3f}",
        ]
        for name, m in comparison["metrics"].items()
    ]
    yield _headed(["Metric", "Its rate", "Difference", "Rows better", "Rows worse", "p"], rows)


def eval_verdicts(report: Report) -> Iterator[Verdict]:
    if not report["complete"]:
        yield Verdict(report["eval"], "complete", "the budget was spent before every row had run")
    for name, metric in report["metrics"].items():
        failure = (
            None
            if metric["passed"]
            else f"{percent(metric['rate'])} ({_interval(metric)}) is below {percent(metric['threshold'])}"
        )
        yield Verdict(report["eval"], name, "no run gave a result" if name == "ok" and not metric["rate"] else failure)
