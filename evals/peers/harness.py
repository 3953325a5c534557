"""What every contestant shares: `with_NAME.py probe|agent SIZE DELAY_MS REPEATS`, with MOCK_PORT set.

It does a small job to warm up, then REPEATS jobs of SIZE, and prints one JSON line: when the first request arrived
(`first`), the seconds that a later job took (`wall`), and its peak megabytes with those of its children (`rss`).
"""

import asyncio
import json
import os
import sys
import time

# No library may report home, or look anything up.
os.environ.update(
    AGNO_TELEMETRY="false",
    DO_NOT_TRACK="1",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    OPENAI_API_KEY="mock",
    NO_PROXY="127.0.0.1",
)
PORT = int(os.environ["MOCK_PORT"])
URL = f"http://127.0.0.1:{PORT}/v1"
BRIEF = "What is this prompt asking for?"
CANDIDATES = ["Sum up the report in brief. " * 32, "Sum up the report in three bullet points. " * 28]
TICKET = "Settle order A-1, which arrived broken."
TOOL_TURNS = 5
tool_calls = []


async def look_up(order: str) -> dict:
    """Gives an order's total."""
    tool_calls.append(order)
    return {"order": order, "total": 80}


async def refund(order: str, amount: float) -> dict:
    """Pays an amount back."""
    tool_calls.append(order)
    if not (order.startswith("A-") and 0 < amount <= 100):  # What troth's two `allow` clauses say.
        raise ValueError("refused")
    return {"paid": amount}


def measure(probe, agent=None):
    """`probe(n)` makes 2n + 3 calls, three deep. `agent()` takes five turns with tools, and then answers."""
    name, (size, delay, repeats) = sys.argv[1], map(int, sys.argv[2:])

    async def agents(count):
        await asyncio.gather(*(agent() for _ in range(count)))

    async def main():
        job, calls = (probe, 2 * size + 3) if name == "probe" else (agents, (TOOL_TURNS + 1) * size)
        await job(7)
        sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        from mock_provider import reset
        from processes import peak_megabytes

        tool_calls.clear()
        first, began = reset(PORT, delay)["first"], time.perf_counter()
        for _ in range(repeats):
            await job(size)
        wall = (time.perf_counter() - began) / repeats
        assert reset(PORT, 0)["calls"] == repeats * calls
        assert len(tool_calls) == (repeats * size * TOOL_TURNS if name == "agent" else 0)
        print(json.dumps({"first": first, "wall": wall, "rss": peak_megabytes()}), flush=True)
        os._exit(0)

    asyncio.run(main())
