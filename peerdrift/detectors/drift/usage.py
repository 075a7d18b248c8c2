"""Which values the entities used in one window, in the dictionary's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerdrift.core.events import Bools, Floats, Ints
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
        """The counts and weights of every `step`th record of each entity."""
        tree, values, fields = self.tree, len(self.dictionary), len(self.dictionary.field_names)
        most = self.records[rows] * (int(tree.holdings.lengths.max(initial=0)) if tree.has_lists else fields)
        counts, room = (
            Rows.blank(np.minimum(most, values) + 1),
            min(most.max(initial=0), len(tree.holdings.targets)),
        )
        sums, scratch = (
            np.empty_like(counts.data),
            (np.empty(room, np.uint16), np.ones(room), np.zeros((values, 2))),
        )
        layers = tree.owners, tree.holdings, tree.field_of, self.column_of
        end = _tally(
            *layers, rows, first, step, float(self.list_power * tree.has_lists), *scratch, counts, sums
        )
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
    held: Array,
    uses: Floats,
    totals: Floats,
    counts: Rows,
    sums: Array,
) -> int:
    """`sums` gets 1 more than each value's uses.

    An entity's values are first copied to `held`, so that its scattered records are fetched all at once.
    """
    end, codes, one = np.uint64(0), holdings.targets, np.uint64(1)
    for place in range(len(rows)):
        start, count = end, np.uint64(0)
        for link in range(owners.starts[rows[place]] + first, owners.starts[rows[place] + 1], step):
            begin, stop = holdings.starts[owners.targets[link]], holdings.starts[owners.targets[link] + 1]
            length = 0
            for entry in range(begin, stop):
                held[count], count, length = column_of[codes[entry]], count + one, length + 1
                if list_power and (
                    entry + one == stop or field_of[codes[entry + one]] != field_of[codes[entry]]
                ):
                    use = 1.0 if length == 1 else length**-list_power
                    for listed in range(count - np.uint64(length), count):
                        uses[listed] = use
                    length = 0
        for entry in range(count):
            value = counts.columns[end] = held[entry]
            end += np.uint64(totals[value, 0] == 0)
            totals[value, 0] += 1
            totals[value, 1] += uses[entry]
        for entry in range(start, end):
            value = counts.columns[entry]
            counts.data[entry], sums[entry] = totals[value, 0], 1 + totals[value, 1]
            totals[value, 0] = totals[value, 1] = 0
        counts.starts[place + 1] = end
    return int(end)
