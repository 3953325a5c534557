"""The same two jobs in troth and in pydantic-ai: each is run against a scripted server, and its lines are counted."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import urlopen

from markdown_it import MarkdownIt
from speed import python_for

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from loopback import Provider, Raw, chat, fitting  # noqa: E402


def answer(seen):
    tool = seen.body.get("tools", [{}])[0].get("function")
    if not tool or seen.body["messages"][-1]["role"] == "tool":
        return fitting(seen.schema, "fine") if seen.schema else "fine"
    given = {"account": "ACC-2", "amount": 150} if tool["name"] == "pay" else fitting(tool["parameters"], "fine")
    call = {"id": "a", "type": "function", "function": {"name": tool["name"], "arguments": json.dumps(given)}}
    return Raw(chat(None, finish="tool_calls", tool_calls=[call]))


def complete(seen):
    """With the fields that OpenAI's own package insists on."""
    given = answer(seen)
    body = given.body if isinstance(given, Raw) else chat(given if isinstance(given, str) else json.dumps(given))
    body["choices"][0]["index"], body["usage"]["total_tokens"] = 0, 12
    return Raw(
        body | {"id": "a", "created": 1, "object": "chat.completion"}, headers={"Content-Type": "application/json"}
    )


def lines(text):
    code = re.sub(r'(?ms)^ *""".*?"""$', "", text)
    return [line for line in code.splitlines() if line.strip() and not line.strip().startswith("# ")]


def guide_files():
    """Without the function that stands in for a model."""
    fences = MarkdownIt().parse((ROOT / "docs/guides/guard-an-agent.md").read_text())
    files = {found[1]: one.content for one in fences if (found := re.search(r"file=(\S+)", one.info))}
    files["payments.py"] = files["payments.py"].partition("def gullible")[0].replace("import re\n", "")
    return files | {"troth.yaml": re.sub(r"  gullible:.*", '  gullible: "openai:m"', files["troth.yaml"])}


def settles(python, script, files, environment):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        subprocess.run([python, script], cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        assert Path(folder, "payments.log").read_text() == "150 to ACC-2\n"


def serves(python, script, seat, environment):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "troth.yaml").write_text(f"seats: {{default: {seat}}}")
        command = [python, "-u", script, str(port)]
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as service:
            try:
                service.stdout.readline()
                assert '"accepted": true' in urlopen(f"http://127.0.0.1:{port}/write", b"Explain.").read().decode()
            finally:
                service.terminate()


def main():
    peer, files, service = python_for("pydantic_ai"), guide_files(), ROOT / "examples/service/service.py"
    their_agent, their_service = (ROOT / f"evals/peers/{job}_with_pydantic_ai.py" for job in ("guarded", "service"))
    with Provider() as server:
        server.answer, seat = complete, json.dumps(server.seat())
        environment = os.environ | {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "unused"}
        settles(
            sys.executable, "settle.py", files | {"troth.yaml": files["troth.yaml"].replace('"openai:m"', seat)}, None
        )
        settles(peer, their_agent, {}, environment)
        serves(sys.executable, service, seat, None)
        serves(peer, their_service, seat, environment)
    ours, theirs = lines("\n".join(files.values())), lines(their_agent.read_text())
    clauses = lines(re.search(r"(?s)### Invariants.*?(?=###)", files["refunds.md"])[0])
    rules = [line for line in theirs if line.endswith("# rule")]
    print("| Job | troth | pydantic-ai |\n|---|---|---|")
    print(f"| The service | {len(lines(service.read_text()))} | {len(lines(their_service.read_text()))} |")
    own = f"{len(ours) - len(clauses)}, and {len(clauses)} of clauses"
    print(f"| The agent | {own} | {len(theirs)}, of which {len(rules)} keep the rules |")


if __name__ == "__main__":
    main()
