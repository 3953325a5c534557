"""Whether a cap holds against racing processes that are killed at random, and what its check costs.

    python evals/caps.py [ROUNDS]

Both are measured on SQLite, and on a PostgreSQL server that this starts on loopback, so `initdb` and `postgres` must be
on the PATH. The tool is a function that appends to a file, and no model is called.

In each round, 16 processes pay random amounts under one cap. They are killed at random and replaced, and each new one
first resumes what an earlier one left. The round ends once all are refused. No more than the cap may have been paid.

The cost is the median time of a whole run with one capped call, in a store that has 100 earlier calls in the same sum
and in one that has 100,000, taken in turns.
"""

import asyncio
import os
import random
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

import psycopg

import troth

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from postgres import postgres

RACERS, LIMIT, REFUSALS = 16, 6000, 5
DOCUMENT = """
slots: {pay: {tool: true, fixed: true, default: bank}}
config: {amount: number, limit: number}
invariants:
  - {text: The day's sum is capped, cap: call.input.amount to pay at input.limit per day, otherwise: refuse}
loop: |
  const { pay, amount } = __compositeState;
  return rlm(null, null, { use: pay, compositeState: { amount } }).catch(() => "refused");
"""


def project(folder, variable):
    folder.mkdir()
    (folder / "pay.yaml").write_text(DOCUMENT)
    (folder / "troth.yaml").write_text(f"store: {{url_env: {variable}}}" if variable else "{}")
    return folder


def database(url, name):
    """The variable that names a new one."""
    if url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        os.environ[name] = url.removesuffix("postgres") + name
    return url and name


async def racer():
    async def bank(request):
        with open("paid.log", "a") as log:
            log.write(f"{request.key} {request.input['amount']}\n")
        return "paid"

    async with troth.Client(seats={"bank": bank}, journals="runs") as client:
        for path in Path("runs").glob("*.jsonl"):
            if b'"run_finished"' not in path.read_bytes():
                with suppress(troth.TrothError):  # Another has it, or its call is in doubt.
                    await client.resume(path.stem)
        refusals = 0
        while refusals < REFUSALS:
            run = await client.run("pay.yaml", {"amount": random.randint(1, 20), "limit": LIMIT})
            refusals += run.result == "refused"


def race(folder, chance):
    def begin():
        return subprocess.Popen([sys.executable, __file__, "racer"], cwd=folder, start_new_session=True)

    def size():
        return log.stat().st_size if log.exists() else 0

    log, racers, kills, seen = folder / "paid.log", [begin() for _ in range(RACERS)], 0, 0
    while live := [one for one in racers if one.poll() is None]:
        time.sleep(chance.uniform(0, 0.1))
        if size() > seen + chance.randrange(1500):  # Only while payments are being made.
            seen, doomed, kills = size(), chance.choice(live), kills + 1
            with suppress(ProcessLookupError):
                os.killpg(doomed.pid, signal.SIGKILL)
            doomed.wait()
            racers[racers.index(doomed)] = begin()
    assert [one.returncode for one in racers] == [0] * RACERS
    payments = [line.split() for line in log.read_text().splitlines()]
    assert len(dict(payments)) == len(payments), "a call was made twice"
    return kills, len(payments), sum(int(amount) for _, amount in payments)


def fill(folder, variable, calls):
    """With copies of the one call that the store has, spread over the hours before it."""
    with closing(
        psycopg.connect(os.environ[variable]) if variable else sqlite3.connect(folder / ".troth/store.sqlite")
    ) as store:
        store.execute(f"""
            WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {calls - 1})
            INSERT INTO troth_amounts
            SELECT series, at - i * 500000, 'copy ' || i, '1', CAST({calls} - i AS TEXT) FROM n, troth_amounts
        """)
        store.execute(f"UPDATE troth_amounts SET total = '{calls}' WHERE call NOT LIKE 'copy%'")
        store.commit()


async def costs(home, url):
    async def bank(request):
        return "paid"

    async def took(client, path, limit=1e9, result="paid"):
        began = time.perf_counter()
        assert (await client.run(path, {"amount": 1, "limit": limit})).result == result
        return time.perf_counter() - began

    async with AsyncExitStack() as stack:
        stores = []
        for calls in (100, 100_000):
            folder = project(home / str(calls), variable := database(url, f"store_{calls}"))
            store = await stack.enter_async_context(troth.Client(folder, seats={"bank": bank})), folder / "pay.yaml"
            await took(*store)
            fill(folder, variable, calls)
            await took(*store, calls, "refused")  # So every one of them counts.
            stores.append(store)
        times = [[await took(*store) for store in stores] for _ in range(200)]
    return map(statistics.median, zip(*times, strict=True))


def main(rounds):
    print("| Store | Kills | Calls made | Most paid in a round | Run at 100 | At 100,000 | Ratio |\n|---|" + "--:|" * 6)
    with postgres() as server:
        for name, url in {"SQLite": None, "PostgreSQL": server}.items():
            with tempfile.TemporaryDirectory() as home:
                folders = (project(Path(home, f"r{n}"), database(url, f"round_{n}")) for n in range(rounds))
                kills, calls, paid = zip(*(race(one, random.Random(n)) for n, one in enumerate(folders)), strict=True)
                few, many = asyncio.run(costs(Path(home), url))
            figures = f"{max(paid):,} of {LIMIT:,} | {few * 1000:.1f} ms | {many * 1000:.1f} ms | {many / few:.2f}"
            print(f"| {name} | {sum(kills)} | {sum(calls):,} | {figures} |", flush=True)
            assert max(paid) <= LIMIT


if __name__ == "__main__":
    asyncio.run(racer()) if sys.argv[1:] == ["racer"] else main(int(sys.argv[1]) if sys.argv[1:] else 5)
