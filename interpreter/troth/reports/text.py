"""Users' and models' text, made safe to show."""

import re

import click

from ..ir.outcomes import Usage, UsageJson
from ..ir.wording import counted

# Control characters drive terminals, and the others reorder or hide what is read.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)


def visible(text: str) -> str:
    """With control characters written out as escapes."""
    return _UNSAFE.sub(lambda unsafe: ascii(unsafe[0])[1:-1], text.replace("\r\n", "\n"))


def inert(text: str) -> str:
    """Visible, and with nothing that a CI system would read from its log as a command."""
    return _CI_COMMAND.sub(lambda command: command[0] + "\\", visible(text))


def one_line(text: str) -> str:
    return inert(" ".join(text.split()))


def dim(text: str) -> str:
    return click.style(text, dim=True)


def bold(text: str, colour: str | None = None) -> str:
    return click.style(text, bold=True, fg=colour)


def barred(text: str) -> str:
    """Set off as a quotation."""
    return "\n".join(f"{dim('│')} {line}".rstrip() for line in text.split("\n"))


def first_few(numbers: list[int], most: int = 5) -> str:
    return ", ".join(map(str, numbers[:most])) + (", …" if numbers[most:] else "")


def table(rows: list[list[str]], indent: str = "") -> str:
    """Columns as wide as their widest cell. The last is not padded."""
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int) -> str:
        return cell + " " * (width - len(click.unstyle(cell)))

    return "\n".join((indent + "  ".join(map(padded, row, widths))).rstrip() for row in rows)


def duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{seconds * 1000:.0f} ms" if round(seconds, 3) < 1 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def money(usage: Usage | UsageJson) -> str:
    """With what is only estimated, and what is missing."""
    usage = usage if isinstance(usage, Usage) else Usage(**usage)
    if usage.unpriced_calls and not usage.subtotal:
        return "cost unknown"
    sum_ = _dollars(usage.subtotal) + ("" if usage.estimated_cost is None else " (estimate)")
    return f"{sum_} + {counted(usage.unpriced_calls, 'call')} of unknown cost" if usage.unpriced_calls else sum_


def _dollars(cost: float) -> str:
    if 0 < cost < 1e-6:
        return "under $0.000001"
    if cost >= 0.1:
        return f"${cost:,.2f}"
    digits = f"{cost:.6f}"
    to_cents, below_a_cent = digits[:4], digits[4:]
    return f"${to_cents}{below_a_cent.rstrip('0')}"
