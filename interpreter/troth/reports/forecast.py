"""A dry run's findings."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ..ir.outcomes import Usage
from ..ir.wording import counted
from ..linker.library import in_library
from ..testing.dry_run import ASSUMED_REPLY_TOKENS, Forecast
from .text import barred, bold, dim, inert, money, one_line, table

if TYPE_CHECKING:
    from ..batch.bill import Bill
    from ..batch.driver import Tally


def forecast_json(found: Forecast) -> dict[str, object]:
    return {
        "calls": [
            {"call": call.id, "slot": call.slot, "seat": call.seat.name, "prompt": call.prompt} for call in found.calls
        ],
        "seats": {seat.name: usage.to_json() for seat, usage in found.by_seat.items()},
        "reused": found.reused,
        "longest_chain": found.longest_chain,
        "forks": [{"file": span.source.path, "line": span.line} for span in found.forks],
    }


def _by_seat(usages: Mapping[str, Usage]) -> str:
    totals = [*usages.items(), ("total", sum(usages.values(), Usage()))]
    rows = [
        [one_line(seat), f"{u.calls:,}", f"{u.input_tokens:,}", f"{u.output_tokens:,}", money(u)] for seat, u in totals
    ]
    return table([list(map(bold, ("Seat", "Calls", "Tokens in", "Tokens out", "Cost"))), *rows])


def bill_json(bill: "Bill") -> dict[str, object]:
    seats = {name: usage.to_json() for name, usage in bill.bought.items()}
    return {"rows": bill.rows, "usage": bill.usage.to_json(), "seats": seats, "ended_early": bill.ended_early}


def bill_text(bill: "Bill", tallies: Sequence["Tally"], noun: str) -> Iterator[str]:
    usage, total, earlier = bill.usage, sum(one.total for one in tallies), sum(one.earlier for one in tallies)
    rest = {"done earlier": earlier, "invalid": total - earlier - bill.rows}
    yield f"{dim(noun.ljust(5))}  {bill.rows:,} would run" + "".join(
        f", {n:,} {how}" for how, n in rest.items() if n > 0
    )
    yield f"{dim('calls')}  {usage.reused:,} reused, {usage.calls:,} bought"
    yield f"{dim('cost ')}  {money(usage)}"
    if usage.calls:
        yield f"\n{_by_seat(bill.bought)}"
        yield dim(
            f"Estimated: a reply as long as its slot's earlier ones, or {ASSUMED_REPLY_TOKENS} tokens. "
            "Real replies may lead to other calls."
        )
    if bill.ended_early:
        yield f"Placeholder replies ended {counted(bill.ended_early, noun[:-1])} early; real ones may go further."


def forecast_text(found: Forecast) -> Iterator[str]:
    for (slot, seat, prompt), group in groupby(found.calls, key=lambda call: (call.slot, call.seat.name, call.prompt)):
        ids = [call.id for call in group]
        which = f"call {ids[0]}" if len(ids) == 1 else f"calls {ids[0]} to {ids[-1]}, {len(ids)} identical"
        yield f"{bold(one_line(slot))} {dim(one_line(f'{which}, seat {seat}'))}"
        yield barred(inert(prompt)) + "\n"
    yield _by_seat({seat.name: usage for seat, usage in found.by_seat.items()})
    if found.reused:
        yield f"Besides these, {counted(found.reused, 'reply', 'replies')} would be reused."
    yield dim(
        f"Estimated: {ASSUMED_REPLY_TOKENS} tokens a reply; prompts that quote replies will be longer. "
        "Cost needs a seat's `price`, or the extra `prices`."
    )
    steps = [(slot, len(list(run))) for slot, run in groupby(found.longest_chain)]
    chain = " -> ".join(slot + (f" (x{times})" if times > 1 else "") for slot, times in steps)
    yield f"\n{bold('Longest chain')}: {counted(len(found.longest_chain), 'call')}{chain and ': '}{one_line(chain)}"
    if found.forks:
        yield bold("Real replies could change the path at") + ":"
        own = [span for span in found.forks if not in_library(span.source.path)]
        yield from (f"  {one_line(str(span))}  {dim(one_line(span.source.line(span.line)))}" for span in own)
        if built_in := len(found.forks) - len(own):
            yield f"  {counted(built_in, 'place')} in the built-in library, which --json lists"
    else:
        yield "No condition in these loops was seen to read a reply; repairs and retries could still add calls."
