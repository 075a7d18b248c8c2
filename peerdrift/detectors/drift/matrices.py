"""Sparse matrices whose rows are entities and whose columns are values.

They are plain arrays, since SciPy's checks would be most of what a small window costs. A row's entries are in
the order in which they came. No result for one row depends on which other rows there are.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.kernels import Array, kernel, vector_kernel

BLOCK = 2048  # entities worked on at a time: temporaries stay in the cache, however many there are
LANES = 16  # a loop over a multiple of this many groups runs in vector instructions alone
STEPS = 256  # a weight is a multiple of 1/256, so that sums of weights are exact and it is stored in 16 bits


class Rows(NamedTuple):
    """The indices are unsigned, which spares the kernels a check for negative ones."""

    starts: NDArray[np.uint32]
    columns: NDArray[np.uint16]
    data: NDArray[np.float32]

    @classmethod
    def blank(cls, lengths: Array) -> Self:
        """Room for rows of these lengths."""
        starts = starts_of(lengths)
        return cls(starts, np.empty(starts[-1], np.uint16), np.empty(starts[-1], np.float32))

    @classmethod
    def concat(cls, parts: Sequence[Sequence[Array]]) -> Self:
        starts, columns, data = zip(*parts, strict=True)
        lengths = np.concatenate([np.diff(each) for each in starts])
        return cls(starts_of(lengths), np.concatenate(columns), np.concatenate(data))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.arange(self.height).repeat(self.lengths)

    def take(self, rows: Ints) -> Self:
        taken = self.blank(self.starts[rows + 1] - self.starts[rows])
        _take(self, rows, taken)
        return taken

    def with_data(self, data: Array) -> Self:
        return type(self)(self.starts, self.columns, data)

    def at(self, other: "Rows", values: int) -> Array:
        """Its number at each entry of `other`, or 0."""
        found = np.empty_like(other.data)
        _look_up(self, other, np.zeros(values, np.float32), found)
        return found

    def times(self, table: Array) -> Array:
        """Row by group: its product with a table from `by_value`."""
        product = np.zeros((self.height, table.shape[1]), np.float32)
        _multiply(self, table, product)
        return product

    def by_field(self, field_of: Ints, fields: int) -> Array:
        """Row by field: the sums over each field's columns."""
        sums = np.zeros((self.height, fields), np.float32)
        _add_by_field(self, field_of, sums)
        return sums

    def by_group(self, places: Ints, groups: int, values: int) -> tuple[Floats, Array]:
        """Group by value: the sums over each group's rows, and how many hold it. Place -1 is in no group."""
        sums, holders = np.zeros((groups, values)), np.zeros((groups, values), np.int32)
        _add_by_group(self, places, sums, holders)
        return sums, holders

    def fold(self, factors: Array, faint: float, added: "Rows", values: int) -> Self:
        """Scale each row, drop what that makes `faint`, and add the row of `added`."""
        folded = self.blank(self.lengths + added.lengths + 1)
        end = _fold(self, factors.astype(np.float32), faint, added, np.zeros(values, np.float32), folded)
        return type(self)(folded.starts, folded.columns[:end], folded.data[:end])

    def renumber(self, column_of: Ints) -> Self:
        """Move each column. Entries that meet are added, and those that go to -1 are dropped."""
        moved = self._replace(columns=column_of.clip(0).astype(np.uint16)[self.columns])
        moved = moved.with_data(self.data * (column_of >= 0)[self.columns])
        nothing = self.blank(np.zeros(self.height, int))
        return moved.fold(np.ones(self.height), 1 / STEPS, nothing, len(column_of))


def starts_of(lengths: Array) -> NDArray[np.uint32]:
    starts = np.zeros(len(lengths) + 1, np.uint32)
    np.add.accumulate(lengths, dtype=np.uint32, out=starts[1:])
    return starts


def blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK) for start in range(0, count, BLOCK))


def by_value(table: Array) -> Array:
    """Turn a table of group by value for the kernels. Zeros fill it up, with room for one more group."""
    turned = np.zeros((table.shape[1], (len(table) // LANES + 1) * LANES), np.float32)
    turned[:, : len(table)] = table.T
    return turned


@kernel
def _take(matrix: Rows, rows: Ints, taken: Rows) -> None:
    for place in range(len(rows)):
        source, target = np.uint64(matrix.starts[rows[place]]), np.uint64(taken.starts[place])
        for step in range(np.uint64(taken.starts[place + 1]) - target):
            taken.columns[target + step] = matrix.columns[source + step]
            taken.data[target + step] = matrix.data[source + step]


@kernel
def _look_up(matrix: Rows, other: Rows, line: Array, found: Array) -> None:
    for row in range(len(matrix.starts) - 1):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            line[matrix.columns[entry]] = matrix.data[entry]
        for entry in range(other.starts[row], other.starts[row + 1]):
            found[entry] = line[other.columns[entry]]
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            line[matrix.columns[entry]] = 0


@vector_kernel
def _multiply(matrix: Rows, table: Array, product: Array) -> None:
    """Four entries at a time, since each sum has to wait for the one before to be stored."""
    for row in range(len(product)):
        last = int(matrix.starts[row + 1]) - 1
        for first in range(int(matrix.starts[row]), last + 1, 4):
            a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            values = matrix.columns[a], matrix.columns[b], matrix.columns[c], matrix.columns[d]
            weights = (
                matrix.data[a],
                matrix.data[b] * (b > a),
                matrix.data[c] * (c > b),
                matrix.data[d] * (d > c),
            )
            for group in range(table.shape[1]):
                one = weights[0] * table[values[0], group] + weights[1] * table[values[1], group]
                other = weights[2] * table[values[2], group] + weights[3] * table[values[3], group]
                product[row, group] += one + other


@kernel
def _add_by_field(matrix: Rows, field_of: Ints, sums: Array) -> None:
    for row in range(len(sums)):
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            sums[row, np.uint64(field_of[matrix.columns[entry]])] += matrix.data[entry]


@kernel
def _add_by_group(matrix: Rows, places: Ints, sums: Floats, holders: Array) -> None:
    for row in range(len(places)):
        place = places[row]
        if place >= 0:
            for entry in range(matrix.starts[row], matrix.starts[row + 1]):
                sums[place, matrix.columns[entry]] += matrix.data[entry]
                holders[place, matrix.columns[entry]] += 1


@kernel
def _fold(matrix: Rows, factors: Array, faint: float, added: Rows, sums: Array, folded: Rows) -> int:
    """A column is written for every entry, and kept only if it is new: a branch would be guessed wrong."""
    end = 0
    for row in range(len(factors)):
        first = end
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            weight = np.rint(matrix.data[entry] * factors[row] * np.float32(STEPS)) * np.float32(1 / STEPS)
            if weight >= faint:
                value = folded.columns[end] = matrix.columns[entry]
                end += sums[value] == 0
                sums[value] += weight
        for entry in range(added.starts[row], added.starts[row + 1]):
            value = folded.columns[end] = added.columns[entry]
            end += sums[value] == 0
            sums[value] += added.data[entry]
        for entry in range(np.uint64(first), np.uint64(end)):
            folded.data[entry] = min(sums[folded.columns[entry]], np.float32((2**16 - 1) / STEPS))
            sums[folded.columns[entry]] = 0
        folded.starts[row + 1] = end
    return end
