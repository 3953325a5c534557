"""How long the language server takes from an edit to its diagnostics, on each document of the library."""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from lsprotocol import types
from test_lsp import editor


async def measure():
    times = {}
    async with editor() as client:
        for file in sorted((Path(__file__).parent.parent / "composites").glob("*.md")):
            text, took = file.read_text(), []
            await client.type(file, text)
            for edit in range(9):  # In the loop, so that nothing about it is remembered from the last edit.
                began = time.perf_counter()
                await client.type(file, text.replace("__compositeState;", f"__compositeState; // {edit}") + "\n" * edit)
                took.append(time.perf_counter() - began)
            client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(client.uri)))
            times[file.stem] = median(took) * 1000
    slowest = sorted(times, key=times.get)[-4:]
    print(f"{len(times)} documents; median {median(times.values()):.0f} ms; slowest:")
    print(", ".join(f"{name} {times[name]:.0f} ms" for name in slowest))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        asyncio.run(measure())
