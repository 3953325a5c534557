"""`troth lsp` as a process, driven by pygls's own client."""

import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from conftest import ROOT, write
from lsprotocol import types
from pygls.lsp.client import LanguageClient

pytestmark = pytest.mark.heavy  # Each case starts a server, which takes a second or two.

MARKDOWN = """\
---
kind: composite
---
### Slots
- `writer` (primary): Drafts it.
  - default: helper
- `critic`

### Config
- `topic` (string): What to write about
- `secret` (string)

### Invariants
- The critic does not know
  - hide: `secret` from `critic`

### Delegation Loop
```javascript
const { writer, critic, topic, secret } = __compositeState;
const draft = await rlm("é😀 " + topic + secret.length, null, { use: writer });
return rlm("é😀\u2028", null, { use: critic });
```
"""
YAML = """\
slots:
  writer: {primary: true, description: Drafts it., default: helper}
  critic:
config:
  topic: {type: string, description: What to write about}
  secret: string
invariants:
  - text: The critic does not know
    hide: secret from critic
loop: |
  const { writer, critic, topic, secret } = __compositeState;
  const draft = await rlm("é😀 " + topic + secret.length, null, { use: writer });
  return rlm("é😀", null, { use: critic });
"""
FORMS = pytest.mark.parametrize(("name", "text"), [("a é.md", MARKDOWN), ("a.yaml", YAML)], ids=["md", "yaml"])


class Editor(LanguageClient):
    def __init__(self, encoding):
        super().__init__("test", "1")
        self.codec, self.width = {"utf-16": ("utf-16-le", 2), "utf-8": ("utf-8", 1)}[encoding]
        self.published, self.versions = asyncio.Queue(), {}
        self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self.published.put_nowait(params))

    async def type(self, name, text):
        """A `¦` in the text marks the cursor."""
        self.uri, (before, _, after) = Path(name).absolute().as_uri(), text.partition("¦")
        self.text = before + after
        self.cursor = types.Position(
            before.count("\n"), len(before.rpartition("\n")[2].encode(self.codec)) // self.width
        )
        version = self.versions[self.uri] = self.versions.get(self.uri, 0) + 1
        if version == 1:
            self.text_document_did_open(
                types.DidOpenTextDocumentParams(types.TextDocumentItem(self.uri, "", 1, self.text))
            )
        else:
            change = types.TextDocumentContentChangeWholeDocument(self.text)
            self.text_document_did_change(
                types.DidChangeTextDocumentParams(types.VersionedTextDocumentIdentifier(version, self.uri), [change])
            )
        return await self.diagnostics(name)

    async def diagnostics(self, name):
        uri = Path(name).absolute().as_uri()
        while True:
            params = await asyncio.wait_for(self.published.get(), 60)
            if (params.uri, params.version) == (uri, self.versions[uri]):
                return list(params.diagnostics)

    def under(self, range):
        line = self.text.split("\n")[range.start.line].encode(self.codec)
        return line[range.start.character * self.width : range.end.character * self.width].decode(self.codec)

    async def ask(self, what, name, text):
        await self.type(name, text)
        kind = {"completion": types.CompletionParams, "hover": types.HoverParams, "definition": types.DefinitionParams}
        params = kind[what](text_document=types.TextDocumentIdentifier(self.uri), position=self.cursor)
        found = await getattr(self, f"text_document_{what}_async")(params)
        return [item.label for item in found] if what == "completion" else found


@asynccontextmanager
async def editor(encoding="utf-16"):
    write("helper.yaml", {"description": "Helps.", "config": {"task_brief": "string"}, "loop": "return 1"})
    client = Editor(encoding)
    await client.start_io(sys.executable, "-m", "troth", "lsp", cwd="/")
    general = types.GeneralClientCapabilities(position_encodings=[encoding])
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities(general=general)))
    client.initialized(types.InitializedParams())
    try:
        yield client
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()


@FORMS
@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_mistakes_are_marked_as_they_are_typed_and_past_other_scripts(name, text, encoding, newline):
    async def run():
        async with editor(encoding) as client:
            assert await client.type(name, text.replace("\n", newline)) == []
            broken = text.replace("use: critic }", "use: critic, temprature: 1 }").replace("primary", "primry")
            found = await client.type(name, broken.replace("\n", newline))
            assert [(one.code, client.under(one.range)) for one in found] == [
                ("E103", "primry"),
                ("E215", "temprature"),
            ]
            assert await client.type(name, text) == []

    asyncio.run(run())


@FORMS
def test_a_leak_is_shown_with_its_path(name, text):
    async def run():
        async with editor() as client:
            [found] = await client.type(name, text.replace('return rlm("', 'return rlm(secret + "'))
            assert "may leak" in found.message
            assert "secret" in client.text.split("\n")[found.range.start.line]
            assert "use: critic" in client.text.split("\n")[found.related_information[-1].location.range.start.line]

    asyncio.run(run())


