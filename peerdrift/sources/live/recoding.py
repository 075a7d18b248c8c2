"""Text in UTF-16 or UTF-32 becomes UTF-8 before it is cut into lines."""

import codecs
import re

from peerdrift.config.fields import Fields
from peerdrift.sources.compression import STEP, ByOffset, Fetch
from peerdrift.sources.encoding import is_wide
from peerdrift.sources.line_reader import SEAL_BYTES, Diverged

# By a byte order mark, or by the zeros in its first characters.
WIDE_STARTS = {
    "utf-32-le": rb"\xff\xfe\0\0",
    "utf-16-le": rb"\xff\xfe|([^\0]\0){2}",
    "utf-16-be": rb"\xfe\xff|(\0[^\0]){2}",
}


def wide_encoding(start: bytes) -> str:
    """
    >>> [wide_encoding("ts,user".encode(name)) for name in ("utf-8", "utf-16-be")]
    ['', 'utf-16-be']
    """
    return next((name for name, pattern in WIDE_STARTS.items() if re.match(pattern, start)), "")


def once_recoded(fields: Fields) -> Fields:
    return fields.changed(encoding="utf-8") if is_wide(fields.encoding) else fields


class Recoder:
    """Pieces of text in a wide encoding, to UTF-8. A piece may end within a character."""

    def __init__(self, encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")

    def __call__(self, piece: bytes) -> bytes:
        return self._decoder.decode(piece).replace("\ufeff", "").encode()


class Recoded(ByOffset):
    """The UTF-8 of bytes that may still be growing."""

    def __init__(self, fetch: Fetch, encoding: str) -> None:
        self._fetch, self._encoding = fetch, encoding
        self._rewind()

    def _rewind(self) -> None:
        self._recode, self._start, self._window = Recoder(self._encoding), 0, bytearray()
        self._offset, self._seal = 0, b""

    def _next_piece(self) -> bytes:
        while len(data := self._fetch(self._offset - len(self._seal), STEP)) > len(self._seal):
            if not data.startswith(self._seal):
                raise Diverged
            new, self._seal = data[len(self._seal) :], data[-SEAL_BYTES:]
            self._offset += len(new)
            if piece := self._recode(new):
                return piece
        return b""
