"""People's replies to a batch's rows. Each goes to the row that was shown, wherever that stands in the file now."""

from collections.abc import Mapping

from ..ir.codes import Kind
from ..ir.errors import error
from ..ir.values import Json
from ..ir.wording import listed


def replies_by_row(replies: Mapping[str, Json], shown: Mapping[str, str]) -> dict[str, dict[str, Json]]:
    """`replies` are under `LABEL:CALL`, and `shown` gives the row of each label."""
    by_row: dict[str, dict[str, Json]] = {}
    for key, reply in replies.items():
        label, colon, call = key.partition(":")
        if not colon:
            raise error(Kind.USAGE, f"the reply to `{key}` names no row", None, f"write it as --reply ROW:{key}=JSON")
        if label not in shown:
            help = f"choose from {listed(shown)}" if shown else "repeat the command without it to see what waits"
            raise error(Kind.USAGE, f"the last command showed no row {label} that takes a reply", None, help)
        by_row.setdefault(shown[label], {})[call] = reply
    return by_row
