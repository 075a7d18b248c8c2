"""Files whose rows are not their own bytes: zip archives, and text in UTF-16 or UTF-32."""

import codecs
import errno
import io
import re
from typing import IO, cast

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.compression import DAMAGE, STEP, ByOffset, Fetch, content_of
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


class Unzipped:
    """The one file in an archive. Its index is at its end, so it cannot be read while it is written."""

    def __init__(self, fetch: Fetch, size: int) -> None:
        self.damaged = False
        try:
            self._content = content_of(cast(IO[bytes], _Seekable(fetch, size)), "it")
        except DAMAGE:
            raise OSError(errno.EINVAL, "it is not a whole zip archive") from None
        except UsageError as error:
            raise OSError(errno.EINVAL, str(error).partition(".")[0]) from None

    @property
    def complete(self) -> bool:
        return not self.damaged

    def read(self, offset: int, size: int) -> bytes:
        try:
            return b"" if self.damaged else self._content(offset, size)
        except DAMAGE:
            self.damaged = True
            return b""


class _Seekable(io.RawIOBase):
    """A file that holds no handle of its own."""

    def __init__(self, fetch: Fetch, size: int) -> None:
        self._fetch, self._size, self._offset = fetch, size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset + (0, self._offset, self._size)[whence]
        return self._offset

    def read(self, size: int = -1) -> bytes:
        data = self._fetch(self._offset, self._size if size < 0 else size)
        self._offset += len(data)
        return data
