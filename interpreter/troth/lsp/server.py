"""The protocol's side: what an editor sends, and what it gets."""

import asyncio
import io
import os
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from msgspec import Struct
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument

from ..ir.diagnostics import Diagnostic, Kind
from ..ir.errors import error
from ..ir.limits import EDITOR_VALUES, MB, MESSAGE_BYTES
from ..ir.source import Source, Span
from ..ir.values import oversize, require_shallow
from ..linker.library import on_disk
from .completion import completions
from .symbols import Symbol, symbol_at
from .workspace import Context, Workspace

_LONGEST_HEADER = 4096

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
# Keystrokes that arrive together are checked once. Other open files, which may name this one, wait for a pause.
_SETTLE_SECONDS, _PAUSE_SECONDS = 0.002, 0.3
# The proofs of a longer loop would hold up typing, so they wait for a pause too.
_LONG_LOOP = 6000
_ITEM_KINDS = {
    "slot": types.CompletionItemKind.Interface,
    "input": types.CompletionItemKind.Field,
    "template": types.CompletionItemKind.Text,
    "definition": types.CompletionItemKind.Function,
    "document": types.CompletionItemKind.Module,
    "seat": types.CompletionItemKind.Value,
    "keyword": types.CompletionItemKind.Keyword,
}
_Asked = types.HoverParams | types.DefinitionParams | types.CompletionParams


class BoundedInput(io.BufferedReader):
    """What an editor sends, which ends at a message that is too large."""

    refused: str | None = None

    def __init__(self) -> None:
        super().__init__(io.FileIO(os.dup(0)))

    def readline(self, size: int | None = -1, /) -> bytes:
        if len(line := super().readline(_LONGEST_HEADER)) == _LONGEST_HEADER:
            self.refused = "something that is not the language server protocol"
        return b"" if self.refused else line

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size > MESSAGE_BYTES:
            self.refused = f"a message larger than the limit of {MESSAGE_BYTES // MB} MB"
            return b""
        self.refused = oversize(body := super().read(size), EDITOR_VALUES)
        try:
            require_shallow(body.decode("latin-1"))
        except ValueError as fault:
            self.refused = self.refused or f"a message in which {fault}"
        return b"" if self.refused else body


class Positions(Struct, frozen=True):
    """Between troth's places, which count characters from 1, and an editor's, which count code units from 0."""

    encoding: str

    def offset(self, source: Source, position: types.Position) -> int:
        codec, width = _CODECS[self.encoding]
        encoded = source.line(position.line + 1).encode(codec, "replace")
        return len(encoded[: position.character * width].decode(codec, "ignore"))

    def range(self, span: Span) -> types.Range:
        codec, width = _CODECS[self.encoding]
        line = span.source.line(span.line)
        start, end = (
            types.Position(max(span.line - 1, 0), len(line[:offset].encode(codec, "replace")) // width)
            for offset in (span.column - 1, span.column - 1 + span.length)
        )
        return types.Range(start, end)

    def location(self, span: Span) -> types.Location:
        return types.Location(Path(on_disk(span.source.path)).absolute().as_uri(), self.range(span))


class _Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("troth", version("troth"), text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.files = Workspace()
        self._due: dict[str, asyncio.TimerHandle] = {}

    @property
    def positions(self) -> Positions:
        return Positions(types.PositionEncodingKind(self.workspace.position_encoding).value)

    def changed(self, uri: str | None) -> None:
        for other in self.workspace.text_documents.values():
            self._schedule(other, is_paused=other.uri != uri)

    def _schedule(self, document: TextDocument, *, is_paused: bool) -> None:
        if earlier := self._due.get(document.uri):
            earlier.cancel()
        delay = _PAUSE_SECONDS if is_paused else _SETTLE_SECONDS
        self._due[document.uri] = asyncio.get_running_loop().call_later(delay, self._publish, document, is_paused)

    def asked_at(self, asked: _Asked) -> tuple[Context, int, int] | None:
        context = self.files.context(_path(asked.text_document.uri))
        if not context:
            return None
        place = asked.position.line + 1, self.positions.offset(context.source, asked.position)
        return context.at(*place), *place

    def symbol(self, asked: _Asked) -> Symbol | None:
        place = self.asked_at(asked)
        return symbol_at(*place) if place else None

    def _publish(self, document: TextDocument, is_paused: bool) -> None:
        path = _path(document.uri)
        context = self.files.context(path)
        prove = is_paused or not (context and context.composite and len(context.composite.loop.text) > _LONG_LOOP)
        if not prove:
            self._schedule(document, is_paused=True)
        # Another file's mistake is shown here only if it keeps this one from running.
        found = [
            one
            for one in self.files.diagnostics(path, prove=prove)
            if one.file in (path, None) or one.severity == "error"
        ]
        shown = [self._diagnostic(one, path) for one in found]
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, shown, document.version))

    def _diagnostic(self, found: Diagnostic, path: str) -> types.Diagnostic:
        here = found.span if found.file == path and found.span else None
        steps = [*found.steps, *([(found.span, found.message)] if found.span and not here else [])]
        message = found.message if here or not found.span else f"{found.span}: {found.message}"
        is_error = found.severity == "error"
        return types.Diagnostic(
            range=self.positions.range(here or self.files.buffers[path].find(1)),
            message="\n".join(filter(None, [message, *found.notes, found.help])),
            severity=types.DiagnosticSeverity.Error if is_error else types.DiagnosticSeverity.Warning,
            code=found.code,
            source="troth",
            related_information=[
                types.DiagnosticRelatedInformation(self.positions.location(span), text) for span, text in steps
            ],
        )


def _path(uri: str) -> str:
    return os.path.abspath(to_fs_path(uri) or uri)


def serve() -> None:
    server = _Server()

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def edited(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        server.files.update(_path(uri), server.workspace.get_text_document(uri).source)
        server.changed(uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        server.changed(None)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.files.close(_path(params.text_document.uri))
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))
        server.changed(None)

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[*".`\"'("]))
    def complete(params: types.CompletionParams) -> list[types.CompletionItem]:
        place = server.asked_at(params)
        found = {one.name: one for one in reversed(list(completions(*place)))} if place else {}
        return [
            types.CompletionItem(name, kind=_ITEM_KINDS[one.kind], documentation=one.about or None)
            for name, one in reversed(found.items())
        ]

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        found = server.symbol(params)
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, found.about)) if found else None

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def definition(params: types.DefinitionParams) -> types.Location | None:
        found = server.symbol(params)
        return server.positions.location(found.span) if found and found.span else None

    server.start_io(given := BoundedInput())
    if given.refused:
        raise error(Kind.TOO_LARGE, f"the editor sent {given.refused}", None, "have it send only troth's documents")
