"""The sequencer: rows of many partitions in, one order out, whichever partition is read when.

A row leaves when the watermark reaches its stamp. A straggler, which came behind its partition's watermark,
leaves when the stream reaches the place where that watermark stood.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import State
from peerdrift.core.rejects import Reject
from peerdrift.core.windows import EARLIEST, LATEST, SECOND, Windows, span_length
from peerdrift.ordering.dedup import Dedup
from peerdrift.ordering.marks import Mark
from peerdrift.ordering.partition import Partition, reject
from peerdrift.ordering.reorder_buffer import ReorderBuffer, Scheduled
from peerdrift.ordering.stream_monitor import StreamMonitor
from peerdrift.ordering.watermark import NEVER, Tolerances
from peerdrift.ordering.window_assigner import WindowAssigner
from peerdrift.sources.source import Chunk
from peerdrift.state.journal import Decision

CURRENT = 3600 * SECOND  # a stream that is no further than this behind the wall clock is taken to follow it


class Sequencer:
    """Its output depends on each partition's rows and on the decisions, and on nothing else."""

    def __init__(
        self,
        windows: Windows,
        lateness: str,
        batch_size: int,
        *,
        watch: bool = False,
        scores_records: bool = True,
    ) -> None:
        """With `watch`, lost rows and missing fields raise alerts.

        Without `scores_records`, no detector would see a row that has missed its window, so it is late.
        """
        self.windows, self._watch, self._scores_records = windows, watch, scores_records
        self.tolerances = Tolerances.of(windows, span_length(lateness))
        self.partitions = defaultdict[str, Partition](
            lambda: Partition(windows, self.tolerances, watch=watch)
        )
        self.awake: set[str] = set()  # the partitions that hold back the watermark
        self.pushes = 0
        self.watermark = NEVER  # the stream has moved on to here
        self._floor = NEVER  # the watermark at the last decision, which no order of reading can change
        self.outcomes: Counter[str] = Counter(used=0, late=0, rejected=0, duplicate=0, skipped=0)
        self.bad_cells: Counter[str] = Counter()  # by field
        self.buffer, self.assigner = ReorderBuffer(), WindowAssigner(windows, batch_size)
        self._dedup, self._monitor = Dedup(), StreamMonitor(windows)
        self._notices: list[tuple[int, bytes]] = []  # each waits for the watermark to reach its stamp

    @property
    def clock(self) -> int | None:
        """The watermark, once there is one."""
        return self.watermark if self.watermark >= EARLIEST else None

    @property
    def present(self) -> int:
        return self.assigner.present

    @property
    def waiting(self) -> int:
        """Rows that were read and have no outcome yet."""
        return len(self.buffer)

    @property
    def is_settled(self) -> bool:
        """Whether nothing has happened since the last pause, and no alert waits."""
        return self.assigner.is_paused and not self._notices

    def progress(self, name: str) -> tuple[int, str]:
        """Partitions take their turns in this order, and no row of this one can leave earlier."""
        return max(self.partitions[name].watermark.value, self._floor), name

    def push(self, name: str, chunk: Chunk) -> Iterator[Mark]:
        """The next rows of a partition that is awake."""
        rows, refused, notices = self.partitions[name].take(name, chunk, self._floor, self.present)
        self._notices = sorted(self._notices + notices)
        if not self._scores_records:
            refused |= self.assigner.misses(rows)
        self.pushes += 1
        skipped = chunk.skipped[chunk.usable]
        unused, refused = refused | skipped, refused & ~skipped
        self.buffer.add(name, rows[~unused] if unused.any() else rows)
        yield from self._count_faults(chunk, [reject(chunk, rows, int(i)) for i in np.flatnonzero(refused)])
        yield from self._release()

    def push_sorted(self, chunk: Chunk) -> Iterator[Mark]:
        """The next rows of an input that is already in order, so that none needs to wait."""
        yield from self._count_faults(chunk, [])
        if len(events := chunk.kept):
            self.watermark = self._floor = self.assigner.learned_until = int(events.time[-1])
            yield from self._emit(Scheduled(events, events.time))

    def apply(self, decision: Decision) -> Iterator[Mark]:
        self.assigner.present = decision.present or self.present
        for name in decision.forget:
            self.partitions.pop(name, None)
        self.awake = self.awake.union(decision.wake).difference(decision.rest)
        if decision.rewind is not None:
            yield from self._rewind(decision.rewind)
        self._floor, future = max(self._floor, self.watermark), self.present + self.tolerances.jump
        if self.present - CURRENT < self.watermark <= future:
            # These began in the future, when nothing yet spoke against their stamps.
            self._reset([n for n, p in self.partitions.items() if p.watermark.first_believed > future])
        yield from self._release()
        if decision.flush is not None:
            yield from self._flush(decision.flush)
            if decision.drain and (rows := self.buffer.release(LATEST + 1)):
                yield from self._emit(Scheduled(rows.events, np.full(len(rows), self.watermark)))
            yield from self.assigner.pause()
        if decision.look:
            yield from self.assigner.look()
        self._floor = max(self._floor, self.watermark)

    def finish(self) -> Iterator[Mark]:
        """The input has ended for good. Should more come after all, the judged windows take none of it."""
        newest = self.buffer.newest_until(LATEST)
        yield from self._flush(NEVER if newest is None else newest)
        yield from self.assigner.end(for_good=True)
        self._floor = max(self.watermark, self.assigner.closed_until)

    def state(self) -> State:
        return {
            "partitions": {name: partition.state() for name, partition in self.partitions.items()},
            "awake": sorted(self.awake),
            "stamps": [self.watermark, self._floor],
            "outcomes": dict(self.outcomes),
            "bad_cells": dict(self.bad_cells),
            "notices": self._notices,
            "buffer": self.buffer.state(),
            "assigner": self.assigner.state(),
            "dedup": self._dedup.state(),
            "monitor": self._monitor.state(),
        }

    def restore(self, state: State) -> None:
        for name, own in state["partitions"].items():
            self.partitions[name].restore(own)
        self.awake, self.outcomes = set(state["awake"]), Counter(state["outcomes"])
        self.bad_cells = Counter(state["bad_cells"])
        self.watermark, self._floor = state["stamps"]
        self._notices = [(stamp, alert) for stamp, alert in state["notices"]]
        self.buffer.restore(state["buffer"])
        self.assigner.restore(state["assigner"])
        self._dedup.restore(state["dedup"])
        self._monitor.restore(state["monitor"])

    def _count_faults(self, chunk: Chunk, refused: list[Reject]) -> list[Mark]:
        rejects = chunk.rejects + refused
        self.bad_cells.update(cell.field for cell in chunk.bad_cells)
        self.outcomes.update("late" if reject.cause == "late" else "rejected" for reject in rejects)
        self.outcomes.update(skipped=int(np.count_nonzero(chunk.skipped)))
        return [*rejects, *chunk.bad_cells]

    def _release(self) -> Iterator[Mark]:
        slowest, name = min(map(self.progress, self.awake), default=(NEVER, None))
        self.watermark = max(self.watermark, slowest)
        while self._notices and self._notices[0][0] <= self.watermark:
            stamp, alert = self._notices.pop(0)
            yield from self._emit(self.buffer.release(stamp))
            yield from self.assigner.advance(stamp)
            yield Alert.from_json(alert)
        yield from self._emit(self.buffer.release(self.watermark, name))
        yield from self.assigner.advance(self.watermark)

    def _flush(self, until: int) -> Iterator[Mark]:
        self.watermark = self._floor = max(self.watermark, until)
        yield from self._release()
        yield from self._emit(self.buffer.release(self.watermark + 1))
        notices, self._notices = self._notices, []
        yield from (Alert.from_json(alert) for _, alert in notices)

    def _rewind(self, stamp: int) -> Iterator[Mark]:
        yield from self.assigner.rewind(stamp)
        self.watermark = self._floor = stamp
        self._notices = [(stamp, alert) for _, alert in self._notices]
        self._reset(list(self.partitions))

    def _reset(self, names: list[str]) -> None:
        for name in names:
            self.partitions[name].watermark.reset()
            self.buffer.reschedule(name, self._floor)

    def _emit(self, rows: Scheduled | None) -> Iterator[Mark]:
        if not rows:
            return
        is_new = self._dedup.is_new(rows.events)
        rows = rows if is_new.all() else rows[is_new]
        self.outcomes.update(used=len(rows), duplicate=len(is_new) - len(rows))
        start = 0
        for end, alert in self._monitor.watch(rows, self.assigner.misses(rows)) if self._watch else ():
            yield from self.assigner.cut(rows[start:end])
            yield alert
            start = end
        yield from self.assigner.cut(rows[start:])
