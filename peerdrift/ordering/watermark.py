"""One partition's watermark: the event time before which it expects no more rows.

It follows the least of the last three stamps, less the lateness. A stamp that jumps ahead moves it only once
most of the recent rows have made the same jump, so a few wrong stamps move nothing. Until then that stamp
is *doubted*, and afterwards it is *believed*.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.core.windows import DAY, EARLIEST, SECOND, Windows, span_length

NEVER = -(2**62)  # before every stamp, with room to subtract from
RECENT = 128  # rows that vote on a jump, so it takes 64 wrong stamps among them to move the watermark
JUMP = 600 * SECOND  # past the lateness: less than any time zone is off, and more than most clocks are
MOST_PATIENCE = 900 * SECOND  # past the lateness: the longest that a window's end waits for stragglers
LEAST_MEMORY = 3600 * SECOND  # for how long, at least, a straggler is taken as a sign of more

# The places in the kernel's memory. The frontier is the greatest stamp that is believed, and the clock is the
# greatest that three believed rows in a row have reached.
CLOCK, FRONTIER, FIRST_BELIEVED, LAST, BEFORE_LAST, PERIOD, LAG, EARLIER_LAG = range(8)


class Tolerances(NamedTuple):
    lateness: int
    jump: int  # a longer step ahead is doubted
    far: int  # a stamp this far ahead of both the stream and the wall clock is unusable
    patience: int  # the greatest lag that a window's end waits for
    memory: int  # lags are remembered for one or two periods of this length

    @classmethod
    def of(cls, windows: Windows, lateness: int) -> "Tolerances":
        size = span_length(windows.size)
        patience = lateness + min(size, MOST_PATIENCE)
        return cls(lateness, lateness + JUMP, lateness + max(size, DAY), patience, max(size, LEAST_MEMORY))


class PartitionWatermark:
    def __init__(self, windows: Windows, tolerances: Tolerances) -> None:
        self._windows, self._tolerances = windows, tolerances
        self.reset()

    def reset(self) -> None:
        self.value = NEVER
        self._memory = np.array([NEVER] * 6 + [0, 0])
        self._recent: Ints = np.empty(0, np.int64)  # from the first stamp that is not yet believed

    @property
    def clock(self) -> int:
        return int(self._memory[CLOCK])

    @property
    def frontier(self) -> int:
        return int(self._memory[FRONTIER])

    @property
    def first_believed(self) -> int:
        return int(self._memory[FIRST_BELIEVED])

    def doubted(self) -> Ints:
        """The stamps past the frontier that no later row has gone back on."""
        stamps = self._recent[self._recent > self.frontier - self._tolerances.jump]
        least_after = np.minimum.accumulate(stamps[::-1])[::-1]
        return stamps[(stamps > self.frontier) & (stamps <= least_after + self._tolerances.jump)]

    def advance(self, times: Ints, floor: int, present: int) -> tuple[Ints, Bools]:
        """The watermark before each row and after the last, and which rows are from the far future.

        The stream has already moved on to `floor`, and `present` is the journalled wall clock.
        """
        stamps = np.concatenate([np.full(RECENT - len(self._recent), NEVER), self._recent, times])
        clocks, lags, is_future = _follow(stamps, self._memory, floor, present, *self._tolerances)
        recent = stamps[-RECENT:]
        self._recent = recent[np.logical_or.accumulate(recent > self.frontier)]

        values = clocks - self._tolerances.lateness
        if (rows := np.flatnonzero(lags)).size:  # stay inside the window that the stragglers still write to
            ends = window_edges(self._windows, values[rows] - lags[rows])[:, 1]
            values[rows] = np.minimum(values[rows], ends - SECOND)
        values = np.maximum(np.maximum.accumulate(values), max(self.value, floor))
        self.value = int(values[-1])
        return values, is_future

    def state(self) -> State:
        return {"value": self.value, "memory": self._memory.tolist(), "recent": self._recent.tolist()}

    def restore(self, state: State) -> None:
        self.value, self._memory = state["value"], np.array(state["memory"])
        self._recent = np.array(state["recent"], np.int64)


def window_edges(windows: Windows, stamps: Ints) -> Ints:
    """The start and the end of each stamp's window.

    >>> (window_edges(Windows("1m"), np.array([70, 5]) * SECOND) // SECOND).tolist()
    [[60, 120], [0, 60]]
    """
    rest, found = np.sort(stamps), []
    while len(rest):
        found.append(windows.around(int(rest[0])))
        rest = rest[rest.searchsorted(found[-1].end) :]
    edges = np.array(found, np.int64).reshape(-1, 2)
    return edges[edges[:, 1].searchsorted(stamps, "right")]


@njit(cache=True)
def _follow(
    stamps: Ints,
    memory: Ints,
    floor: int,
    present: int,
    lateness: int,
    jump: int,
    far: int,
    patience: int,
    period: int,
) -> tuple[Ints, Ints, Bools]:
    """Take the rows of `stamps` that follow the recent ones, and give the clock and the lag before each."""
    count = len(stamps) - RECENT
    clocks, lags = np.empty(count + 1, np.int64), np.empty(count + 1, np.int64)
    is_future = np.zeros(count, np.bool_)
    for row in range(count + 1):
        clock = memory[CLOCK]
        if clock >= memory[PERIOD] + period:
            memory[PERIOD], memory[EARLIER_LAG], memory[LAG] = clock, memory[LAG], 0
        clocks[row], lags[row] = clock, max(memory[LAG], memory[EARLIER_LAG])
        if row == count:
            break
        time, known = stamps[RECENT + row], max(memory[FRONTIER], floor)
        previous = min(memory[LAST], memory[BEFORE_LAST])
        if EARLIEST <= max(known, previous) <= present + far and time > max(known, previous, present) + far:
            is_future[row], stamps[RECENT + row] = True, NEVER
        elif time < clock - lateness:
            if clock - time <= patience:
                memory[LAG] = max(memory[LAG], clock - time)
        else:
            believed = time
            is_current = abs(time - present) <= jump and (known < EARLIEST or time <= known + far)
            if time > known + jump and not is_current:
                believed = _vote(stamps[row + 1 : row + 1 + RECENT], known, jump)
                if EARLIEST <= known <= present + jump < believed <= present + far:
                    believed = (
                        present  # a clock that is hours fast is waited for, however many rows it stamps
                    )
            if memory[FRONTIER] == NEVER:
                memory[FIRST_BELIEVED] = believed
            memory[FRONTIER] = max(memory[FRONTIER], believed)
            memory[CLOCK] = max(clock, min(time, previous, memory[FRONTIER]))
            memory[BEFORE_LAST], memory[LAST] = memory[LAST], time
    return clocks, lags, is_future


@njit(cache=True)
def _vote(recent: Ints, known: int, jump: int) -> int:
    """The median stamp, or a later one that is reached from it or from `known` without a jump."""
    upper = np.sort(recent)[RECENT // 2 :]
    believed = int(upper[0])
    for stamp in upper:
        if stamp <= max(believed, known) + jump:
            believed = stamp
    return believed
