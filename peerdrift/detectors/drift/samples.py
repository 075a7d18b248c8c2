"""Samples are drawn by key and pooled in the order of the keys, so they depend on no shard."""

from typing import Any

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.detectors.drift.matrices import Rows
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import Shard

SCRAMBLER = 0x5851F42D4C957F2D  # an odd factor that spreads any bit of a key over the higher ones


def lots(keys: Ints, draw: int) -> Floats:
    """A number from 0 to 1 for each key, as if by chance, and another in each `draw`."""
    return np.asarray((keys ^ np.multiply(draw, SCRAMBLER)) * SCRAMBLER * 2.0**-64 + 1 / 2)


def joined(parts: list[State]) -> State:
    """The arrays and matrices of all parts, in the order of their `keys`."""
    whole = {name: _concat([part[name] for part in parts]) for name in parts[0]}
    if (whole["keys"][1:] >= whole["keys"][:-1]).all():
        return whole
    order = whole["keys"].argsort(kind="stable")
    return {name: each.take(order) for name, each in whole.items()}


def pooled(shard: Shard, keys: Ints, **columns: Array | Rows) -> State:
    return joined(shard.gather({"keys": keys} | columns))


def _concat(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    return Rows.concat(columns) if len(columns) > 1 else Rows(*columns[0])
