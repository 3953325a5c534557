"""A dry run's findings."""

from collections.abc import Iterator
from itertools import groupby

from ..ir.outcomes import Usage
from ..ir.wording import counted
from ..testing.dry_run import ASSUMED_REPLY_TOKENS, Forecast
from .text import bold, dim, inert, money, one_line, table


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
