"""These need the embedded model, a package index or Chromium. `make test-servers` runs them; none may skip."""

import asyncio
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, Recorder, attempt, codes, composite, outcome
from shop import ASK, REFUSE, Shop, agent, uses

import troth
from troth.journal.files import read_journal
from troth.reports.run_page import run_page
from troth.seats.local import local_server
from troth.seats.spec import from_address

pytestmark = pytest.mark.servers

SMALLEST = {"provider": "local", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "temperature": 0}


def test_a_composite_on_a_real_model_has_the_promised_structure():
    candidate = {"task_brief": "What is the capital of France? Answer in one word.", "sample_size": 2}
    given = {"dimension": "determinism", "candidate_a": candidate, "candidate_b": candidate}
    run = troth.run("contrastive-probe", given, seats={"default": SMALLEST})
    assert run.result["verdict"] in ("A", "B", "tie")
    assert {clause.outcome for clause in run.clauses} == {"held"}
    assert (run.usage.calls >= 7, run.usage.output_tokens > 0, run.usage.cost) == (True, True, 0)


def test_a_real_server_fails_closed():
    loop = "const ask = brief => rlm(brief, null, { use: worker }).catch(error => error.message);"
    path = composite(f"{loop} return [await ask('Tell a long story.'), await ask('word '.repeat(9000))]")
    cut_off, too_long = troth.run(path, seats={"default": SMALLEST | {"max_tokens": 2}}).result
    assert ("token cap" in cut_off, "HTTP 400" in too_long) == (True, True)
    assert codes(attempt(path, seats={"default": "local:missing.gguf"})) == ["E203"]


@pytest.mark.parametrize("wire", [{}, {"wire": "responses"}, {"provider": "anthropic"}], ids=str)
@pytest.mark.parametrize("stream", [False, True])
def test_a_real_server_calls_tools_takes_their_results_and_streams(wire, stream, monkeypatch):
    weather, city = Recorder("sunny"), {"properties": {"city": {"enum": ["Paris", "Rome"]}}, "required": ["city"]}
    slots = {
        "worker": None,
        "weather": {"tool": True, "description": "Gives the weather of a city", "parameters": city},
    }
    loop = """
        const said = await rlm('What is the capital of France? Answer in one sentence.', null, { use: worker });
        await rlm('Call the weather tool for Paris.', null, { use: worker, tools: [weather], max_steps: 2 }).catch(() => {});
        return said;
    """

    async def main():
        async with local_server(from_address(f"local:{SMALLEST['model']}")) as (url, key):
            monkeypatch.setenv("KEY", key)
            seat = SMALLEST | {"provider": "openai", "base_url": url, "api_key_env": "KEY", "max_tokens": 200} | wire
            async with troth.Client(seats={"default": seat, "sky": weather.answer}) as client:
                handle = client.start(composite(loop, slots), bind={"weather": "sky"}, stream=stream)
                return [event.to_json() async for event in handle], await outcome(handle)

    events, run = asyncio.run(main())
    pieces = [event["text"] for event in events if event["type"] == "text" and event["call"] == "1"]
    assert (len(pieces) > 1, "".join(pieces)) == (stream, run.result * stream)
    assert weather.requests[0].input["city"] in ("Paris", "Rome")
    first, _, second = [event for event in events if event["type"] == "attempt_finished"][1:]
    assert (second["error"], second["usage"]["input_tokens"] > first["usage"]["input_tokens"]) == (None, True)


def test_a_wheel_holds_the_library_and_all_that_commands_read(folder):
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info"))
    subprocess.run([sys.executable, "-m", "venv", "fresh"], check=True)
    subprocess.run(["fresh/bin/pip", "install", "--quiet", source], check=True)
    shutil.rmtree(source)
    Path("script.yaml").write_text("{proposer: [A plan.], adversary: [A flaw.]}")
    commands = ["new mine", "test", "run proposer-adversary --set task_brief=Plan --script script.yaml", "view last"]
    assert [subprocess.run(["fresh/bin/troth", *command.split()]).returncode for command in commands] == [0] * 4


