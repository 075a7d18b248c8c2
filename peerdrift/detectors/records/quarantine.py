"""A flood of strange records is held out of the reference set, until it proves to be a burst or a change."""

import numpy as np

from peerdrift.core.arrays import Bools, State
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.sample import RecordSample

BLOCK = 64  # records that are judged together
CALM = 4 * BLOCK  # records without a flood end it
LONGEST = 32_768  # records, after which event time no longer matters, since the clock may be stuck


class Quarantine:
    def __init__(self, parameters: RecordParameters, state: State | None = None) -> None:
        self._parameters = parameters
        self._blocks = [RecordSample.from_state(block) for block in state["blocks"]] if state else []
        # The flood's first event time, its strange and its flagged records, and those since its last block.
        counts: list[int] = state["counts"] if state else [0, 0, 0, 0]
        self.since, self.records, self.flagged, self._calm = counts

    @property
    def held(self) -> RecordSample:
        """The latest records of the flood."""
        return RecordSample.concat(self._blocks)

    @property
    def is_noticed(self) -> bool:
        return self.flagged >= BLOCK

    @property
    def is_total(self) -> bool:
        """Whether the reference set has stopped describing the stream."""
        return 2 * self.flagged > self.records

    @property
    def needs_ranking(self) -> bool:
        return self.is_total and self.records >= self._parameters.ranked_flood

    def has_lasted(self, known: int) -> bool:
        """Where hardly anything is flagged, less is at stake, and half as many records are enough.

        So are as many as the `known` records, all that a young generation has seen, if many entities agree.
        """
        parameters = self._parameters
        is_long = self.records * (1 if self.is_noticed else 2) >= parameters.lasting_flood
        if not (is_long or (self.records >= known and len(np.unique(self.held.entities)) >= parameters.many)):
            return False
        time = self._blocks[-1].time[-1] - self.since
        return bool(abs(time) >= parameters.lasting_time or self.records >= LONGEST)

    def sift(self, sample: RecordSample, enough: int) -> RecordSample:
        """Hold the blocks in which half of the entities are strange, and return the ordinary others."""
        passed, is_strange = sample.sizes <= 1, sample.sizes > self._parameters.strange
        counts = np.add.reduceat(is_strange, starts := np.arange(0, len(sample), BLOCK), dtype=int)
        for start, strange in zip(starts.tolist(), counts.tolist(), strict=True):
            rows = slice(start, start + BLOCK)
            if 2 * strange >= BLOCK and _is_widespread(block := sample[rows], is_strange[rows], enough):
                self.since = self.since if self.records else int(block.time[0])
                self.records, self._calm, passed[rows] = self.records + strange, 0, False
                self.flagged += int(np.count_nonzero(block.sizes >= 1))
                self._blocks = [*self._blocks, block][-self._parameters.recent // BLOCK :]
            elif self.records:
                self._calm += len(passed[rows])
                if self._calm >= CALM:
                    self.end()
        return sample[passed]

    def end(self) -> None:
        self._blocks, self.since, self.records, self.flagged, self._calm = [], 0, 0, 0, 0

    def state(self) -> State:
        counts = [self.since, self.records, self.flagged, self._calm]
        return {"blocks": [block.state() for block in self._blocks], "counts": counts}


def _is_widespread(block: RecordSample, is_strange: Bools, enough: int) -> bool:
    owners = block.owners()
    return len(np.unique(owners[is_strange])) >= max(enough, len(np.unique(owners)) / 2)
