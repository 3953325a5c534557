"""Small phrases for messages."""

from collections.abc import Iterable
from difflib import get_close_matches

SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}


def closest(word: str, choices: Iterable[str], cutoff: float = 0.72) -> str | None:
    lowered = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:200].lower(), lowered, n=1, cutoff=cutoff)
    return lowered[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str], otherwise: str | None = None) -> str:
    """Help for an unknown name: its likely spelling, else `otherwise`, else the choices."""
    choices = list(choices)
    if match := closest(word, choices):
        return f"did you mean `{match}`?"
    return otherwise or (f"choose from {listed(choices)}" if choices else "remove it: none is defined")


def listed(names: Iterable[str], most: int = 20) -> str:
    quoted = [f"`{name}`" for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def excerpt(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def both_ends(text: str, most: int) -> str:
    """With a sign of how much is left out between them."""
    if len(text) <= most + 100:
        return text
    gap = f"[{len(text) - most:,} characters are left out of this page; the journal has them]"
    return f"{text[: most // 2]}\n\n{gap}\n\n{text[-(most // 2) :]}"


def figure(number: float) -> str:
    """To four significant digits, but with every digit before the point."""
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def as_duration(seconds: float) -> str:
    """As an author would write it, such as `90m`."""
    unit = next((unit for unit, size in SECONDS.items() if not seconds % size and unit != "d"), "s")
    return f"{seconds / SECONDS[unit]:.10g}{unit}"


def how_to_install(extra: str) -> str:
    return f'install the extra: pip install ".[{extra}]" in a checkout of troth'
