"""Each kind of input that is past its limit is refused by name, within 1 GB of memory and 10 s of CPU time."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from conftest import composite, spawn, start, write
from loopback import Raw, chat

pytestmark = pytest.mark.heavy

MB = 2**20
AGENT = ("run", "agent", "--set", "task_brief=Go", "--set", "tools=tool")
MANY_VALUES = b'{"jsonrpc":"2.0","id":1,"method":"ping","params":{"a":[' + b"{}," * (10 * MB) + b"{}]}}\n"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MB, 1024 * MB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def refusal(*arguments, **options):
    done = spawn(*arguments, preexec_fn=capped, **options)
    assert done.status in (2, 3), done.err
    return done.err


def sized(name, megabytes):
    Path(name).write_bytes(b"%PDF-1.4\n")
    os.truncate(name, megabytes * MB)
    return name


def test_files(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    run, many = AGENT[:4], [sized(f"{n}.pdf", 19) for n in range(100)]
    assert "20 MB" in refusal(*run, "--set", f"attach=@{sized('huge.pdf', 3000)}")
    assert "50 MB" in refusal(*run, "--set", "attach=@" + ",@".join(many))
    assert "50 MB" in refusal(*run, *(word for one in many for word in ("--set", f"attach=@{one}")))
    assert "50 MB" in refusal(*run, "--input", write("in.yaml", {"attach": many}))


def test_a_file_that_would_swell_when_it_is_escaped():
    Path("odd.txt").write_bytes(b"\x01" * 16 * MB)
    assert "control characters" in refusal(*AGENT[:4], "--set", "attach=@odd.txt")


def test_one_event_of_a_stream(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    provider.will(
        Raw((b"data: " + b"{}," * 300_000 + b"\n" for _ in range(100)), 200, {"Content-Type": "text/event-stream"})
    )
    assert "8 MB" in refusal(*AGENT[:4])


def test_many_values_to_look_for(provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    rule = {"text": "They are kept back.", "never": "`Array.from({ length: 1e5 }, (_, n) => 'secret' + n)` to worker"}
    assert "E405" in refusal(
        "run", composite("return rlm('a b '.repeat(1e6), null, { use: worker })", invariants=[rule])
    )


def test_files_from_python():
    many = [sized(f"{n}.pdf", 19) for n in range(100)]
    code = f"import troth, pathlib; troth.run('agent', {{'task_brief': 'Go', 'attach': [*map(pathlib.Path, {many})]}})"
    assert (
        "50 MB"
        in subprocess.run([sys.executable, "-c", code], preexec_fn=capped, capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    "turns",
    [
        "Array(40).fill({ role: 'user', content: 'x'.repeat(2 ** 20) })",
        "Array(3e6).fill({ role: 'user', content: 'x' })",
    ],
)
def test_messages(provider, turns):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    assert "E405" in refusal("run", composite(f"return rlm('Go', null, {{ use: worker, messages: {turns} }})"))


def calling(arguments, times=1):
    call = {"type": "function", "function": {"name": "tool", "arguments": arguments}}
    return Raw(chat(None, finish="tool_calls", tool_calls=[call] * times))


@pytest.mark.parametrize(
    ("answer", "tool", "says"),
    [
        (calling(json.dumps({"a": "x" * 2 * MB})), ["true"], "1 MB"),
        (calling(json.dumps({"a": "x" * 20 * MB})), ["true"], "8 MB"),
        (calling("{}", 50_000), ["true"], "128"),
        (calling("{}"), ["yes"], "8 MB"),
    ],
    ids=["arguments", "turn", "calls", "result"],
)
def test_tools(provider, answer, tool, says):
    provider.will(answer)
    write("troth.yaml", {"seats": {"default": provider.seat(), "tool": {"command": tool}}})
    said = refusal(*AGENT, "--set", "max_steps=2")
    assert says in said + json.dumps(provider.seen[-1].body["messages"][-1])


@pytest.mark.parametrize(("flood", "says"), [("/dev/zero", "40 MB"), ("values.json", "500,000 values")])
def test_an_mcp_servers_messages(provider, flood, says):
    Path("values.json").write_bytes(MANY_VALUES)
    write("troth.yaml", {"seats": {"default": provider.seat(), "tool": {"mcp": {"command": ["cat", flood]}}}})
    assert says in refusal(*AGENT)
    provider.answer = lambda seen: Raw(
        (b" " * MB for _ in range(3000)) if "zero" in flood else MANY_VALUES, 200, {"Content-Type": "application/json"}
    )
    write("troth.yaml", {"seats": {"default": provider.seat(), "tool": {"mcp": {"url": provider.url}}}})
    assert says in refusal(*AGENT)


@pytest.mark.parametrize(
    ("command", "head", "rest", "says"),
    [
        ("serve sample.yaml", b"", "/dev/zero", "40 MB"),
        ("serve sample.yaml", MANY_VALUES, "/dev/null", "2,000,000 values"),
        ("lsp", b"", "/dev/zero", "not the language server protocol"),
        ("lsp", b"Content-Length: 4000000000\r\n\r\n", "/dev/zero", "40 MB"),
        ("lsp", b"Content-Length: %d\r\n\r\n%s" % (len(MANY_VALUES), MANY_VALUES), "/dev/null", "20,000 values"),
        ("lsp", b"Content-Length: 9000\r\n\r\n" + b"[" * 9000, "/dev/null", "nest more"),
    ],
    ids=range(6),
)
def test_a_callers_or_an_editors_messages(command, head, rest, says):
    composite("return 1", slots=())
    Path("head").write_bytes(head)
    shell = f"cat head {rest} | {sys.executable} -m troth {command}"
    done = subprocess.run(shell, shell=True, preexec_fn=capped, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert says in done.stderr
    assert "Traceback" not in done.stderr


def test_a_callers_message_over_http():
    with start("serve", composite("return 1", slots=()), "--http", 0, preexec_fn=capped) as server:
        try:
            url = next(line for line in server.stderr if "http://" in line).split()[-1]
            with pytest.raises(HTTPError, match="413"):
                urlopen(url, MANY_VALUES)
        finally:
            server.kill()


@pytest.mark.parametrize(
    "pattern", ["/(a+)+b/", "new RegExp('(a|'.repeat(1e6))", "Array.from({ length: 1e9 }, (_, n) => String(n))"]
)
def test_patterns(provider, pattern):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    rule = {"text": "It is kept back.", "never": f"`{pattern}` to worker"}
    done = spawn(
        "run", composite("return rlm('a'.repeat(99), null, { use: worker })", invariants=[rule]), preexec_fn=capped
    )
    assert done.status in (1, 3)
    assert "E405" in done.err or "threw" in done.err
    assert provider.seen == []
