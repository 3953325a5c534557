"""examples/service, in a process of its own, over real HTTP."""

import json
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from conftest import ROOT, until, write
from loopback import Raw


@pytest.fixture
def post(provider):
    write("troth.yaml", {"seats": {"default": provider.seat(concurrency=1, retries=0)}})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", ROOT / "examples/service/service.py", str(port)]

    def send(text):
        connection = HTTPConnection("127.0.0.1", port, timeout=20)
        connection.request("POST", "/write", text)
        return connection.getresponse()

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as service:
        assert "Running on" in service.stdout.readline()
        yield send
        service.terminate()
        assert service.communicate()[1] == ""


def next_event(response):
    kind, data, _ = (response.readline().decode().partition(": ")[2].strip() for _ in range(3))
    return kind, json.loads(data)


@pytest.mark.heavy
def test_it_streams_progress_cancels_on_hang_up_and_reports_errors(post, provider):
    answer, provider.answer = provider.answer, lambda seen: provider.hang()
    abandoned = post("Never answered")
    assert next_event(abandoned) == ("call_queued", {"call": "1", "slot": "worker"})
    until(lambda: provider.seen)
    provider.answer = answer
    abandoned.close()  # The seat has one place, which the next run gets only if this one is cancelled.
    response = post("Explain a mutex.")
    events = [next_event(response) for _ in range(5)]
    assert [kind for kind, _ in events] == ["call_queued", "call_delivered"] * 2 + ["result"]
    assert "fine" in json.dumps(events[-1][1]["result"])
    provider.will(Raw({"error": "an internal detail"}, 500))
    failed = post("Again").read().decode()
    assert '"code": "E401"' in failed
    assert "internal detail" not in failed
