"""Spans, from the real SDK to an OTLP receiver on loopback."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from conftest import cli, codes, composite, outcome, serve, write
from loopback import Raw
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from shop import Shop, agent, uses

SECRET = "the secret words"
LOOP = f"await rlm('{SECRET}', null, {{ use: worker }}); return rlm('x', null, {{ use: 'pipeline', compositeState: {{ stages: [worker] }} }})"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def collector(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies = []
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def spans(collector):
    requests = map(ExportTraceServiceRequest.FromString, collector.bodies)
    found = (
        span for one in requests for part in one.resource_spans for scope in part.scope_spans for span in scope.spans
    )
    return sorted(found, key=lambda span: span.start_time_unix_nano)


def attributes(span):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in span.attributes}


@pytest.mark.heavy
def test_a_run_is_a_tree_of_spans_without_content(collector, provider):
    provider.will(Raw({}, 429, {"Retry-After": "0"}), SECRET)
    seats = {"default": provider.seat(max_tokens=50)}
    run = serve(lambda client: client.run(composite(LOOP)), seats=seats, telemetry=True)
    root, first, child, second = found = spans(collector)
    assert [span.name for span in found] == ["invoke_workflow sample", "chat m", "invoke_workflow pipeline", "chat m"]
    assert [span.parent_span_id for span in found] == [b"", root.span_id, root.span_id, child.span_id]
    assert first.kind == first.SPAN_KIND_CLIENT
    assert attributes(root)["troth.run"] == run.id
    wanted = {"operation.name": "chat", "provider.name": "openai", "request.model": "m", "request.max_tokens": 50}
    wanted |= {"response.model": "m", "usage.input_tokens": 10, "usage.output_tokens": 2}
    assert {key: attributes(second)[f"gen_ai.{key}"] for key in wanted} == wanted
    assert attributes(first)["troth.attempts"] == 2
    assert attributes(root)["troth.status"] == "ok"
    assert SECRET.encode() not in b"".join(collector.bodies)


def test_a_tool_call_is_a_span_without_its_arguments(collector):
    shop = Shop(uses(("pay", {"amount": 5, "to": SECRET})))
    serve(lambda client: client.run(agent()), seats=shop.seats, telemetry=True)
    tool = spans(collector)[2]
    assert tool.name == "execute_tool pay"
    assert attributes(tool)["gen_ai.tool.name"] == "pay"
    assert SECRET.encode() not in b"".join(collector.bodies)


@pytest.mark.parametrize("content", [False, True])
def test_a_failure_is_marked_and_its_words_are_content(collector, provider, content):
    provider.will(Raw({"error": SECRET}, 400))
    options = {"seats": {"default": provider.seat()}, "telemetry": {"content": content}}
    assert codes(serve(lambda client: outcome(client.run(composite(LOOP))), **options)) == ["E401"]
    root, call = spans(collector)
    assert [(span.status.code, attributes(span)["error.type"]) for span in (root, call)] == [(2, "E401")] * 2
    assert (SECRET in attributes(call).get("gen_ai.input.messages", "")) == content
    assert (SECRET.encode() in b"".join(collector.bodies)) == content


def test_the_command_exports_only_what_is_really_sent(collector, provider):
    write("troth.yaml", {"seats": {"default": provider.seat()}})
    cli("run", composite(LOOP))
    write("troth.yaml", {"seats": {"default": provider.seat()}, "telemetry": True})
    cli("run", "sample.yaml", "--dry-run")
    cli("replay", "last")
    assert collector.bodies == []
    cli("run", "sample.yaml", "--limit", "calls=1")
    cli("resume", "last", "--limit", "calls=2")
    assert [span.name for span in spans(collector)].count("chat m") == len(provider.seen) - 2 == 2


def test_spans_join_the_applications_own_trace():
    program = """
import asyncio, troth
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

provider, kept = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(kept))
trace.set_tracer_provider(provider)

async def main():
    async with troth.Client(seats={"default": lambda request: "fine"}, telemetry=True) as client:
        with trace.get_tracer("app").start_as_current_span("request"):
            await client.run("sample.yaml")

asyncio.run(main())
print(len({span.context.trace_id for span in kept.get_finished_spans()}), *(span.name for span in kept.get_finished_spans()))
"""
    composite("return rlm('x', null, { use: worker })")
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "1 function default invoke_workflow sample request\n", done.stderr


def test_a_span_names_its_workflow_and_the_model_s_call_to_a_tool(collector):
    shop = Shop({"$tools": [{"id": "call_7", "name": "pay", "input": {"amount": 5}}]})
    serve(lambda client: client.run(agent()), seats=shop.seats, telemetry=True)
    found = {span.name: attributes(span) for span in spans(collector)}
    assert found["invoke_workflow sample"]["gen_ai.workflow.name"] == "sample"
    assert found["execute_tool pay"]["gen_ai.tool.call.id"] == "call_7"
