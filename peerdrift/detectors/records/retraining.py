"""The retrain policy: which records join the reference set, and when a new generation is made from it."""

from dataclasses import replace
from typing import Self

import numpy as np

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import State
from peerdrift.core.events import Events
from peerdrift.core.windows import SECOND
from peerdrift.detectors.records.change import ChangeDetector
from peerdrift.detectors.records.generation import Generation
from peerdrift.detectors.records.notices import notice
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.quarantine import BLOCK, CALM, Quarantine
from peerdrift.detectors.records.reference import ReferenceSet
from peerdrift.detectors.records.sample import NORMAL, RecordSample

STRIDE = 1024  # records between two reviews, in a calm stream
OLDEST = 65_536  # records, after which a generation is replaced in any case
# A fast stream would spend its time on those two, so both stretch while a stride takes less than this.
PROMPT, MOST_STRETCH = 300 * SECOND, 8


class RetrainPolicy:
    def __init__(self, generation: Generation, reference: ReferenceSet, state: State | None = None) -> None:
        self.generation, self.reference = generation, reference
        self._parameters, self._change = generation.scorer.parameters, ChangeDetector(generation.scorer)
        self._quarantine = Quarantine(self._parameters, state and state["quarantine"])
        # The records before the generation and since, those admitted since, and the stretch.
        counts: list[int] = state["counts"] if state else [len(generation.scorer.recent), 0, 0, 1]
        self._before, self._age, self._unlearned, self._stretch = counts

    @property
    def stride(self) -> int:
        """How many records the next review wants."""
        if self._quarantine.records:
            return BLOCK
        if (stretch := min(self._stretch, self._age // (MOST_STRETCH * STRIDE))) > 1:
            return stretch * STRIDE
        return min(STRIDE, 1 << len(self.generation.scorer.recent).bit_length())

    @property
    def gap(self) -> float:
        """How many records set two sightings of a kind apart, if many entities show it.

        A young generation has yet to meet much that is ordinary, so a kind need only last about as long
        as the stream before it. A flood is left to the quarantine, which gives one notice for all its kinds.
        """
        return CALM if self._quarantine.records else self._parameters.young_share * self._before

    def review(self, arrived: RecordSample, outliers: Events, *, retrain: bool) -> list[Alert]:
        """Take in the next records, and return any notice. `retrain` asks for a new generation."""
        quarantine, generation, notices = self._quarantine, self.generation, []
        admitted = self.reference.add(quarantine.sift(arrived, self.reference.enough))
        self._age, self._unlearned = self._age + len(arrived), self._unlearned + len(admitted)
        span = abs(int(arrived.time[-1] - arrived.time[0])) + 1
        self._stretch = min(max(PROMPT * len(arrived) // (span * STRIDE), 1), MOST_STRETCH)
        if quarantine.has_lasted(self._before):
            notices, retrain = self._accept_flood(), True
        if retrain or (not quarantine.records and self._is_stale(admitted)):
            self.generation = generation.next(*self.reference.cleaned(), outliers)
            self._change = ChangeDetector(self.generation.scorer)
            self._before, self._age, self._unlearned = self._before + self._age, 0, 0
        elif quarantine.needs_ranking and not generation.flood:
            held = quarantine.held
            self.generation = replace(generation, flood=generation.next(held, held[:0], outliers))
        elif generation.flood and not quarantine.records:
            self.generation = replace(generation, flood=None)
        return notices

    def state(self) -> State:
        return {
            "generation": self.generation.state(),
            "reference": self.reference.state(self.generation.scorer.recent),
            "quarantine": self._quarantine.state(),
            "counts": [self._before, self._age, self._unlearned, self._stretch],
        }

    @classmethod
    def from_state(cls, state: State, sensitivity: float, parameters: RecordParameters) -> Self:
        generation = Generation.from_state(state["generation"] | {"sensitivity": sensitivity}, parameters)
        return cls(generation, ReferenceSet(generation.scorer.recent, parameters, state["reference"]), state)

    def _accept_flood(self) -> list[Alert]:
        """If hardly any of it was flagged, nobody needs to hear of its end."""
        quarantine, held, notices = self._quarantine, self._quarantine.held, []
        if quarantine.is_noticed and (flagged := held[held.sizes >= 1]):
            notices = [notice("lasting", self.generation, flagged, quarantine.flagged, quarantine.since)]
        ordinary = replace(held, sizes=np.zeros(len(held)))
        if quarantine.is_total:
            self.reference.restart(ordinary[held.sizes > self._parameters.strange])
        else:
            self.reference.add(ordinary)
        quarantine.end()
        return notices

    def _is_stale(self, latest: RecordSample) -> bool:
        """A small reference set is renewed when it has about doubled, and any as the stream grows fourfold.

        Profiles and rare values go on settling long after the set is full.
        """
        size = len(self.generation.scorer.recent)
        has_grown = 4 * size < 3 * self.reference.capacity and 4 * self._unlearned >= 3 * size
        is_old = self._age >= min(3 * self._before, self._stretch * OLDEST)
        has_new_kind = self._age >= self.reference.capacity and NORMAL in latest.sizes
        is_due = has_grown or is_old or has_new_kind
        return is_due or (self._age >= STRIDE and self._change.has_moved(latest[-STRIDE:]))
