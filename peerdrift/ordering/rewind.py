"""When the watermark must go back, because it has run ahead on stamps that turn out to be wrong."""

from collections import Counter, deque
from collections.abc import Iterator

import numpy as np

from peerdrift.core.arrays import Bools, Ints
from peerdrift.core.windows import wall_clock
from peerdrift.ordering.idleness import FEW
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.sources.source import Chunk, Source
from peerdrift.state.journal import Decision

WELL_FILLED = 1000  # an open window with this many rows is no mistake


class RewindPolicy:
    """It goes back for a run of rows that are far behind it, in two cases.

    Either it is ahead of the wall clock and they are not. Or it skipped their windows because of fewer rows.
    Any other run is a backlog, and it never goes back behind a verdict of the past.
    """

    def __init__(self, source: Source, sequencer: Sequencer) -> None:
        self._source, self._sequencer = source, sequencer
        self._runs: Counter[str] = Counter()  # the rows of each partition's run that were pushed already

    def review(self, partition: str, chunk: Chunk) -> Iterator[tuple[Decision | None, Chunk]]:
        """The rows in pieces, each with the decision that must precede it. Push each before taking the next.

        A run is judged at its first row, and read ahead if need be, so the size of the reads changes nothing.
        """
        pieces = deque(self._split(chunk))
        while pieces:
            run, needed = self._run_ahead(partition, pieces), self._needed() - self._runs[partition]
            piece, decision = pieces.popleft(), None
            if len(run) >= max(needed, 1):
                first, now = np.sort(run[:FEW]), wall_clock()
                start = self._sequencer.windows.around(int(first[len(first) // 2])).start
                decision = Decision(
                    rewind=max(start, self._sequencer.assigner.judged_until(now)), present=now
                )
                self._runs.clear()
            elif len(run) >= len(piece.events):
                self._runs[partition] += len(piece.events)
            else:
                del self._runs[partition]
            yield decision, piece

    def _run_ahead(self, partition: str, pieces: deque[Chunk]) -> Ints:
        """The stamps of the run with which the pieces begin. If it may go on, more pieces are added."""
        times = pieces[0].events.time[:1]
        while self._is_behind(times).any():
            times = np.concatenate([piece.events.time for piece in pieces])
            run = times[np.logical_and.accumulate(self._is_behind(times))]
            is_decided = len(run) < len(times) or sum(map(len, pieces)) >= self._needed()
            if is_decided or not (more := self._source.read(partition, self._needed())):
                return run
            pieces += self._split(more)
        return times[:0]

    def _is_behind(self, times: Ints) -> Bools:
        sequencer, jump = self._sequencer, self._sequencer.tolerances.jump
        if sequencer.clock is None:
            return np.zeros(len(times), bool)
        if self._is_ahead():
            return times < min(sequencer.clock - jump, wall_clock() + jump)
        skipped_until = min(sequencer.clock - jump, sequencer.windows.around(sequencer.clock).start)
        is_skipped = (sequencer.assigner.closed_until <= times) & (times < skipped_until)
        return is_skipped & (sequencer.assigner.open_rows < WELL_FILLED)

    def _is_ahead(self) -> bool:
        return self._sequencer.watermark > wall_clock() + self._sequencer.tolerances.jump

    def _needed(self) -> int:
        return FEW if self._is_ahead() else max(FEW, self._sequencer.assigner.open_rows + 1)

    def _split(self, chunk: Chunk) -> list[Chunk]:
        """Cut it wherever the stamps jump back and stay there, since a run may begin at that row."""
        times, jump = chunk.events.time, self._sequencer.tolerances.jump
        drops = 1 + np.flatnonzero(times[1:] < times[:-1] - jump)
        following = times.take(drops[:, None] + np.arange(FEW), mode="clip")
        return chunk.split(drops[following.max(axis=1) < times[drops - 1] - jump].tolist())