@FORMS
def test_completion_knows_where_it_is(name, text):
    async def run():
        async with editor() as client:

            async def offered(old, new):
                return await client.ask("completion", name, text.replace(old, new, 1))

            await client.type(name, text)
            assert await offered("use: critic }", "use: c¦") == ["writer", "critic"]
            assert {"helper", "fan-out", "critic"} <= set(await offered("use: critic", 'use: "¦"'))
            assert {"helper", "fan-out"} <= set(await offered("default: helper", "default: fan-¦"))
            rule = "hide: `secret` from `critic`" if name.endswith("md") else "hide: secret from critic"
            assert {"check", "hide", "allow", "never"} <= set(await offered(rule, "ch¦"))
            assert await offered(rule, "check: calls.¦") == ["writer", "critic"]
            assert (await offered(rule, "check: input.t¦"))[:2] == ["topic", "secret"]
            assert await offered(rule, "hide: secret from ¦") == ["writer", "critic"]
            assert "topic" in await offered("topic, secret }", "¦ }")

    asyncio.run(run())


@FORMS
def test_hover_and_definition_within_and_across_documents(name, text):
    async def run():
        async with editor() as client:
            at_use = text.replace("use: writer", "use: wri¦ter")
            assert "Drafts it." in (await client.ask("hover", name, at_use)).contents.value
            assert client.under((await client.ask("definition", name, at_use)).range) == "writer"
            assert (
                "What to write" in (await client.ask("hover", name, text.replace("+ topic", "+ ¦topic"))).contents.value
            )
            assert "depends on X" in (await client.ask("hover", name, text.replace("hide:", "hi¦de:"))).contents.value
            found = await client.ask("definition", name, text.replace("helper", "hel¦per"))
            assert found.uri == Path("helper.yaml").absolute().as_uri()
            found = await client.ask("definition", name, text.replace("helper", "fan-¦out"))
            assert found.uri == (ROOT / "composites/fan-out.md").as_uri()
            write(name, text)
            found = await client.ask("definition", "p.yaml", "compose: fan-out\nwith: {dele¦gates: [helper]}")
            assert found.uri.endswith("fan-out.md")

    asyncio.run(run())


def test_an_unsaved_change_reaches_the_files_that_name_it():
    async def run():
        async with editor() as client:
            assert await client.type("a.yaml", YAML) == []
            await client.type("helper.yaml", "loop: return (")
            [found] = await client.type("helper.yaml", "loop: return 1\nslotz: {}")
            assert "slotz" in found.message
            assert any("helper.yaml:2" in one.message for one in await client.diagnostics("a.yaml"))

    asyncio.run(run())


def test_nothing_of_the_project_runs_and_other_files_are_left_alone(provider):
    write("mine.py", "open('ran', 'w')".replace("ran", os.path.abspath("ran")))
    seats = {
        "default": provider.seat(),
        "helper": {"function": "mine:f"},
        "c": {"command": ["touch", os.path.abspath("ran")]},
    }
    write("troth.yaml", {"seats": seats})

    async def run():
        async with editor() as client:
            assert "mine:f" in (await client.ask("hover", "a.md", MARKDOWN.replace("helper", "¦helper"))).contents.value
            assert await client.type("README.md", "# Hello\n### Slots\n- ?") == []
            assert await client.ask("completion", "other.yaml", "use: ¦") == []
            [found] = await client.type("troth.yaml", "seats:\n  a: local\nb: local")
            assert "belongs under `seats`" in found.message
            [found] = await client.type("big.yaml", YAML + "#" * 3_000_000)
            assert "limit" in found.message

    asyncio.run(run())
    assert not os.path.exists("ran")
    assert provider.seen == []


def test_a_nested_binding_has_the_names_of_its_own_composite():
    async def run():
        async with editor() as client:
            write("a.yaml", YAML)
            outer = "compose: a\nwith:\n  writer:"
            found = await client.ask(
                "definition", "p.yaml", outer + " {compose: worker-critic, with: {cri¦tic: helper}}"
            )
            assert found.uri.endswith("worker-critic.md")
            for inner in " {compose: guard, with: {¦}}", "\n    compose: guard\n    with:\n      ¦":
                assert (await client.ask("completion", "p.yaml", outer + inner))[:2] == ["guard", "target"]
            assert (await client.ask("completion", "p.yaml", outer + " {compose: guard}\n  ¦"))[:2] == [
                "writer",
                "critic",
            ]

    asyncio.run(run())


def test_the_proofs_of_a_long_loop_follow_its_other_diagnostics():
    async def run():
        async with editor() as client:
            leaky = YAML.replace('return rlm("', f'// {"long " * 2000}\n  return rlm(secret + "')
            assert await client.type("a.yaml", leaky) == []
            assert [one.code for one in await client.diagnostics("a.yaml")] == ["E211"]

    asyncio.run(run())
