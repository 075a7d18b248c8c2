"""The dictionary: one column for each value that entities have in common. All shards have the same."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Bools, Floats, Ints, State, Strings
from peerdrift.core.texts import keys_of
from peerdrift.detectors.drift import ranges
from peerdrift.detectors.drift.matrices import Rows
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.samples import pooled
from peerdrift.detectors.drift.tree import IndexTree
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import Shard

RARE = "(rare values)"
MOST_VALUES = 30_000  # bounds the tables of group by value. As many more fit the 16 bits of a column


@dataclass(frozen=True)
class Dictionary:
    """The first columns, one for each field, pool its rare values: those that no two entities have shared.

    A field of request ids or of personal devices is thereby a constant: it takes no memory and does no harm.
    """

    fields: Fields
    values: Strings
    field_of: Ints  # attributes come first, then numbers
    edges: tuple[Floats, ...]  # of each number's ranges

    @classmethod
    def empty(cls, fields: Fields) -> Self:
        count = len(fields.attributes) + len(fields.numbers)
        edges = (np.empty(0),) * len(fields.numbers)
        return cls(fields, np.full(count, RARE, object), np.arange(count), edges)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def field_names(self) -> tuple[str, ...]:
        return self.fields.attributes + self.fields.numbers

    @cached_property
    def is_pool(self) -> Bools:
        return np.arange(len(self)) < len(self.field_names)

    @cached_property
    def is_range(self) -> Bools:
        return self.field_of >= len(self.fields.attributes)

    @cached_property
    def labels(self) -> Strings:
        """Each column as `field=value`."""
        prefixes = np.array([f"{name}=" for name in self.field_names], object)
        return np.asarray(prefixes[self.field_of] + self.values)

    @cached_property
    def columns(self) -> list[dict[str, int]]:
        """Each field's columns by their values, without its pool."""
        columns: list[dict[str, int]] = [{} for _ in self.field_names]
        for column, (field, value) in enumerate(zip(self.field_of.tolist(), self.values, strict=True)):
            if column != field:
                columns[field][value] = column
        return columns

    def short_label(self, column: int) -> str:
        """An attribute's value speaks for itself, while a range needs its field."""
        field, value = self.field_of[column], self.values[column]
        return f"{self.field_names[field]} {value}" if self.is_range[column] else str(value)

    def by_field(self, table: Array) -> Floats:
        """Group by field, from group by value. Weights and counts add up alike in any order."""
        return np.asarray(table @ self._in_field)

    def shares(self, weights: Floats) -> Floats:
        """Each value's share of its field."""
        return np.asarray(weights / np.bincount(self.field_of, weights)[self.field_of])

    def recut(self, samples: list[Floats], tuning: DriftParameters) -> tuple[Self, list[int]]:
        """With ranges that suit a sample of each number. The fields that were cut come second."""
        edges = tuple(map(ranges.refine, self.edges, samples, repeat(tuning)))
        pairs = enumerate(zip(edges, self.edges, strict=True), len(self.fields.attributes))
        cut = [field for field, (new, old) in pairs if new.tolist() != old.tolist()]
        return replace(self, edges=edges) if cut else self, cut

    def admit(self, tree: IndexTree, column_of: Ints, shard: Shard) -> Self:
        """Give columns to the values that two entities hold in two records, and enter them in `column_of`."""
        holders, low, high = tree.spread()
        held = holders.nonzero()[0]
        codes, names = len(self) + held, tree.unknown[held]
        keys = keys_of(names) + tree.field_of[codes]
        shared = _shared(pooled(shard, keys, holders=holders[held], low=low[held], high=high[held]))
        if not len(shared):
            return self
        is_new = np.isin(keys, shared)
        own = tree.field_of[codes[is_new]], names[is_new]
        fields, values = zip(*sorted(set(zip(*shard.join(*own), strict=True))), strict=True)
        all_values = np.concatenate([self.values, np.array(values, object)])
        grown = replace(self, values=all_values, field_of=np.concatenate([self.field_of, fields]))
        column_of[codes[is_new]] = [grown.columns[field][name] for field, name in zip(*own, strict=True)]
        return grown

    def trim(self, history: Rows, is_held: Bools, shard: Shard) -> tuple[Self, Rows]:
        """Drop the values that no history holds. Beyond the limit, the least used become rare values.

        If all are known to be held, no shard needs to look.
        """
        if len(self) <= MOST_VALUES and (is_held | self.is_pool).all():
            return self, history
        [[weights]] = shard.sum(history.by_group(np.zeros(history.height, np.int64), 1, len(self))[0])
        weights[self.is_pool] = np.inf
        if (count := min(MOST_VALUES, int(np.count_nonzero(weights)))) == len(self):
            return self, history
        kept, column_of = np.sort(np.argsort(-weights, kind="stable")[:count]), self.field_of.copy()
        column_of[kept] = np.arange(count)
        trimmed = replace(self, values=self.values[kept], field_of=self.field_of[kept])
        return trimmed, history.renumber(column_of)

    @cached_property
    def _in_field(self) -> Floats:
        return np.eye(len(self.field_names))[self.field_of]

    def state(self) -> State:
        return {"values": self.values, "field_of": self.field_of, "edges": self.edges}

    @classmethod
    def from_state(cls, fields: Fields, state: State) -> Self:
        return cls(fields, state["values"], state["field_of"], tuple(state["edges"]))


def _shared(spread: State) -> Ints:
    """The keys of the shared values, or of those with most holders. A key is listed once by each shard."""
    keys = spread["keys"]
    if not len(keys):
        return np.asarray(keys)
    starts = np.concatenate([[True], keys[1:] != keys[:-1]]).nonzero()[0]
    holders = np.add.reduceat(spread["holders"], starts)
    is_repeated = np.minimum.reduceat(spread["low"], starts) < np.maximum.reduceat(spread["high"], starts)
    shared = (is_repeated & (holders > 1)).nonzero()[0]
    return np.asarray(keys[starts[shared[(-holders[shared]).argsort(kind="stable")[:MOST_VALUES]]]])
