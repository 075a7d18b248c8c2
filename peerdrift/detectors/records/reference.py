"""The reference set: the latest ordinary records, and a sample of those from the weeks before."""

from itertools import accumulate
from math import ceil

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.detectors.records.hashed import NO_ENTITY, HashedRecords
from peerdrift.detectors.records.limits import is_shared
from peerdrift.detectors.records.parameters import RecordParameters
from peerdrift.detectors.records.sample import RecordSample
from peerdrift.detectors.records.scorer import NeighbourScorer

MOST_CELLS, LEAST_CAPACITY = 1 << 18, 1024  # bound the work on very wide records


class ReferenceSet:
    def __init__(
        self, recent: RecordSample, parameters: RecordParameters, state: State | None = None
    ) -> None:
        """With a `state`, `recent` is what was `stored` beside it."""
        self._parameters = parameters
        room = MOST_CELLS // max(recent.numbers.shape[1], 1)
        self.capacity = max(min(parameters.recent, room), LEAST_CAPACITY)
        self._recent = [recent]  # in parts, which are joined when there are twice as many as needed
        if state:
            rest = RecordSample.from_state(state["recent"])
            self._recent = [recent, rest] if state["has_stored"] else [rest]
        self._earlier = RecordSample.from_state(state["earlier"]) if state else recent[np.arange(0)]
        self._draws = state["draws"] if state else np.empty(0)
        self._entities: int = state["entities"] if state else _count_entities(recent)

    @property
    def enough(self) -> int:
        """How many entities must show a change before it is everybody's."""
        return max(1, min(self._parameters.many, ceil(self._entities / 2)))

    def add(self, sample: RecordSample) -> RecordSample:
        """Admit at most twice a fair share of each entity's records, and return those."""
        if self._entities > 2:
            share = 2 / min(self._entities, 4 * self._parameters.many)
            sample = sample[_is_among_first(sample.owners(), share * len(sample))]
        self._recent.append(sample)
        if sum(map(len, self._recent)) >= 2 * self.capacity:
            self._retire(self.capacity)
        return sample

    def restart(self, sample: RecordSample) -> None:
        """After a change, the records from before it are earlier ones."""
        self._recent.append(sample)
        self._retire(min(len(sample), self.capacity))

    def cleaned(self) -> tuple[RecordSample, RecordSample]:
        """The recent and the earlier records. Those that are one entity's alone are dropped first."""
        self._retire(self.capacity)
        [recent] = self._recent
        # Where entities are few, each is a large part of the norm, so only lone records are dropped.
        owners = recent.owners() if self.enough == self._parameters.many else np.arange(len(recent))
        self._recent = [recent[np.flatnonzero(is_shared(recent.numbers, owners, self._parameters))]]
        return self._recent[0], self._earlier

    def state(self, stored: RecordSample) -> State:
        """In a small population, nearly all the recent records are those that its generation has `stored`."""
        has_stored = self._recent[0] is stored
        return {
            "has_stored": has_stored,
            "recent": RecordSample.concat([stored[:0], *self._recent[has_stored:]]).state(),
            "earlier": self._earlier.state(),
            "draws": self._draws,
            "entities": self._entities,
        }

    def _retire(self, keep: int) -> None:
        """Older records compete for the places of the earlier ones, by their age and a random draw."""
        parts, parameters = self._recent, self._parameters
        cut = max(sum(map(len, parts)) - keep, 0)
        ends = [max(cut - start, 0) for start in accumulate(map(len, parts), initial=0)]
        retired = RecordSample.concat([part[:end] for part, end in zip(parts, ends, strict=False)])
        self._recent = [RecordSample.concat([part[end:] for part, end in zip(parts, ends, strict=False)])]
        self._entities = _count_entities(self._recent[0])
        if not cut:
            return
        times, is_strange = retired.time, retired.sizes > parameters.strange
        now = int(np.sort(times)[cut // 2])  # the median, since a few stamps may be wrong
        # Keeping the highest of Gumbel draws plus log-weights is sampling by those weights.
        drawn = np.random.default_rng(abs(now)).gumbel(size=cut) + parameters.strange_bonus * is_strange
        draws = np.concatenate([self._draws, drawn])
        ages = np.abs(now - np.concatenate([self._earlier.time, times])) / parameters.cycle
        room = min(self.capacity // 2, len(draws))
        kept = np.sort(np.argpartition(ages - draws, room - 1)[:room])
        old, new = np.split(kept, [np.searchsorted(kept, len(self._earlier))])
        self._earlier = RecordSample.concat([self._earlier[old], retired[new - len(self._earlier)]])
        self._draws = draws[kept]


def first_scorer(
    sample: RecordSample, records: HashedRecords, parameters: RecordParameters
) -> NeighbourScorer:
    """No earlier generation has screened the first records, and outliers among them would hide each other.

    So they are screened by a scorer of their own, and the scorer is made again without the strange ones.
    """
    scorer = NeighbourScorer(*ReferenceSet(sample, parameters).cleaned(), parameters)
    kept = sample[scorer.measure(records, sample.profiles).sizes <= parameters.strange]
    if len(sample) / 2 < len(kept) < len(scorer.recent):
        return NeighbourScorer(*ReferenceSet(kept, parameters).cleaned(), parameters)
    return scorer


def _count_entities(sample: RecordSample) -> int:
    ordered = np.sort(np.append(sample.entities, NO_ENTITY))
    return int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _is_among_first(owners: Ints, most: float) -> Bools:
    ordered, allowed = np.sort(owners), max(ceil(most), 1)
    if not (ordered[allowed:] == ordered[:-allowed]).any():  # nobody has more, which is quick to see
        return np.ones(len(owners), bool)
    order = np.argsort(owners, kind="stable")
    ranks = np.empty(len(owners), np.int64)
    ranks[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return ranks < most
