"""Holding JSON so that what recurs is held once, whether it is a whole value or a stretch within one.

Three hundred questions about one document hold the document once, and each turn of a conversation holds only what it
adds. It makes no difference whether the loop passes that as records or writes it into a brief.
"""

from collections.abc import Callable, Iterator

from msgspec import Struct

from .encoding import decoded
from .pieces import Piece, Pieces
from .values import Json, compact, digest

# A text or a stretch this short is cheaper to repeat than to refer to.
SHORT = 512
_WORTH_CUTTING = 2048
_MARK = 64


class SharedText(Struct, frozen=True):
    """A JSON text, put together only when it is read. `key` is the text if that is short, and else its digest."""

    key: str
    texts: Pieces | None = None

    @property
    def text(self) -> str:
        return self.texts.read(self.key) if self.texts else self.key

    @property
    def value(self) -> Json:
        return decoded(self.text)


class Texts(Pieces):
    def __init__(self) -> None:
        super().__init__()
        self._latest_with: dict[int, str] = {}

    def find(self, id: str) -> SharedText:
        if id not in self._pieces:
            raise KeyError(id)
        return SharedText(id, self)

    def hold_value(self, value: Json) -> SharedText:
        return self.hold(compact(value))

    def hold(self, text: str) -> SharedText:
        if len(text) <= SHORT:
            return SharedText(text)
        if (id := digest(text)) not in self._pieces:
            self.add({id: self._cut(text)})
            self._keep_whole(id, text)
            self._latest_with |= dict.fromkeys(_marks(text), id)
        return SharedText(id, self)

    def _cut(self, text: str) -> list[Piece]:
        pieces: list[Piece] = [text]
        for id in self._likely_sources(text) if len(text) >= _WORTH_CUTTING else ():
            if any(isinstance(piece, str) and len(piece) > SHORT for piece in pieces):
                source = self._whole.get(id) or self.read(id)
                pieces = [part for piece in pieces for part in _drawn_from(piece, id, source)]
        return pieces

    def _likely_sources(self, text: str) -> list[str]:
        """The last text that began in the same way, which finds its own among many conversations; then the latest."""
        alike = [self._latest_with[mark] for mark in _marks(text) if mark in self._latest_with]
        return list(dict.fromkeys([*alike[-1:], *reversed(self._whole)]))


def _marks(text: str) -> Iterator[int]:
    offset = SHORT
    while offset + _MARK <= len(text):
        yield hash((offset, text[offset : offset + _MARK]))
        offset *= 2


def _drawn_from(piece: Piece, id: str, source: str) -> list[Piece]:
    """Any stretch that is shared, and is half of the piece, contains one of its quarters. So those are looked for."""
    if not isinstance(piece, str) or len(piece) <= max(SHORT, len(source) // 256):
        return [piece] if piece else []
    quarter = len(piece) // 4
    for start in range(0, 4 * quarter, quarter):
        if (found := _find(source, piece[start : start + quarter])) >= 0:
            before, after = _shared_around(piece, start, source, found)
            return [
                *_drawn_from(piece[: start - before], id, source),
                (id, found - before, found + after),
                *_drawn_from(piece[start + after :], id, source),
            ]
    return [piece]


def _find(source: str, stretch: str) -> int:
    """Searching for a long text is slow to set up, so its start is tried first."""
    at = source.find(stretch[:_MARK])
    return at if at < 0 or source.startswith(stretch, at) else source.find(stretch, at)


def _shared_around(a: str, i: int, b: str, j: int) -> tuple[int, int]:
    """For how many characters two texts agree before two positions, and from them on."""
    before = _reach(min(i, j), lambda near, far: a[i - far : i - near] == b[j - far : j - near])
    after = _reach(min(len(a) - i, len(b) - j), lambda near, far: a[i + near : i + far] == b[j + near : j + far])
    return before, after


def _reach(most: int, agree: Callable[[int, int], bool]) -> int:
    low, high = 0, most
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if agree(low, middle) else (low, middle - 1)
    return low
