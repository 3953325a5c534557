"""A file that is part of a run's input."""

import base64
import hashlib
import re
from collections.abc import Iterator, Mapping

from .diagnostics import Kind
from .errors import error
from .limits import FILE_BYTES, MB
from .source import Span
from .values import Json
from .wording import excerpt

TEXT, PDF = "text/plain", "application/pdf"
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    PDF: rb"%PDF-",
}
_SIGNED_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


class File(dict[str, Json]):
    """As JSON it is what a loop sees, `{name, type, size, digest}`. Its bytes go only to seats."""

    def __init__(self, name: str, data: bytes, place: Span | None = None) -> None:
        """Raises unless it is an image, a PDF or text. The content decides which, and not the name."""
        if len(data) > FILE_BYTES:
            message = f"{excerpt(name, 80)} is larger than the limit of {FILE_BYTES // MB} MB for a file"
            raise error(Kind.TOO_LARGE, message, place, "make it smaller, or split it")
        type_ = _type_of(name, data, place)
        super().__init__(name=name, type=type_, size=len(data), digest=hashlib.sha256(data).hexdigest())
        self.data = data

    @property
    def kind(self) -> str:
        """`text`, `image` or `pdf`."""
        return {TEXT: "text", PDF: "pdf"}.get(self["type"], "image")

    @property
    def text(self) -> str:
        return self.data.decode("utf-8-sig").replace("\r\n", "\n")

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def url(self) -> str:
        return f"data:{self['type']};base64,{self.base64}"


def _type_of(name: str, data: bytes, place: Span | None) -> str:
    for type_, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return type_
    if not data:
        fault = "is empty"
    elif name.lower().endswith(_SIGNED_ENDINGS):
        fault = f"is not the {name.rpartition('.')[2].upper()} file that its name says"
    elif b"\0" in data or data.decode(errors="ignore").encode() != data:
        fault = "is not an image, a PDF or UTF-8 text"
    elif len(data) - len(data.translate(None, _CONTROLS)) > max(len(data) // 10, 1000):
        fault = "is full of control characters, and so is not text"
    else:
        return TEXT
    help = "give a PNG, JPEG, GIF, WebP or PDF file, or text saved as UTF-8"
    raise error(Kind.FILE, f"{excerpt(name, 80)} {fault}", place, help)


def files_in(input: Mapping[str, Json]) -> Iterator[File]:
    """An input is a file, or a list of them; none lies deeper."""
    for value in input.values():
        for item in value if isinstance(value, list) else (value,):
            if isinstance(item, File):
                yield item


def packed_files(input: Mapping[str, Json]) -> dict[str, str]:
    """What must be stored beside the input's JSON: each file's bytes, by digest."""
    return {file["digest"]: file.base64 for file in files_in(input)}


def with_files(input: Json, packed: Mapping[str, str]) -> Json:
    """The input as it was before it was stored."""

    def restored(value: Json) -> Json:
        if isinstance(value, dict) and isinstance(digest := value.get("digest"), str) and digest in packed:
            file = File(str(value.get("name")), base64.b64decode(packed[digest]))
            return file if file == value else value
        return list(map(restored, value)) if isinstance(value, list) else value

    return {name: restored(value) for name, value in input.items()} if packed else input
