"""How shards reach the same conclusions, whatever their number."""

from typing import Any

import numpy as np

from peerdrift.core.arrays import Bools, Ints, State
from peerdrift.detectors.activity.table import Rows, kernel
from peerdrift.detectors.shards import GRAIN, Shard


@kernel
def grains(term: float) -> Any:
    """A whole number of `GRAIN`s. Unlike floats, these add up to the same in any order."""
    return np.int64(np.rint(term / GRAIN))


def add_up(shard: Shard, **part: Any) -> State:
    """Every shard's part, in one round. Integers are added, lists joined, and dicts taken item by item.

    A dict of distinct `keys` and their `sums` is added up by key.
    """
    return part if shard.count == 1 else dict(_added(shard.gather(part)))


def _added(parts: list[Any]) -> Any:
    match parts[0]:
        case {"keys": _, "sums": first}:
            keys, places = np.unique(np.concatenate([part["keys"] for part in parts]), return_inverse=True)
            sums = np.zeros((len(keys), *first.shape[1:]), first.dtype)
            np.add.at(sums, places, np.concatenate([part["sums"] for part in parts]))
            return {"keys": keys, "sums": sums}
        case dict():
            return {name: _added([part[name] for part in parts]) for name in parts[0]}
    return sum(parts[1:], parts[0])


def is_among_best(shard: Shard, count: int, worth: Rows, keys: Ints) -> Bools:
    """Whether each is among the `count` of all shards with the most whole `worth`. Keys break the ties.

    >>> is_among_best(Shard(), 2, np.array([5, 1, 3, 3]), np.array([10, 40, 20, 30]))
    array([ True, False, False,  True])
    """
    is_best, tied = np.zeros(len(keys), bool), np.arange(len(keys))
    for ranks in (worth.astype(np.int64), keys >> 52, keys):  # the middle step keeps the last part small
        distinct, sizes = np.unique(ranks[tied], return_counts=True)
        everybody = add_up(shard, ranks={"keys": distinct, "sums": sizes})["ranks"]
        is_left = everybody["sums"][::-1].cumsum()[::-1] > count
        if not is_left.any():
            is_best[tied] = True
            break
        edge, count = everybody["keys"][is_left][-1], count - everybody["sums"][~is_left].sum()
        is_best[tied[ranks[tied] > edge]] = True
        tied = tied[ranks[tied] == edge]
    return is_best
