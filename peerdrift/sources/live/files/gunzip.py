"""A gzip file read by offset. Unlike `gzip.open`, it needs no open handle and can wait for the rest."""

import zlib

from peerdrift.sources.live.rows import Fetch

MAGIC = b"\x1f\x8b"
GZIP_FRAMING = 16 + zlib.MAX_WBITS
PACKED_STEP, PLAIN_STEP = 1 << 16, 1 << 20  # bytes in and out at a time, however well the file is packed


class Gunzip:
    """Reading on is cheap, and going back starts again from the top.

    >>> import gzip
    >>> packed = gzip.compress(b"one ") + gzip.compress(b"two")
    >>> Gunzip(lambda offset, size: packed[offset : offset + size]).read(2, 4)
    b'e tw'
    """

    def __init__(self, fetch: Fetch) -> None:
        self.damaged = False
        self._fetch = fetch
        self._rewind()

    @property
    def complete(self) -> bool:
        """Whether reading stopped at a proper end."""
        return self._inflater.eof

    def read(self, offset: int, size: int) -> bytes:
        if offset < self._start:
            self._rewind()
        while True:
            passed = min(offset - self._start, len(self._window))
            del self._window[:passed]
            self._start += passed
            missing = offset + size - self._start - len(self._window)
            if missing <= 0 or not self._inflate(min(missing, PLAIN_STEP)):
                return bytes(self._window[:size])

    def _rewind(self) -> None:
        self._inflater = zlib.decompressobj(GZIP_FRAMING)
        self._packed_offset = self._start = 0
        self._window = bytearray()  # the plain bytes from `_start` on

    def _inflate(self, most: int) -> bool:
        packed = self._fetch(self._packed_offset, PACKED_STEP)
        if self._inflater.eof:
            if not packed.strip(b"\0"):
                return False
            self._inflater = zlib.decompressobj(GZIP_FRAMING)
        try:
            plain = self._inflater.decompress(packed, most)
        except zlib.error:
            self.damaged = True
            return False
        unused = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
        self._packed_offset += len(packed) - len(unused)
        self._window += plain
        return bool(plain) or len(unused) < len(packed)