def in_browser(page, script, fragment=""):
    """What a script returns, run in a frame around the page, since the page's own policy admits no other script."""
    Path("page.html").write_text(page)
    probe = f"const page = this.contentDocument; document.title = JSON.stringify((() => {{ {script} }})())"
    Path("frame.html").write_text(
        f'<iframe src="page.html{fragment}" width=1100 height=800 onload="{html.escape(probe)}"></iframe>'
    )
    quiet = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags = [
        "--headless",
        "--allow-file-access-from-files",
        "--user-data-dir=profile",
        *quiet,
        *(["--no-sandbox"] * (os.geteuid() == 0)),
    ]
    done = subprocess.run(
        ["chromium", *flags, "--dump-dom", Path("frame.html").resolve().as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    )
    return json.loads(html.unescape(re.search(r"<title>(.*)</title>", done.stdout)[1]))


def test_model_text_is_inert_in_the_page():
    hostile = "</pre><script>document.title = 'owned'</script><img src=x onerror=alert(1)>"
    path = composite("return rlm(text, [text], { use: worker, lane: text })", config={"text": "string"})
    troth.run(path, {"text": hostile}, seats=Recorder(hostile).seats, journal="run.jsonl")
    script = "return [page.title, page.scripts.length, page.images.length, page.querySelector('.result').textContent]"
    assert in_browser(run_page(read_journal(Path("run.jsonl"))), script) == ["sample · troth", 1, 0, hostile]


def test_a_broken_clause_leads_to_its_call_and_line_among_a_thousand():
    loop = "await Promise.all(Array.from({ length: 1000 }, (_, n) => rlm(`Call ${n + 1}`, null, { use: worker })))"
    clause = {"text": "None is the 700th", "check": "calls.worker.every(call => call.brief !== 'Call 700')"}
    attempt(composite(loop, ensures=[clause]), seats=Recorder().seats, journal="run.jsonl")
    script = """
        const [line, call] = [...page.querySelectorAll('.clause[open] a')].map(link => page.querySelector(link.hash));
        const opened = call.open && page.activeElement === call.firstElementChild;
        page.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowDown', bubbles: true }));
        return [page.querySelectorAll('.call').length, line.textContent, call.id, opened, page.activeElement.parentElement.id];
    """
    found = in_browser(run_page(read_journal(Path("run.jsonl"))), script, "#call-700")
    assert found == [1000, "- text: None is the 700th", "call-700", True, "call-701"]


def test_the_page_shows_turns_files_tools_refusals_and_approvals():
    options = "tools: [pay], attach: [doc], messages: [{ role: 'user', content: 'Said <b>before</b>' }]"
    rules = ASK, REFUSE | {"text": "Never a thousand", "allow": "pay if call.input.amount < 1000"}
    loop, boss = f"return rlm('x', null, {{ use: agent, {options} }})", {"boss": {"default": "chief"}}
    path, chief = agent(*rules, loop=loop, config={"doc": "file"}, slots=boss), Recorder({"approved": True})
    Shop(uses(5, 500, 5000)).run(
        path, {"doc": ROOT / "docs/run.png"}, seats={"chief": chief.answer}, journal="run.jsonl"
    )
    script = """
        const tags = id => [...page.querySelectorAll(`#call-${id} > summary .tag`)].map(tag => tag.textContent);
        return [[2, 3, 4, 'a3'].map(tags), page.images[0].naturalWidth > 0, page.querySelector('#call-1').textContent];
    """
    tags, pictured, first = in_browser(run_page(read_journal(Path("run.jsonl"))), script)
    assert (tags, pictured) == ([["tool"], ["tool", "approved"], ["tool", "refused"], ["approval"]], True)
    assert all(words in first for words in ("Said <b>before</b>", "run.png", "Pays out"))
