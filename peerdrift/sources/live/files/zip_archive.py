"""A followed file that is a zip archive."""

import errno
import io
from typing import IO, cast

from peerdrift.errors import UsageError
from peerdrift.sources.compression import DAMAGE, Fetch, content_of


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
