"""A population's entities are divided among shards, which judge their own and share what concerns all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.core.events import Events

GRAIN = 2.0**-20  # sums of its multiples are exact up to 2**33


def exact(terms: Any) -> Floats:
    """Rounded so that their sum is the same in any order, and so for any number of shards.

    >>> a, b, c = exact(np.array([0.1, 0.2, 0.3]))
    >>> bool((a + b) + c == a + (b + c))
    True
    """
    rounded: Floats = np.rint(np.multiply(terms, 1 / GRAIN, dtype=float)) * GRAIN
    return rounded


def _alone(part: State) -> list[State]:
    return [part]


def by_key(keys: Any, sums: Any) -> State:
    """A part for `Shard.sum`, with a number or a row of `sums` for each of the distinct `keys`."""
    return {"keys": keys, "sums": sums}


@dataclass(frozen=True, slots=True)
class Shard:
    """What calls `gather` waits for all shards, so all must make the same calls in the same order.

    Only what all of them know may therefore decide whether a call is made.
    """

    number: int = 0
    count: int = 1
    gather: Callable[[State], list[State]] = _alone  # gives every shard's part, by number

    @staticmethod
    def of(keys: Ints, count: int) -> Ints:
        """The shard of each entity, given its key. A split gives a shard a part of its parent's."""
        return keys % count

    def owns(self, keys: Ints) -> Bools:
        is_own: Bools = self.of(keys, self.count) == self.number
        return is_own

    def sum(self, *parts: Any) -> list[Any]:
        """Each part, added up over the shards in one round. Give it integers, or `exact` sums.

        Lists are joined, dicts are taken item by item, and tables made with `by_key` are added key by key.
        """
        if self.count == 1:
            return list(parts)
        everybody = (each["parts"] for each in self.gather({"parts": parts}))
        return list(map(_added, zip(*everybody, strict=True)))

    def join(self, *arrays: Any) -> list[Any]:
        """Each array with those of the other shards, in an order that depends on their number."""
        return list(map(np.concatenate, self.sum(*([array] for array in arrays))))

    def counts(self, items: Any) -> tuple[Any, Ints]:
        """The distinct numbers or strings of all shards in rising order, and how often each occurs."""
        [total] = self.sum(by_key(*np.unique(items, return_counts=True)))
        return total["keys"], total["sums"]

    def is_among_best(self, most: int, worth: Any, keys: Ints) -> Bools:
        """Whether each is among the `most` of all shards with the highest whole `worth`, and then key.

        >>> WHOLE.is_among_best(2, np.array([5, 1, 3, 3]), np.array([10, 40, 20, 30]))
        array([ True, False, False,  True])
        """
        is_best, tied = np.ones(len(keys), bool), np.arange(len(keys))
        for ranks in (worth.astype(np.int64), keys >> 52, keys):  # the middle step keeps the last part small
            distinct, counts = self.counts(ranks[tied])
            is_beyond = counts[::-1].cumsum()[::-1] > most
            if not is_beyond.any():
                return is_best
            edge, most = distinct[is_beyond][-1], most - counts[~is_beyond].sum()
            is_best[tied[ranks[tied] < edge]] = False
            tied = tied[ranks[tied] == edge]
        is_best[tied] = False
        return is_best

    def fit(self, work: Callable[[list[State]], State], part: State) -> State:
        """What `work` makes of every shard's part. Only the first shard does the work."""
        parts = self.gather(part)
        return self.gather(work(parts) if self.number == 0 else {})[0]

    def view(self, events: Events) -> Events:
        """The same rows, in which the entities of other shards are blanked."""
        if self.count == 1:
            return events
        entities = events.entities
        own = entities.only(self.owns(entities.keys)[entities.codes])
        return replace(events, columns=events.columns | {events.roles.entity: own})


WHOLE = Shard()


def _added(parts: Sequence[Any]) -> Any:
    match parts[0]:
        case {"keys": _, "sums": first}:
            keys, places = np.unique(np.concatenate([part["keys"] for part in parts]), return_inverse=True)
            sums = np.zeros((len(keys), *first.shape[1:]), first.dtype)
            np.add.at(sums, places, np.concatenate([part["sums"] for part in parts]))
            return by_key(keys, sums)
        case dict():
            return {name: _added([part[name] for part in parts]) for name in parts[0]}
    return sum(parts[1:], parts[0])
