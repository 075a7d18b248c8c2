"""Bytes kept on disk until they are acknowledged, in segments that are named by their offset."""

import os
from bisect import bisect_right
from pathlib import Path

SEGMENT_BYTES = 4 << 20  # so much may stay on disk after it was acknowledged


class StdinSpool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._starts = sorted(int(path.name) for path in folder.glob("[0-9]*")) or [0]
        last = self._path(self._starts[-1])
        self.length = self._starts[-1] + (last.stat().st_size if last.exists() else 0)
        self._unsynced: set[int] = set()

    @property
    def first_kept(self) -> int:
        return self._starts[0]

    def append(self, data: bytes) -> None:
        if self.length - self._starts[-1] >= SEGMENT_BYTES:
            self._starts.append(self.length)
        if self.length == 0:
            self._folder.mkdir(parents=True, exist_ok=True)
        with self._path(self._starts[-1]).open("ab") as segment:
            segment.write(data)
        self.length += len(data)
        self._unsynced.add(self._starts[-1])

    def sync(self) -> None:
        while self._unsynced:
            with self._path(self._unsynced.pop()).open("ab") as segment:
                os.fsync(segment.fileno())

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.length)
        data = b""
        for start in self._starts[bisect_right(self._starts, offset) - 1 :]:
            if offset + len(data) >= end:
                break
            with self._path(start).open("rb") as segment:
                segment.seek(max(0, offset - start))
                data += segment.read(end - offset - len(data))
        return data

    def trim(self, offset: int) -> None:
        """Delete the segments that end by `offset`. An empty one stays, to tell how long the spool was."""
        if offset >= self.length > self._starts[-1]:
            self._starts.append(self.length)
            self._path(self.length).touch()
        while len(self._starts) > 1 and self._starts[1] <= offset:
            self._unsynced.discard(self._starts[0])
            self._path(self._starts.pop(0)).unlink()

    def _path(self, start: int) -> Path:
        return self._folder / f"{start:016}"
