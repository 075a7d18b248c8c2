"""What the members of each group did, added up over all shards."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.usage import Usage
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import Shard


@dataclass(frozen=True, slots=True)
class GroupTotals:
    """Groups go by their place in `ids`, and only present entities count. Tables are group by value."""

    ids: Ints
    places: Ints  # of the shard's own entities: -1 for one that is in no group, or not present
    sizes: Ints
    active: Ints
    judged: Ints
    regular: Ints  # the members that were active in the last window
    records: Ints
    past: Floats  # weights in the histories
    past_holders: Array
    now: Floats  # weights in this window
    holders: Array
    counts: Floats  # records of this window
    ungrouped: int  # entities that have values and no group
    all_now: Floats  # for each value, with those entities
    all_counts: Floats

    @classmethod
    def of(cls, usage: Usage, table: EntityTable, is_judged: Bools) -> Self:
        has_values = table.history.lengths + usage.weights.lengths > 0
        is_counted = usage.is_present & (has_values | (table.groups >= 0))
        # The first row stands for the entities that are in no group.
        slots = np.where(is_counted, table.groups + 1, 0)
        is_used = np.bincount(slots, minlength=1) > 0
        is_used[0] = True
        own_ids, rows = is_used.nonzero()[0] - 1, (is_used.cumsum() - 1)[slots]
        columns = is_counted, usage.records > 0, is_judged, table.last_seen == usage.now - 1, usage.records
        members = np.array([np.bincount(rows, each * is_counted, len(own_ids)) for each in columns], np.int64)
        shape = np.where(is_counted, rows, -1), len(own_ids), len(usage.dictionary)
        own = [
            *table.history.by_group(*shape),
            *usage.weights.by_group(*shape),
            usage.counts.by_group(*shape)[0],
        ]

        ids, tables = _added_by_group(usage.shard, own_ids, [members.T, *own])
        all_members, _, _, all_now, _, all_counts = tables
        members, past, past_holders, now, holders, counts = (each[1:] for each in tables)
        sizes, active, judged, regular, records = members.T.copy()
        places = (ids.searchsorted(own_ids) - 1)[rows]
        by_group = sizes, active, judged, regular, records, past, past_holders, now, holders, counts
        return cls(ids[1:], places, *by_group, all_members[0, 0], all_now.sum(0), all_counts.sum(0))


def _added_by_group(shard: Shard, ids: Ints, tables: list[Array]) -> tuple[Ints, list[Array]]:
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
