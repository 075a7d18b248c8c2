"""Ways in which shards pool what they know, each with the same result for any number of shards."""

from collections import Counter
from typing import Any

import numpy as np

from peerdrift.core.events import Floats, Ints, State
from peerdrift.detectors.drift.matrices import Array, Rows
from peerdrift.detectors.shards import Shard

SCRAMBLER = 0x5851F42D4C957F2D  # an odd factor that spreads any bit of a key over the higher ones


def lots(keys: Ints, draw: Any) -> Floats:
    """A number from 0 to 1 for each key, as if by chance, and another in each `draw`."""
    return np.asarray((keys ^ np.multiply(draw, SCRAMBLER)) * SCRAMBLER * 2.0**-64 + 1 / 2)


def joined(parts: list[State]) -> State:
    """The arrays and matrices of all parts, one after another, or in the order of their `keys`."""
    whole = {name: _concat([part[name] for part in parts]) for name in parts[0]}
    if "keys" not in whole or not (whole["keys"][1:] < whole["keys"][:-1]).any():
        return whole
    order = whole["keys"].argsort(kind="stable")
    return {name: each.take(order) for name, each in whole.items()}


def pooled(shard: Shard, **columns: Array | Rows) -> State:
    return joined(shard.gather(columns))


def counted_up(shard: Shard, items: Array) -> Counter[Any]:
    """How often each number or string occurs in all shards."""
    distinct, counts = np.unique(items, return_counts=True)
    whole: Counter[Any] = Counter()
    for part in shard.gather({"items": distinct, "counts": counts}):
        whole.update(dict(zip(part["items"].tolist(), part["counts"].tolist(), strict=True)))
    return whole


def cutoff(shard: Shard, ranks: Ints, most: int) -> int:
    """The highest of the `most` lowest ranks in all shards."""
    lowest = pooled(shard, ranks=np.sort(ranks)[:most])["ranks"]
    return int(np.sort(lowest)[:most][-1]) if len(lowest) else 0


def added_by_group(shard: Shard, ids: Ints, tables: list[Array]) -> tuple[Ints, list[Array]]:
    """Add up tables that have a row for each of the shard's `ids`. Most cells are empty, and are not sent."""
    if shard.count == 1:
        return ids, tables
    filled = [np.flatnonzero(table) for table in tables]
    cells = [(at.astype(np.uint32), table.take(at)) for table, at in zip(tables, filled, strict=True)]
    parts = shard.gather({"ids": ids, "cells": cells})
    ids = np.unique(np.concatenate([part["ids"] for part in parts]))
    sums = [np.zeros((len(ids), table.shape[1]), table.dtype) for table in tables]
    for part in parts:
        places = np.flatnonzero(np.isin(ids, part["ids"]))
        for whole, (at, numbers) in zip(sums, part["cells"], strict=True):
            rows, columns = np.divmod(at, whole.shape[1])
            whole[places[rows], columns] += numbers
    return ids, sums


def _concat(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    return Rows.concat(columns) if len(columns) > 1 else Rows(*columns[0])
