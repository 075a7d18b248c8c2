"""The reorder buffer: the rows that wait for the watermark, and the order in which they leave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.core.events import Events
from peerdrift.state.codec import decode, encode

LONG_RUN = 8192  # runs stop merging here, so that a snapshot encodes few rows anew


@dataclass(frozen=True, slots=True)
class Scheduled:
    """Events, each with its time in the stream. That is its stamp, or the watermark that it came behind."""

    events: Events
    at: Ints

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """By their time in the stream, and otherwise as they are given."""
        whole = cls(Events.concat([part.events for part in parts]), np.concatenate([p.at for p in parts]))
        return whole if (whole.at[1:] >= whole.at[:-1]).all() else whole[np.argsort(whole.at, kind="stable")]

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        if isinstance(rows, slice) and len(self.at[rows]) == len(self):
            return self
        return type(self)(self.events[rows], self.at[rows])


class SortedRun:
    """Sorted rows of one partition. They leave from the front."""

    def __init__(self, rows: Scheduled, start: int = 0, stored: bytes | None = None) -> None:
        self._rows, self._start, self._stored = rows, start, stored
        self.oldest = int(rows.at[start])

    def __len__(self) -> int:
        return len(self._rows) - self._start

    def take(self, before: int | None = None) -> Scheduled:
        times = self._rows.at
        start, self._start = self._start, len(times) if before is None else int(times.searchsorted(before))
        self.oldest = int(times[min(self._start, len(times) - 1)])
        return self._rows[start : self._start]

    def newest_until(self, stamp: int) -> int:
        return int(self._rows.at[self._rows.at.searchsorted(stamp, "right") - 1])

    def state(self) -> State:
        self._stored = self._stored or encode(self._rows.events.state() | {"at": self._rows.at})
        return {"events": self._stored, "start": self._start}

    @classmethod
    def from_state(cls, state: State) -> Self:
        stored = decode(state["events"])
        # In format 2 every row left at its own time.
        rows = Scheduled(Events.from_state(stored), stored["at" if "at" in stored else "time"])
        return cls(rows, state["start"], state["events"])


class ReorderBuffer:
    """Rows leave by their time in the stream, then by partition, then as they came."""

    def __init__(self) -> None:
        self._runs: dict[str, list[SortedRun]] = {}

    def __len__(self) -> int:
        return sum(len(run) for runs in self._runs.values() for run in runs)

    @property
    def partitions(self) -> set[str]:
        """Those that have rows here."""
        return set(self._runs)

    def add(self, partition: str, rows: Scheduled) -> None:
        if not len(rows):
            return
        runs, parts, count = self._runs.setdefault(partition, []), [rows], len(rows)
        while runs and len(runs[-1]) <= count < LONG_RUN:
            count += len(runs[-1])
            parts.insert(0, runs.pop().take())
        runs.append(SortedRun(Scheduled.merge(parts)))

    def release(self, before: int, through: str | None = None) -> Scheduled | None:
        """With `through`, the rows at that very time leave too, up to those of that partition."""
        parts = []
        for partition, runs in sorted(self._runs.items()):
            edge = before + (through is not None and partition <= through)
            parts += [run.take(edge) for run in runs if run.oldest < edge]
            runs[:] = filter(len, runs)
            if not runs:
                del self._runs[partition]
        return Scheduled.merge(parts) if parts else None

    def reschedule(self, partition: str, floor: int) -> None:
        """The partition's watermark was wrong, and has gone back to `floor`."""
        if runs := self._runs.pop(partition, None):
            events = Scheduled.merge([run.take() for run in runs]).events
            self.add(partition, Scheduled(events, np.maximum(events.time, floor)))

    def newest_until(self, stamp: int) -> int | None:
        runs = (run for runs in self._runs.values() for run in runs if run.oldest <= stamp)
        return max((run.newest_until(stamp) for run in runs), default=None)

    def state(self) -> State:
        return {partition: [run.state() for run in runs] for partition, runs in self._runs.items()}

    def restore(self, state: State) -> None:
        self._runs = {partition: list(map(SortedRun.from_state, runs)) for partition, runs in state.items()}
