"""The embedded model, served by a process of its own so that it can be stopped at once."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec

from ..ir.diagnostics import Kind
from ..ir.errors import error
from ..ir.wording import how_to_install
from ..sandbox.process import import_path
from .spec import ModelSpec


@asynccontextmanager
async def local_server(spec: ModelSpec) -> AsyncIterator[tuple[str, str]]:
    """The server's address and the key that it demands."""
    if not all(map(find_spec, ("xllamacpp", "gguf", "huggingface_hub"))):
        help = how_to_install("local")
        raise error(Kind.NO_SEAT, "the seat `local` needs packages that are not installed", spec.span, help)
    key = secrets.token_hex(16)
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", f"{__package__}.local_server"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": import_path()},
        start_new_session=True,
    )
    assert server.stdin and server.stdout
    try:
        order = {"model": spec.model, "directory": spec.directory, "context": spec.context_tokens, "key": key}
        server.stdin.write(json.dumps(order).encode() + b"\n")
        answer = json.loads(await server.stdout.readline() or '{"error": "llama.cpp could not load it"}')
        if "error" in answer:
            help = "give `local:PATH.gguf`, or a hub file as `local:OWNER/REPOSITORY/FILE.gguf`"
            raise error(
                Kind.NO_SEAT, f"cannot start the local model `{spec.model}`: {answer['error']}", spec.span, help
            )
        yield f"{answer['address']}/v1", key
    finally:
        with suppress(ProcessLookupError):
            server.kill()
        server.stdin.close()
        await server.wait()
