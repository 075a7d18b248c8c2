"""Spot checks, so that a steady stream costs the serial step almost nothing."""

from collections import deque
from typing import Self

import numpy as np

from peerdrift.detectors.records.sample import Sample
from peerdrift.detectors.records.screening import screened
from peerdrift.detectors.records.yardstick import Yardstick
from peerdrift.events import State

STRIDE = 256  # records between two looks
PROBES = 16  # of them are measured
ALLOWANCE = 0.5  # strange probes in a look, three times what a steady stream gives
ALARM = 3.0  # strange probes past the allowance; a flagged one counts twice
CHECK_UP = 16_384  # records, after which the latest are screened in any case


class Lookout:
    """Keeps the latest unscreened records, and a cumulative sum (CUSUM) of the strange ones among its probes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._waiting: deque[Sample] = deque(maxlen=capacity // STRIDE)
        self._unscreened, self._suspicion = 0, 0.0

    def watch(self, arrived: Sample, yardstick: Yardstick, *, closely: bool) -> Sample | None:
        """The waiting records, screened, if it is time to look at them all."""
        self._waiting.append(arrived)
        self._unscreened += len(arrived)
        if not closely:
            # The offset moves on, or a stream with a rhythm would always show the same kind of record.
            step = STRIDE // PROBES
            sizes = screened(arrived[self._unscreened // STRIDE % step :: step], yardstick).sizes
            strange = int(np.count_nonzero(sizes) + np.count_nonzero(sizes > 1))
            self._suspicion = max(0.0, self._suspicion + strange - ALLOWANCE)
            if self._suspicion < ALARM and self._unscreened < CHECK_UP:
                return None
        waiting = self._latest()
        self._waiting.clear()
        self._unscreened, self._suspicion = 0, 0.0
        return screened(waiting, yardstick)

    def state(self) -> State:
        waiting = [self._latest().state()] if self._waiting else []
        return {"waiting": waiting, "unscreened": self._unscreened, "suspicion": self._suspicion}

    @classmethod
    def from_state(cls, capacity: int, state: State) -> Self:
        lookout = cls(capacity)
        lookout._waiting.extend(map(Sample.from_state, state["waiting"]))
        lookout._unscreened, lookout._suspicion = state["unscreened"], state["suspicion"]
        return lookout

    def _latest(self) -> Sample:
        return Sample.concat(list(self._waiting))[-self._capacity :]
