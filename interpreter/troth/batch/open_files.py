"""How many rows can run at once within the limit on open files."""

import resource
from collections.abc import Iterable

from ..ir.codes import Kind
from ..ir.errors import error
from ..seats.spec import SeatSpec

# For the ledger, the output, the sandbox's workers and whatever is being imported.
_SPARE = 48
# What one call in flight holds open.
_FILES_A_CALL = {"model": 1, "mcp": 1, "command": 4}


def rows_at_once(wanted: int, seats: Iterable[SeatSpec]) -> int:
    """Each row holds its journal open. Raises if the seats alone could take all that there is."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    for_seats = sum(seat.concurrency * _FILES_A_CALL.get(seat.kind, 0) for seat in seats)
    if most == resource.RLIM_INFINITY:
        return wanted
    if (room := most - _SPARE - for_seats) < 1:
        message = (
            f"this process may open {most:,} files, and the seats' `concurrency` could need {for_seats + _SPARE:,}"
        )
        raise error(Kind.USAGE, message, None, "raise the limit with `ulimit -n`, or lower their `concurrency`")
    return min(wanted, room)
