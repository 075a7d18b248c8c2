"""Which values the entities used in one window, in the dictionary's columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.detectors.drift.dictionary import Dictionary
from peerdrift.detectors.drift.entity_table import EntityTable
from peerdrift.detectors.drift.matrices import STEPS, Rows
from peerdrift.detectors.drift.parameters import DriftParameters
from peerdrift.detectors.drift.samples import lots
from peerdrift.detectors.drift.tree import IndexTree, Links
from peerdrift.detectors.kernels import Array, kernel
from peerdrift.detectors.shards import Shard


@dataclass(frozen=True)
class Usage:
    """A shard's part of a window, with all that a rule needs to judge it. Its rows are those of `past`."""

    shard: Shard
    tuning: DriftParameters
    now: int  # the window's number
    past: EntityTable  # absent entities and newcomers included
    is_present: Bools  # it is active, or helps to shape the groups although it is absent
    tree: IndexTree
    dictionary: Dictionary
    column_of: Ints  # for each of the tree's codes

    @cached_property
    def records(self) -> Ints:
        return self.tree.owners.lengths.astype(np.int64)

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

    def drawn(self, rows: Ints, one_in: Floats | float, draw: int) -> Ints:
        """A sample of these entities that depends on no shard, in the order of their keys."""
        rows = rows[lots(self.past.keys[rows], draw) * one_in <= 1]
        return rows[self.past.keys[rows].argsort()]

    def folded(self, history: Rows, weights: Rows, kept: Floats | float = 1) -> Rows:
        """The histories with weights of this window added. Each keeps the share `kept` before it decays."""
        factors = np.where(weights.lengths, self.tuning.decay * kept, 1)
        return history.fold(factors, self.tuning.faint, weights, len(self.dictionary))

    @cached_property
    def _whole(self) -> tuple[Rows, Rows]:
        return self._tally(np.arange(len(self.past)), 0, 1)

    @cached_property
    def _most_held(self) -> Ints:
        """No entity's records hold more values than this, repeats included."""
        owners, holdings = self.tree.owners, self.tree.holdings
        if not self.tree.has_lists:
            return self.records * len(self.dictionary.field_names)
        return np.diff(np.append(0, holdings.lengths[owners.targets]).cumsum(dtype=np.int64)[owners.starts])

    def _tally(self, rows: Ints, first: int, step: int) -> tuple[Rows, Rows]:
        """The counts and weights of every `step`th record of each entity."""
        tree, values, most = self.tree, len(self.dictionary), self._most_held[rows]
        counts, room = Rows.blank(np.minimum(most, values) + 1), most.max(initial=0)
        sums, list_power = np.empty_like(counts.data), float(self.tuning.list_power * tree.has_lists)
        layers = tree.owners, tree.holdings, tree.field_of, self.column_of
        scratch = np.empty(room, np.uint16), np.ones(room), np.zeros((values, 2))
        end = _tally(*layers, rows, first, step, list_power, *scratch, counts, sums)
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
