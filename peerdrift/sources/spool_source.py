"""A spool's chunks as a source, which hands them out in pieces of any size."""

from collections.abc import Iterator, Sequence

import numpy as np

from peerdrift.core.arrays import State
from peerdrift.core.rejects import BadCell
from peerdrift.sources.source import Chunk, Source

PARTITION = "input"


class SpoolSource(Source):
    """One partition. It is never resumed: a scan or a warm-up that was cut off starts again."""

    def __init__(self, chunks: Iterator[Chunk], rows: int) -> None:
        self._chunks, self._rows, self._done = chunks, rows, 0
        self._chunk: Chunk | None = None
        self._rows_taken = self._events_taken = self._rejects_taken = 0  # of that chunk

    def partitions(self) -> Sequence[str]:
        return [PARTITION]

    def read(self, partition: str, limit: int, ahead: int = 0) -> Chunk | None:
        bad_cells: list[BadCell] = []
        while self._chunk is None or self._rows_taken == len(self._chunk):
            self._chunk = next(self._chunks, None)
            self._rows_taken = self._events_taken = self._rejects_taken = 0
            if self._chunk is None:
                return None
            bad_cells += self._chunk.bad_cells
        chunk, first_event, first_reject = self._chunk, self._events_taken, self._rejects_taken
        rows = slice(self._rows_taken, self._rows_taken + min(limit, ahead or limit))
        usable, skipped = chunk.usable[rows], chunk.skipped[rows]
        self._done += len(usable)
        self._rows_taken += len(usable)
        self._events_taken += int(np.count_nonzero(usable))
        self._rejects_taken += int(np.count_nonzero(~(usable | skipped)))
        events = chunk.events[first_event : self._events_taken]
        rejects = chunk.rejects[first_reject : self._rejects_taken]
        return Chunk(events, rejects, usable, skipped, lambda i: chunk.origin(first_event + i), bad_cells)

    def caught_up(self, partition: str) -> bool:
        return self.ended(partition)

    def ended(self, partition: str) -> bool:
        return self._done == self._rows

    def positions(self) -> State:
        return {PARTITION: self._done}

    def lag(self) -> int:
        return self._rows - self._done
