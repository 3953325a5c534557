"""What an editor sends, which ends at a message that is too large."""

import io
import os

from ..ir.limits import EDITOR_VALUES, MB, MESSAGE_BYTES
from ..ir.values import oversize, require_shallow

_LONGEST_HEADER = 4096


class BoundedInput(io.BufferedReader):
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
