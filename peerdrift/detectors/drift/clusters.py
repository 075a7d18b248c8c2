"""Cosine k-means from the last groups, which split and merge as far as the data bears out."""

from collections import Counter
from functools import cached_property
from itertools import count

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.matrices import Rows, by_value
from peerdrift.detectors.drift.samples import lots
from peerdrift.detectors.drift.splits import difference, gain, halve
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array, kernel
from peerdrift.detectors.shards import exact

MOST_GROUPS = 96  # time grows with their number


def profile(weights: Rows, rarity: Array, dictionary: Dictionary) -> Rows:
    """Weights times rarity. Each field has unit length, so that none drowns the others."""
    data = np.empty_like(weights.data)
    _scale(weights, rarity, dictionary.field_of, np.empty(len(dictionary.field_names), np.float32), data)
    return weights.with_data(data)


class Clusters:
    """The groups of a sample of entities, as `recluster` draws it."""

    def __init__(self, sample: State, usage: Usage, next_id: int) -> None:
        self._sample, self._history, self._groups = sample, sample["history"], sample["groups"]
        self._dictionary, self._tuning, self._now = usage.dictionary, usage.tuning, usage.now
        self._stands_for = sample["stands_for"]
        self._first_new = self._next_id = next_id
        holders = np.bincount(self._history.columns, minlength=len(usage.dictionary))
        self._rarity = np.log1p(len(self._groups) / np.maximum(holders, 1)).astype(np.float32)
        self._profiles = profile(self._history, self._rarity, usage.dictionary)

    def refined(self) -> State:
        """What puts any entity in its group, and each id that ended beside the one that goes on for it."""
        former = self._groups.copy()
        if self._groups.max() < 0:
            self._groups[:] = self._new_id()
        self._settle()
        most = min(MOST_GROUPS, int(self._tuning.most_per_root * self._stands_for.sum() ** 0.5))
        self._split(most)
        merged, ids, centroids = self._merge()
        final = self._lasting(ids, former)
        survivors = {old: final[ids.searchsorted(new)] for old, new in merged.items()}
        pairs = [(old, new) for old, new in survivors.items() if old < self._first_new and old not in final]
        shapes = {"centroids": centroids.astype(np.float32), "rarity": self._rarity}
        return shapes | {"ids": np.array(final), "merged": pairs}

    def _lasting(self, ids: Ints, former: Ints) -> list[int]:
        """New groups are numbered without gaps. One that merely replaces a former group takes its id."""
        final, numbers = ids.tolist(), count(self._first_new)
        for place in (ids >= self._first_new).nonzero()[0]:
            [(origin, _)] = Counter(former[self._groups == ids[place]].tolist()).most_common(1)
            final[place] = next(numbers) if origin < 0 or origin in final else origin
        return list(final)

    @cached_property
    def _known(self) -> Rows:
        """A split is proposed from profiles without half of this window's records, and must predict those."""
        return profile(self._sample["known"], self._rarity, self._dictionary)

    def _centroids(self) -> tuple[Ints, Floats]:
        """The ids of the groups that are large enough, and group by value with unit rows."""
        sizes = np.bincount(self._groups + 1)[1:]
        ids = (sizes >= min(self._tuning.smallest_group, sizes.max())).nonzero()[0]
        places = np.full(len(sizes) + 1, -1)
        places[ids] = np.arange(len(ids))
        sums = self._profiles.by_group(places[self._groups], len(ids), len(self._dictionary))[0]
        return ids, sums / np.sqrt((sums**2).sum(axis=1, keepdims=True))

    def _settle(self) -> None:
        for _ in range(2):
            before, (ids, centroids) = self._groups, self._centroids()
            self._groups = ids[self._profiles.times(by_value(centroids)).argmax(axis=1)]
            if (self._groups == before).all():
                return

    def _split(self, most: int) -> None:
        """The greater half keeps the id."""
        untested = sorted(set(self._groups.tolist()))
        for draw in range(most.bit_length() + 1):
            room = most - np.count_nonzero(np.bincount(self._groups))
            proposals = {group: self._propose(group, self._now << 8 | draw) for group in untested if room > 0}
            worths = {group: worth for group, (worth, _) in proposals.items() if worth > 0}
            if not (accepted := sorted(worths, key=worths.__getitem__, reverse=True)[:room]):
                return
            untested = accepted.copy()
            for group in accepted:
                untested.append(self._new_id())
                self._groups[proposals[group][1]] = untested[-1]
            self._settle()

    def _propose(self, group: int, draw: int) -> tuple[float, Ints]:
        """What a split is worth, or 0 where the data does not bear it out; and who would leave."""
        tuning, rows, held_out = self._tuning, (self._groups == group).nonzero()[0], self._sample["held_out"]
        if min(len(rows) / 2, int(np.count_nonzero(held_out.lengths[rows]))) < tuning.smallest_group:
            return 0, rows
        leaves = halve(self._known.take(rows), len(self._dictionary), lots(self._sample["keys"][rows], draw))
        if np.count_nonzero(leaves) < tuning.smallest_group:
            return 0, rows
        mean = gain(held_out.take(rows), self._history.take(rows), leaves, self._dictionary, tuning)
        return (mean > tuning.split_gain) * mean * self._stands_for[rows].sum(), rows[leaves]

    def _merge(self) -> tuple[dict[int, int], Ints, Floats]:
        """Join groups that are each other's nearest and hardly differ. The greater keeps its id.

        The mergers are followed by the centroids after them.
        """
        merged: dict[int, int] = {}
        tested: set[tuple[int, int]] = set()
        while True:
            ids, centroids = self._centroids()
            pairs = [pair for pair in _mutual_neighbours(ids, centroids) if pair not in tested]
            tested.update(pairs)
            if not (alike := [pair for pair in pairs if self._difference(*pair) < self._tuning.split_gain]):
                return merged, ids, centroids
            for pair in alike:
                kept, ended = sorted(pair, key=lambda group: -self._stands_for[self._groups == group].sum())
                self._groups[self._groups == ended] = kept
                merged = {old: kept if new == ended else new for old, new in merged.items()} | {ended: kept}

    def _difference(self, one: int, other: int) -> float:
        rows = ((self._groups == one) | (self._groups == other)).nonzero()[0]
        sides = self._groups[rows] == other
        return difference(self._history.take(rows), sides, self._dictionary, self._tuning)

    def _new_id(self) -> int:
        self._next_id += 1
        return self._next_id - 1


def _mutual_neighbours(ids: Ints, centroids: Floats) -> list[tuple[int, int]]:
    if len(ids) < 2:
        return []
    rounded = exact(centroids)  # so that no cosine depends on how the product is divided among threads
    nearest = (rounded @ rounded.T - 2 * np.eye(len(ids))).argmax(axis=1).tolist()
    return [(int(ids[a]), int(ids[b])) for a, b in enumerate(nearest) if a < b and nearest[b] == a]


@kernel
def _scale(weights: Rows, rarity: Array, field_of: Ints, lengths: Array, scaled: Array) -> None:
    for row in range(len(weights.starts) - 1):
        for field in range(len(lengths)):
            lengths[field] = 0
        for entry in range(weights.starts[row], weights.starts[row + 1]):
            weight = scaled[entry] = weights.data[entry] * rarity[weights.columns[entry]]
            lengths[np.uint64(field_of[weights.columns[entry]])] += weight * weight
        for field in range(len(lengths)):
            lengths[field] = np.sqrt(lengths[field])
        for entry in range(weights.starts[row], weights.starts[row + 1]):
            scaled[entry] /= lengths[np.uint64(field_of[weights.columns[entry]])]
