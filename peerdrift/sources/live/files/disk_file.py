"""One file on disk, under whatever name it has now."""

import errno
import os
import time
from collections import OrderedDict
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

from peerdrift.sources.compression import MAGIC, ZIP, Compressed, Fetch
from peerdrift.sources.live.files.zip_archive import Unzipped
from peerdrift.sources.live.recoding import Recoded, Recoder, wide_encoding

MOST_HANDLES = 64  # a quarter of the lowest common limit, macOS's 256
PAUSE_SECONDS = 1.0  # no single write takes this long
SETTLE_SECONDS = 60.0  # by now the writer of a rotated file has flushed it and opened the new one
PARQUET = b"PAR1\x15"

Inode = tuple[int, int]


class Quiet(IntEnum):
    """How long a file has been left alone."""

    BUSY = 0
    PAUSED = 1
    SETTLED = 2


class FileStatus(NamedTuple):
    """While this stays the same, there is nothing new to learn from a file."""

    size: int
    changed: int  # the inode's change time, which a rename moves too
    quiet: Quiet


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


class Handles:
    """The files read last stay open, so that they can be finished even if they are deleted."""

    def __init__(self) -> None:
        self.open: OrderedDict[Inode, int] = OrderedDict()

    def get(self, inode: Inode, path: str) -> int:
        if inode not in self.open:
            handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            if inode_of(os.fstat(handle)) != inode:
                os.close(handle)
                raise FileNotFoundError(path)
            self.open[inode] = handle
            if len(self.open) > MOST_HANDLES:
                self.close(next(iter(self.open)))
        self.open.move_to_end(inode)
        return self.open[inode]

    def close(self, inode: Inode) -> None:
        if inode in self.open:
            os.close(self.open.pop(inode))


class DiskFile:
    def __init__(self, path: str, status: os.stat_result, handles: Handles) -> None:
        self.inode = inode_of(status)
        self.path = path
        self.named = True  # whether `path` still leads to it
        self.matched = False  # whether the glob matches `path`
        self.wanted = False  # whether it ever was a match, or named like the rotation of one
        self.growing = False  # then each read looks at it, and does not wait for the next listing
        self.compressed = b""  # the bytes that name its codec, if it has one
        self._encoding = ""  # if it is a wide one
        self.look = FileStatus(status.st_size, 0, Quiet.BUSY)
        self.examined: FileStatus | None = None  # how it looked when it was last identified
        self.exhausted: FileStatus | None = None  # and when it last had no further row
        self._handles = handles
        self._hole = 0
        self._unpacked: Compressed | Unzipped | None = None
        self._content: Fetch | None = None
        self.see(status)

    def see(self, status: os.stat_result) -> None:
        self.written = int(status.st_mtime)
        age = time.time() - status.st_ctime
        quiet = Quiet.SETTLED if age >= SETTLE_SECONDS else Quiet(age >= PAUSE_SECONDS)
        self.growing = quiet < Quiet.SETTLED and (self.growing or status.st_size != self.look.size)
        self.look = FileStatus(status.st_size, status.st_ctime_ns, quiet)

    def look_through_handle(self) -> bool:
        handle = self._handles.open.get(self.inode)
        if handle is None:
            self.growing = False
        else:
            self.see(os.fstat(handle))
        return handle is not None

    def look_by_path(self) -> bool:
        with suppress(OSError):
            if inode_of(status := os.stat(self.path)) == self.inode:  # noqa: PTH116
                self.see(status)
                return True
        return False

    @property
    def is_plain(self) -> bool:
        """Whether its content is its own bytes."""
        return not (self.compressed or self._encoding)

    @property
    def length(self) -> int:
        """Of the content, if it is plain."""
        return self.look.size - self._hole

    def surviving_length(self) -> int:
        """`length`, or less if the file has been truncated since the last look."""
        return min(self.look.size, os.fstat(self._handles.get(self.inode, self.path)).st_size) - self._hole

    @property
    def damaged(self) -> bool:
        return self._unpacked is not None and self._unpacked.damaged

    @property
    def complete(self) -> bool:
        return self._unpacked is None or self._unpacked.complete

    def top(self, size: int) -> bytes:
        """The content's first bytes, read afresh: the file may have been rewritten."""
        if self._hole and self._raw(self._hole - 1, 1) != b"\0":
            self._hole = 0
        # A writer that does not append goes on at its old offset after a truncation, behind a run of zeros.
        while (data := self._raw(self._hole, size)).startswith(b"\0"):
            self._hole += len(data) - len(data.lstrip(b"\0"))
        if self._hole % 2 and wide_encoding(data) == "utf-16-le":  # that zero began a big-endian character
            self._hole, data = self._hole - 1, b"\0" + data
        if data.startswith(PARQUET):
            raise OSError(errno.EINVAL, "it is Parquet, which only `peerdrift scan` reads")
        self.compressed = next((magic for magic in (*MAGIC, ZIP) if data.startswith(magic)), b"")
        fetch = self._past_hole
        if self.compressed:  # otherwise it is not read again: a file that was empty may by now be compressed
            unpacked, packed = self._unpacker(), data
            fetch, data = unpacked.read, unpacked.read(0, size)
            if unpacked.damaged:  # it needs an identity too, or nobody would be told of it
                return packed.hex("\n", -8).encode()[:size]
        self._encoding = wide_encoding(data)
        return Recoder(self._encoding)(fetch(0, 4 * size))[:size] if self._encoding else data

    def read(self, offset: int, size: int) -> bytes:
        if self.is_plain:
            return self._past_hole(offset, size)
        if self._content is None:
            self._unpacked = self._unpacker() if self.compressed else None
            fetch = self._unpacked.read if self._unpacked else self._past_hole
            self._content = Recoded(fetch, self._encoding).read if self._encoding else fetch
        return self._content(offset, size)

    def rest(self) -> None:
        """Give back the memory that unpacking takes."""
        self._unpacked = self._content = None

    def close(self) -> None:
        self._handles.close(self.inode)

    def _past_hole(self, offset: int, size: int) -> bytes:
        return self._raw(self._hole + offset, size)

    def _unpacker(self) -> Compressed | Unzipped:
        return (
            Unzipped(self._raw, self.look.size)
            if self.compressed == ZIP
            else Compressed(self._raw, self.compressed)
        )

    def _raw(self, offset: int, size: int) -> bytes:
        return os.pread(self._handles.get(self.inode, self.path), size, offset)
