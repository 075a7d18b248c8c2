"""The window assigner, which cuts ordered events into windows and marks when to judge them."""

from collections.abc import Iterator

import numpy as np

from peerdrift.core.arrays import Bools, State
from peerdrift.core.events import Events
from peerdrift.core.windows import LATEST, SECOND, Window, Windows
from peerdrift.ordering.marks import Block, Close, Due, Look, Mark, Pause, Withdraw
from peerdrift.ordering.reorder_buffer import Scheduled
from peerdrift.ordering.watermark import NEVER, window_edges

# A verdict is due this long after its window's end. Record alerts flow on while the window is judged,
# and the order of all alerts still follows from the events alone.
GRACE = 5 * SECOND
# Rows that missed their window are gathered, since a block for each would slow the stream down.
MOST_GATHERED, LONGEST_GATHERING = 512, 60 * SECOND


class WindowAssigner:
    def __init__(self, windows: Windows, batch_size: int) -> None:
        self._windows, self._batch_size = windows, batch_size
        self._ordinal = 0
        self._open: Window | None = None
        self._closing: Window | None = None  # closed, and not yet due
        self.look_at: int | None = None  # set while the open window has events that no look has covered
        self._missed: list[Events] = []
        self._missed_at = NEVER  # where the stream stood at the first of them
        self.open_rows = 0
        self.closed_until = NEVER
        self.learned_until = NEVER  # a warm-up had the events before this, so they must not count twice
        self.is_paused = True
        self.present = 0  # the wall clock, as the journal last noted it
        self._judged_since = LATEST  # the start of the first window that has a verdict

    def misses(self, rows: Scheduled) -> Bools:
        """Which rows cannot count in the window where the stream stands when they leave."""
        times = rows.events.time
        missed: Bools = times != rows.at
        if missed.any():
            times, (starts, ends) = times[missed], window_edges(self._windows, rows.at[missed]).T
            missed[missed] = (times < np.maximum(starts, self.learned_until)) | (times >= ends)
        return missed

    def cut(self, rows: Scheduled) -> Iterator[Mark]:
        start, misses = 0, self.misses(rows)
        while start < len(rows):
            stamp = int(rows.at[start])
            yield from self.advance(stamp)
            window = self._open or self._windows.around(stamp)
            end = min(int(rows.at.searchsorted(self._next_edge(window, stamp))), start + self._batch_size)
            missed = start + np.flatnonzero(misses[start:end])
            if len(missed) and not self._missed:
                self._missed_at = int(rows.at[missed[0]])
            room = MOST_GATHERED - sum(map(len, self._missed))
            if len(missed) >= room:
                end = min(end, int(missed[room - 1]) + 1)
            if len(missed):
                end = min(end, int(rows.at.searchsorted(self._missed_at + LONGEST_GATHERING)))
                missed = missed[missed < end]
                self._missed.append(rows.events[missed])
            self.is_paused = False
            if len(missed) < end - start:
                counted = start + np.flatnonzero(~misses[start:end]) if len(missed) else slice(start, end)
                self._open, self.look_at = window, _next_look(window, stamp)
                self.open_rows += end - start - len(missed)
                yield self._block(window, rows[counted].events, is_missed=False)
            if len(missed) == room:
                yield from self._send_missed()
            start = end

    def advance(self, stamp: int) -> Iterator[Mark]:
        """No event before `stamp` is still to come."""
        if self._missed:
            window = self._windows.around(self._missed_at)
            if stamp >= self._next_edge(window, self._missed_at):
                yield from self._send_missed()
        if self._open and self.look_at is not None and stamp >= self.look_at < self._open.end:
            yield from self.look()
        if self._open and stamp >= self._open.end:
            yield from self._close()
        if self._closing and stamp >= _due_at(self._closing):
            yield from self.settle()

    def look(self) -> Iterator[Mark]:
        """In a silence no window closes, so a look just before its end stands in for the verdict."""
        if self._open and self.look_at is not None:
            yield from self.settle()
            yield Look(self._open, min(self.look_at, self._open.end - 1))
            self.look_at = None

    def end(self, *, for_good: bool) -> Iterator[Mark]:
        """The input has ended. Unless that is for good, its last window stays open."""
        if for_good:
            yield from self._close()
        yield from self.pause()

    def judged_until(self, now: int) -> int:
        """No window from here on both has a verdict and lies in the past."""
        until = min(self.closed_until, self._windows.around(now).start)
        return until if self._judged_since < until else NEVER

    def rewind(self, stamp: int) -> Iterator[Mark]:
        yield from self.pause()
        starts = [window.start for window in (self._open, self._windows.around(self.present)) if window]
        yield Withdraw(max(stamp, min(starts)))
        self._open, self.look_at, self.open_rows = None, None, 0
        self.closed_until, self.learned_until = stamp, min(self.learned_until, stamp)

    def pause(self) -> Iterator[Mark]:
        yield from self.settle()
        self.is_paused = True
        yield Pause()

    def settle(self) -> Iterator[Mark]:
        """Stop waiting for the verdict's moment, and for more rows that missed their window."""
        yield from self._send_missed()
        if self._closing:
            window, self._closing = self._closing, None
            yield Due(window)

    def state(self) -> State:
        return {
            "ordinal": self._ordinal,
            "windows": [self._open, self._closing],
            "look": self.look_at,
            "missed": [Events.concat(self._missed).state()] if self._missed else [],
            "stamps": [self._missed_at, self.closed_until, self.learned_until, self.present],
            "judged_since": self._judged_since,
            "open_rows": self.open_rows,
            "is_paused": self.is_paused,
        }

    def restore(self, state: State) -> None:
        self._ordinal, self.look_at = state["ordinal"], state["look"]
        self._open, self._closing = (edges and Window(*edges) for edges in state["windows"])
        self._missed = list(map(Events.from_state, state["missed"]))
        self._missed_at, self.closed_until, self.learned_until, self.present = state["stamps"]
        self._judged_since = state["judged_since"]
        self.open_rows, self.is_paused = state["open_rows"], state["is_paused"]

    def _next_edge(self, window: Window, stamp: int) -> int:
        """The first time after `stamp` at which something other than a block may be due."""
        edge = _due_at(self._closing) if self._closing else _next_look(window, stamp)
        return min(edge, self._missed_at + LONGEST_GATHERING) if self._missed else edge

    def _send_missed(self) -> Iterator[Mark]:
        if self._missed:
            events, self._missed = Events.concat(self._missed), []
            yield self._block(self._windows.around(self._missed_at), events, is_missed=True)

    def _block(self, window: Window, events: Events, *, is_missed: bool) -> Block:
        self._ordinal += len(events)
        return Block(window, self._ordinal - len(events), events, is_missed)

    def _close(self) -> Iterator[Mark]:
        yield from self.settle()
        if self._open:
            self._closing, self._open = self._open, None
            self._judged_since = min(self._judged_since, self._closing.start)
            self.closed_until, self.open_rows, self.is_paused = self._closing.end, 0, False
            yield Close(self._closing)


def _next_look(window: Window, stamp: int) -> int:
    """The first time after `stamp` for a look, or the window's end if there is none."""
    step = window.between_looks
    return min(window.end, stamp + step - (stamp - window.start) % step)


def _due_at(window: Window) -> int:
    return window.end + min(GRACE, window.end - window.start)
