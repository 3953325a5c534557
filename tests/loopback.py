"""A model provider on 127.0.0.1 that speaks each wire format, and misbehaves on request."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    path: str
    headers: dict
    body: dict
    time: float = field(default_factory=time.monotonic)

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        """The first user message, with its blocks joined."""
        content = next(message["content"] for message in self.body["messages"] if message["role"] == "user")
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    @property
    def schema(self):
        chat = self.body.get("response_format", {}).get("json_schema", {})
        return (chat or self.body.get("output_config", {}).get("format", {})).get("schema")


@dataclass
class Raw:
    """A response exactly as given. `body` may be JSON, bytes, or an iterator of bytes to trickle."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def chat(content, model="m", finish="stop", usage=None, **message):
    choice = {"finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    return {"model": model, "choices": [choice], "usage": usage or {"prompt_tokens": 10, "completion_tokens": 2}}


def message(content, model="m", stop="end_turn", usage=None):
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {
        "model": model,
        "content": blocks,
        "stop_reason": stop,
        "usage": usage or {"input_tokens": 10, "output_tokens": 2},
    }


def response(content, model="m", status="completed", **fields):
    said = {"type": "message", "id": "msg", "role": "assistant", "status": "completed"}
    part = {"type": "output_text", "text": content, "annotations": []}
    output = [said | {"content": [part]}] if isinstance(content, str) else content
    return {
        "model": model,
        "status": status,
        "output": output,
        "usage": {"input_tokens": 10, "output_tokens": 2},
    } | fields


def events(*bodies):
    """A stream of server-sent events."""
    lines = (f"data: {body if isinstance(body, str) else json.dumps(body)}\n\n".encode() for body in bodies)
    return Raw(lines, headers={"Content-Type": "text/event-stream"})


def fitting(schema, text):
    """The plainest value that fits a schema."""
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {key: fitting(part, text) for key, part in schema["properties"].items()}
    return {"string": text, "boolean": True, "array": []}.get(schema.get("type"), schema.get("minimum", 0))


class Provider(ThreadingHTTPServer):
    """Set `answer` to a function of a Seen that returns text, a JSON value or a Raw; or queue some with `will`."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.seen = []
        self.peak = self.in_flight = 0
        self.lock = threading.Lock()
        self.closing = threading.Event()
        self.answer = lambda seen: fitting(seen.schema, "fine") if seen.schema else "fine"

    def seat(self, provider="openai", model="m", **options):
        return {"provider": provider, "model": model, "base_url": self.url, **options}

    def will(self, *answers):
        """Give these in turn, and the last from then on."""
        queue = list(answers)
        self.answer = lambda seen: queue.pop(0) if len(queue) > 1 else queue[0]

    def hang(self, seconds=30):
        self.closing.wait(seconds)
        return "late"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        seen = Seen(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            server.seen.append(seen)
            server.in_flight += 1
            server.peak = max(server.peak, server.in_flight)
        answer = server.answer(seen)
        with server.lock:
            server.in_flight -= 1
        if not isinstance(answer, Raw):
            text = answer if isinstance(answer, str) else json.dumps(answer)
            form = {"messages": message, "responses": response}.get(self.path.rpartition("/")[2], chat)
            answer = Raw(form(text, seen.model))
        self.send_response(answer.status)
        for name, value in answer.headers.items():
            self.send_header(name, value)
        self.end_headers()
        content = json.dumps(answer.body).encode() if isinstance(answer.body, dict | list) else answer.body
        for piece in [content] if isinstance(content, bytes) else content:
            self.wfile.write(piece)

    def log_message(self, *arguments):
        pass
