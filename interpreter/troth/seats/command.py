"""A program as a seat: the prompt, or a tool's arguments, on its standard input; the reply on its standard output."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress

from ..ir.diagnostics import Kind
from ..ir.errors import error, shortage
from ..ir.limits import MB, REPLY_BYTES
from ..ir.values import parse_json
from .protocol import Prompt, Reply, SeatError, reported, timed
from .spec import CommandSpec


class _Output(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.streams = {1: bytearray(), 2: bytearray()}
        self.stopped = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        self.streams[fd] += data
        del self.streams[2][:-65536]
        if len(self.streams[1]) > REPLY_BYTES:
            self.stopped.set()

    def process_exited(self) -> None:
        self.stopped.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class CommandSeat:
    def __init__(self, spec: CommandSpec) -> None:
        self._spec = spec
        program = spec.command[0]
        if not shutil.which(os.path.join(spec.directory, program) if os.sep in program else program):
            help = "install it or correct `command`: a list of the program and its arguments, run with no shell"
            raise error(Kind.NO_SEAT, f"seat `{spec.name}` runs `{program}`, which was not found", spec.span, help)

    @timed
    async def send(self, prompt: Prompt) -> Reply:
        # A start that was cancelled halfway would leave the command's own children running.
        starting = asyncio.create_task(self._start(prompt.key))
        try:
            transport, output = await asyncio.shield(starting)
            stdin = transport.get_pipe_transport(0)
            assert isinstance(stdin, asyncio.WriteTransport)
            stdin.write(_given(prompt).encode(errors="replace"))
            stdin.close()
            await output.stopped.wait()
        finally:
            with suppress(SeatError):
                await _stop(*await starting)
        return _reply(transport.get_returncode(), output, as_tool=prompt.tool is not None)

    async def _start(self, key: str | None) -> tuple[asyncio.SubprocessTransport, _Output]:
        try:
            return await asyncio.get_running_loop().subprocess_exec(
                _Output,
                *self._spec.command,
                cwd=self._spec.directory,
                env=os.environ | {"TROTH_CALL_KEY": key} if key else None,
                start_new_session=True,
            )
        except OSError as fault:
            help = shortage(fault) or "check the seat's `command`"
            raise SeatError(f"could not be started: {fault.strerror}", help, did_nothing=True) from None


async def _stop(transport: asyncio.SubprocessTransport, output: _Output) -> None:
    # The whole group, since a helper that it started could hold the pipes or work on.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(transport.get_pid(), signal.SIGKILL)
    with suppress(TimeoutError):
        await asyncio.wait_for(output.drained.wait(), 0.5)
    transport.close()


def _given(prompt: Prompt) -> str:
    """A loop may call a tool with a brief, as it would any seat."""
    is_arguments = prompt.tool is not None and prompt.content.brief is None and not prompt.request.lines
    return json.dumps(prompt.content.input or {}) + "\n" if is_arguments else prompt.text


def _reply(status: int | None, output: _Output, *, as_tool: bool) -> Reply:
    if len(output.streams[1]) > REPLY_BYTES:
        message = f"printed more than {REPLY_BYTES // MB} MB"
        raise SeatError(message, "have it print only its reply", reply=Reply(None), in_doubt=True)
    text, errors = (stream.decode(errors="replace").strip() for stream in output.streams.values())
    with suppress(ValueError):
        # A shell reports a signal as 128 more than its number, and `timeout` exits with 124.
        has_failed = status is not None and 0 < status <= 128 and status != 124
        if has_failed and isinstance(said := parse_json(text), dict) and isinstance(said.get("error"), str):
            raise reported(said["error"])
    if status != 0 or not (text or as_tool):
        last = "\n".join(errors.splitlines()[-5:])
        what, help = (
            "printed nothing" if status == 0 else f"exited with status {status}",
            "run the command by hand to see why",
        )
        raise SeatError(f"{what}: {last}" if last else what, help, reply=Reply(text), in_doubt=True)
    with suppress(ValueError):
        return Reply(parse_json(text) if as_tool and text.startswith(("{", "[")) else text)
    return Reply(text)
