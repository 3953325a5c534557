"""A quick OpenAI-compatible server on loopback, for benchmarks. It prints its port, then serves.

GET /reset/MS returns the counts so far, clears them, and sets the delay of later replies in milliseconds.
"""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection


def fitting(schema):
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("type") == "object":
        return {key: fitting(part) for key, part in schema["properties"].items()}
    return {"string": "an answer", "boolean": True, "array": []}.get(schema.get("type"), 0)


def tool_call(request):
    """A model that is offered tools takes five turns with them, and then answers. DSPy answers with a tool."""
    offered = [tool["function"]["name"] for tool in request.get("tools", ())]
    turn = sum(message["role"] == "tool" for message in request["messages"])
    if offered and turn < 5:
        name, arguments = ("refund", {"order": "A-1", "amount": 8}) if turn % 2 else ("look_up", {"order": "A-1"})
    elif "submit" in offered:
        name, arguments = "submit", {"answer": "Settled."}
    else:
        return None
    return {"id": f"call_{turn}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


class Connection(asyncio.Protocol):
    calls, first, delay = 0, None, 0

    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        length = int(head.lower().partition(b"content-length:")[2].partition(b"\r")[0] or 0)
        if complete and len(body) >= length:
            self.received = b""
            self.answer(json.loads(body)) if body else self.reset(int(head.split()[1].split(b"/")[2]))

    def answer(self, request):
        Connection.calls, Connection.first = Connection.calls + 1, Connection.first or time.time()
        schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
        text = json.dumps(fitting(schema)) if schema else f"answer {Connection.calls}"
        if "<answer>" in str(request["messages"][0]):  # DSPy asks for its own framing.
            text = f"<answer>{text}</answer>"
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        if call := tool_call(request):
            message = {"role": "assistant", "content": None, "tool_calls": [call]}
            choice |= {"finish_reason": "tool_calls", "message": message}
        usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
        reply = {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "mock",
            "choices": [choice],
            "usage": usage,
        }
        asyncio.get_running_loop().call_later(Connection.delay, self.send, reply)

    def reset(self, milliseconds):
        self.send({"calls": Connection.calls, "first": Connection.first})
        Connection.calls, Connection.first, Connection.delay = 0, None, milliseconds / 1000

    def send(self, value):
        body = json.dumps(value).encode()
        if not self.transport.is_closing():
            head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body)
            self.transport.write(head + body)


@contextmanager
def running():
    """The port of a server in a process of its own."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def reset(port, milliseconds):
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", f"/reset/{milliseconds}")
    return json.load(connection.getresponse())


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=4096)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
