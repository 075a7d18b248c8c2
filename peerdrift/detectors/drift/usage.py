"""Which values the entities used in one window, in the dictionary's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerdrift.core.events import Bools, Ints
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.matrices import STEPS, Array, Rows, kernel
from peerdrift.detectors.drift.tree import IndexTree, Links
from peerdrift.detectors.shards import Shard


@dataclass(frozen=True)
class Usage:
    """Its rows are those of the shard's entity table, so absent entities have empty ones."""

    shard: Shard
    tree: IndexTree
    dictionary: Dictionary
    column_of: Ints  # for each of the tree's codes
    records: Ints
    is_present: Bools  # it is active, or helps to shape the groups although it is absent
    list_power: float

    @property
    def counts(self) -> Rows:
        """Entity by value: how many of its records hold the value."""
        return self._whole[0]

    @property
    def weights(self) -> Rows:
        """Entity by value: the damped sum of its uses, of which one in a list counts for less."""
        return self._whole[1]

    def halves(self, rows: Ints) -> tuple[Rows, Rows]:
        """The weights of each entity's even and odd records: one half to fit on, and one to check on."""
        return self._tally(rows, 0, 2)[1], self._tally(rows, 1, 2)[1]

    @cached_property
    def _whole(self) -> tuple[Rows, Rows]:
        return self._tally(np.arange(len(self.records)), 0, 1)

    def _tally(self, rows: Ints, first: int, step: int) -> tuple[Rows, Rows]:
        tree, values = self.tree, len(self.dictionary)
        most = self.records[rows] * int(tree.holdings.lengths.max(initial=0))
        counts = Rows.blank(np.minimum(most, values) + 1)
        sums, scratch = np.empty_like(counts.data), np.zeros((values, 2))
        layers = tree.owners, tree.holdings, tree.field_of, self.column_of
        end = _tally(*layers, rows, first, step, float(self.list_power), scratch, counts, sums)
        counts, weights = Rows(counts.starts, counts.columns[:end], counts.data[:end]), sums[:end]
        # The tenth use of a value says less about an entity than the first.
        np.log2(weights, out=weights)
        weights *= STEPS
        np.rint(np.maximum(weights, 1, out=weights), out=weights)
        weights /= STEPS
        return counts, counts.with_data(weights)


@kernel
def _tally(
    owners: Links,
    holdings: Links,
    field_of: Ints,
    column_of: Ints,
    rows: Ints,
    first: int,
    step: int,
    list_power: float,
    scratch: Array,
    counts: Rows,
    sums: Array,
) -> int:
    """Count the values in every `step`th record of each entity. `sums` gets 1 more than their uses."""
    end, codes = 0, holdings.targets
    for place in range(len(rows)):
        start = end
        for link in range(owners.starts[rows[place]] + first, owners.starts[rows[place] + 1], step):
            record, field, use = owners.targets[link], -1, 1.0
            stop = holdings.starts[record + 1]
            for entry in range(holdings.starts[record], stop):
                if field_of[codes[entry]] != field:
                    field, length = field_of[codes[entry]], 1
                    while entry + length < stop and field_of[codes[entry + length]] == field:
                        length += 1
                    use = 1.0 if length == 1 else length**-list_power
                value = counts.columns[end] = np.uint16(column_of[codes[entry]])
                end += scratch[value, 0] == 0
                scratch[value, 0] += 1
                scratch[value, 1] += use
        for entry in range(np.uint64(start), np.uint64(end)):
            value = counts.columns[entry]
            counts.data[entry], sums[entry] = scratch[value, 0], 1 + scratch[value, 1]
            scratch[value, 0] = scratch[value, 1] = 0
        counts.starts[place + 1] = end
    return end
