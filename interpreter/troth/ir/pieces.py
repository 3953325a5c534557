"""Long texts, each kept as its own new text and stretches of earlier ones."""

import sys
from collections import OrderedDict
from collections.abc import Mapping, Sequence

from .limits import MB, STEP_BYTES

# New text, or the id of an earlier text with a start and an end in it.
Piece = str | tuple[str, int, int]

_WHOLE_TEXTS, _WHOLE_BYTES = 16, 8 * MB


class Pieces:
    """Texts by id. Only the latest few are also kept whole."""

    def __init__(self) -> None:
        self._pieces: dict[str, Sequence[Piece]] = {}
        self._lengths: dict[str, int] = {}
        self._whole: OrderedDict[str, str] = OrderedDict()
        self._whole_bytes = 0

    def add(self, texts: Mapping[str, Sequence[Piece]]) -> None:
        """Each must come after those that it draws on. Raises LookupError or ValueError if not."""
        for id, pieces in texts.items():
            if id not in self._pieces:
                length = sum(map(self._length, pieces))
                if length > STEP_BYTES:
                    raise ValueError("a text is too long")
                self._pieces[id], self._lengths[id] = pieces, length

    def read(self, id: str) -> str:
        if id not in self._whole:
            self._keep_whole(id, self._assemble(id))
        self._whole.move_to_end(id)
        return self._whole[id]

    def needed_for(self, id: str, known: set[str]) -> dict[str, Sequence[Piece]]:
        """What a reader who has the `known` texts must add to read this one. `known` then covers it."""
        needed: dict[str, Sequence[Piece]] = {}
        stack = [] if id in known else [id]
        while stack:
            pieces = self._pieces[stack[-1]]
            if missing := [piece[0] for piece in pieces if not isinstance(piece, str) and piece[0] not in known]:
                stack.append(missing[0])
            else:
                known.add(stack[-1])
                needed[stack.pop()] = pieces
        return needed

    def _length(self, piece: Piece) -> int:
        if isinstance(piece, str):
            return len(piece)
        id, start, end = piece
        if not 0 <= start < end <= self._lengths[id]:
            raise ValueError("a piece lies outside its text")
        return end - start

    def _assemble(self, id: str) -> str:
        """With a stack, since each turn of a long conversation draws on the one before."""
        done: list[str] = []
        wanted: list[Piece] = [(id, 0, self._lengths[id])]
        while wanted:
            piece = wanted.pop()
            if isinstance(piece, str):
                done.append(piece)
            elif piece[0] in self._whole:
                done.append(self._whole[piece[0]][piece[1] : piece[2]])
            else:
                wanted += reversed(self._within(*piece))
        return "".join(done)

    def _within(self, id: str, start: int, end: int) -> list[Piece]:
        found: list[Piece] = []
        offset = 0
        for piece in self._pieces[id]:
            length = self._length(piece)
            first, last = max(start - offset, 0), min(end - offset, length)
            if first < last:
                found.append(
                    piece[first:last] if isinstance(piece, str) else (piece[0], piece[1] + first, piece[1] + last)
                )
            offset += length
        return found

    def _keep_whole(self, id: str, text: str) -> None:
        self._whole[id] = text
        self._whole_bytes += sys.getsizeof(text)
        while len(self._whole) > _WHOLE_TEXTS or (self._whole_bytes > _WHOLE_BYTES and len(self._whole) > 3):
            self._whole_bytes -= sys.getsizeof(self._whole.popitem(last=False)[1])
