"""A population's entities are divided among shards, which judge their own and share what concerns all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from peerdrift.core.events import Bools, Events, Floats, Ints, State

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


@dataclass(frozen=True, slots=True)
class Shard:
    """All shards must call `gather`, `sum` and `fit` in the same order, since each call waits for all."""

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
        """Each of these numbers or arrays, added up over the shards. Give it integers, or `exact` sums."""
        everybody = self.gather({"parts": parts})
        return [sum(others, first) for first, *others in zip(*(s["parts"] for s in everybody), strict=True)]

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
