"""Batches on a real Temporal server, on loopback, with worker processes."""

import json
import os
import secrets
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import cli, composite, finish, start, until, write
from postgres import postgres
from shop import ASK, paid, payer, project

pytestmark = pytest.mark.servers

TWO_CALLS = "return await rlm(`${n} first`, null, { use: worker }) + await rlm(`${n} second`, null, { use: worker })"


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, quiet = f"127.0.0.1:{port}", {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)], **quiet
    ) as process:
        try:
            describe = ["temporal", "operator", "namespace", "describe", "--namespace", "default", "--address", address]
            until(lambda: subprocess.run(describe, **quiet).returncode == 0)
            yield address
        finally:
            process.kill()


class Cluster(ExitStack):
    """Workers have a project of their own, with the seats; the submitter's has only the documents."""

    def __init__(self, address, provider):
        super().__init__()
        self.address, self.provider = address, provider

    def worker(self, name, concurrency=4):
        write(f"{name}/troth.yaml", {"seats": {"default": self.provider.seat(api_key_env="WHO")}})
        process = self.enter_context(
            start(
                "worker",
                "--temporal",
                self.address,
                "--concurrency",
                concurrency,
                cwd=name,
                env=os.environ | {"WHO": name},
            )
        )
        self.callback(process.kill)
        assert "Serving" in process.stderr.readline()
        return process

    def batch(self, *more):
        return start("batch", "sample.yaml", "rows.csv", "--out", "out.jsonl", "--temporal", self.address, *more)


@pytest.fixture
def cluster(server, provider, folder):
    provider.answer = lambda seen: seen.prompt
    composite(TWO_CALLS, config={"n": "integer"}, ensures=[{"text": "Lucky", "check": "input.n !== 7"}])
    write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(8)))
    with Cluster(f"{server}/default/{folder.name}", provider) as made:
        yield made


def output(path="out.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_output_equals_the_local_executors_and_a_broken_contract_is_not_retried(cluster, provider):
    cluster.worker("one")
    assert finish(cluster.batch()).status == 1
    assert set(Counter(seen.prompt for seen in provider.seen).values()) == {1}
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    assert cli("batch", "sample.yaml", "rows.csv", "--out", "local.jsonl").status == 1
    assert output() == output("local.jsonl")


def test_a_row_waits_for_a_person_and_pays_once(cluster):
    project(), payer(ASK)
    write("rows.csv", "amounts\n5\n500\n")
    worker = cluster.enter_context(start("worker", "--temporal", cluster.address))
    cluster.callback(worker.kill)
    assert [finish(cluster.batch()).status for _ in range(2)] == [5, 5]
    assert paid() == [5]
    assert finish(cluster.batch("--reply", '2:boss={"approved": true}')).status == 0
    assert paid() == [5, 500]


def test_workers_share_a_cap_and_the_inbox_lists_a_row_that_waits(cluster, monkeypatch):
    project(), payer(ASK, {"text": "Capped", "cap": "call.input.amount to pay at 700 per day", "otherwise": "refuse"})
    write("troth.yaml", Path("troth.yaml").read_text() + "store: {url_env: STORE}\n")
    monkeypatch.setenv("STORE", cluster.enter_context(postgres()))
    for _ in range(2):
        cluster.callback(cluster.enter_context(start("worker", "--temporal", cluster.address)).kill)
    write("rows.csv", "amounts\n101\n")
    assert finish(cluster.batch()).status == 5
    (waiting,) = cli("inbox", "--json").json
    assert waiting["row"] == "1"
    assert waiting["for_its_command"] is True
    assert cli("resume", waiting["run"], "--reply", 'boss={"approved": true}').status == 2
    write("rows.csv", "amounts\n101\n" + "100\n" * 12)
    assert finish(cluster.batch("--reply", '1:boss={"approved": false}')).status == 0
    assert paid() == [100] * 7


def test_rows_outlive_their_worker_and_their_submitter(cluster, provider):
    stuck = []

    def answer(seen):
        if "doomed" in seen.headers["authorization"] and "second" in seen.prompt:
            stuck.append(seen.prompt)
            provider.hang(120)
        return seen.prompt

    provider.answer = answer
    doomed, submitter = cluster.worker("doomed", concurrency=3), cluster.batch()
    until(lambda: len(stuck) == 3)
    cluster.worker("survivor")
    doomed.kill()
    submitter.kill()
    finish(submitter)
    assert finish(cluster.batch()).status == 1
    assert [line["result"] for line in output()] == [f"{n} first{n} second" for n in range(7)] + [None]
    assert {prompt for prompt, times in Counter(seen.prompt for seen in provider.seen).items() if times > 1} == set(
        stuck
    )


def test_one_budget_covers_every_worker(cluster, provider):
    cluster.worker("one")
    cluster.worker("two")
    composite(TWO_CALLS, config={"n": "integer"})
    assert finish(cluster.batch("--limit", "calls=5")).status == 3
    assert len(provider.seen) == 5
    done = finish(cluster.batch("--limit", "calls=16"))
    assert done.status == 0, done.err
    assert len(provider.seen) == 16, done.err


def test_an_eval_with_a_reply_larger_than_a_payload(cluster, provider):
    provider.answer = lambda seen: secrets.token_hex(1_500_000 if seen.prompt == "0 first" else 1)
    cluster.worker("one")
    path = write("a.eval.yaml", {"subject": "sample", "rows": "rows.csv", "metrics": {"huge": "result.length > 3e6"}})
    metrics = cli("eval", path, "--temporal", cluster.address, "--json").json["metrics"]
    assert metrics["ok"]["rate"] == 7 / 8
    assert metrics["huge"]["rate"] == 1 / 8


def test_an_eval_is_judged_and_traced_on_the_workers(cluster, provider):
    provider.answer = lambda seen: {"reason": "Yes.", "verdict": "held"} if seen.schema else seen.prompt
    cluster.worker("one")
    metrics = {"size": "size(result)", "fine": {"judge": "It is fine"}}
    spec = {
        "subject": "sample",
        "rows": "rows.csv",
        "definitions": "const size = text => text.length",
        "metrics": metrics,
    }
    done = cli("eval", write("a.eval.yaml", spec), "--temporal", cluster.address, "--json", "--html", "p.html")
    assert {name: one["rate"] for name, one in done.json["metrics"].items()} == {"ok": 7 / 8, "size": 15, "fine": 7 / 8}
    assert "3 second</pre>" in Path("p.html").read_text()


def test_an_edit_reuses_replies_and_each_row_keeps_its_journal(cluster, provider):
    cluster.worker("one")
    composite(TWO_CALLS, config={"n": "integer"})
    finish(cluster.batch())
    composite(TWO_CALLS.replace("second", "last"), config={"n": "integer"})
    assert "8 reused, 8 bought" in finish(cluster.batch("--dry-run")).out
    assert "8 replies reused" in finish(cluster.batch()).err
    assert len(provider.seen) == 24
    assert "0 [-second-]{+last+}" in cli("diff", "out.jsonl#1").out


def test_a_share_of_the_budget_never_lowers_a_cap(cluster, provider):
    cluster.worker("one")
    composite(TWO_CALLS, config={"n": "integer"})
    assert finish(cluster.batch("--limit", "tokens=40000")).status == 0
    assert [seen.body["max_tokens"] for seen in provider.seen] == [16_000] * 16
