"""One partition of the source, as the sequencer knows it: its watermark, its rows and its losses."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Bools, State
from peerdrift.core.rejects import Reject
from peerdrift.core.windows import EARLIEST, Windows, to_iso
from peerdrift.ordering.health import LossMonitor, rejects_alert
from peerdrift.ordering.reorder_buffer import Scheduled
from peerdrift.ordering.watermark import PartitionWatermark, Tolerances
from peerdrift.sources.source import Chunk


class Arrival(NamedTuple):
    rows: Scheduled
    is_future: Bools  # too far ahead to be used
    notices: list[tuple[int, bytes]]  # alerts about lost rows, each with its time in the stream


class Partition:
    def __init__(self, windows: Windows, tolerances: Tolerances, *, watch: bool) -> None:
        self._windows, self._watch = windows, watch
        self.watermark = PartitionWatermark(windows, tolerances)
        self.rows = 0  # read so far
        self._losses = LossMonitor()

    def take(self, name: str, chunk: Chunk, floor: int, present: int) -> Arrival:
        """Give each row its time in the stream."""
        watermarks, is_future = self.watermark.advance(chunk.events.time, floor, present)
        lost, notices = chunk.rejected, []
        lost[chunk.usable] = is_future & ~chunk.skipped[chunk.usable]
        for loss in self._losses.watch(self.rows, lost) if self._watch else ():
            later = watermarks[np.count_nonzero(chunk.usable[: loss.row + 1 - self.rows]) :]
            stamp = int(later[0])
            alert = rejects_alert(name, loss, stamp if stamp >= EARLIEST else present, self._windows)
            # The watermark moves on a microsecond, which sets the alert before all later rows.
            notices.append((stamp + 1, alert.to_json()))
            np.maximum(later, stamp + 1, out=later)
            self.watermark.value = int(later[-1])
        self.rows += len(chunk)
        rows = Scheduled(chunk.events, np.maximum(chunk.events.time, watermarks[:-1]))
        return Arrival(rows, is_future, notices)

    def state(self) -> State:
        return {"rows": self.rows, "watermark": self.watermark.state(), "losses": asdict(self._losses)}

    def restore(self, state: State) -> None:
        self.rows, self._losses = state["rows"], LossMonitor(**state["losses"])
        self.watermark.restore(state["watermark"])


def reject(chunk: Chunk, rows: Scheduled, index: int) -> Reject:
    (position, raw), time, at = chunk.origin(index), rows.events.time[index], rows.at[index]
    if time < at:
        return Reject(position, f"late: its time is {to_iso(time)}, and the stream was at {to_iso(at)}", raw)
    return Reject(position, f"time in the future: {to_iso(time)}", raw)
