"""The paper's item sets and weights. An entity's direct item set is its own records."""

import numpy as np
from scipy.sparse import csr_array

from peerdrift.detectors.kernels import Array, kernel

ALPHA = 0.5  # the paper's weight of the indirect item set
EXACT_UP_TO = 5_000_000  # entities times records: the exact set is quadratic
SAMPLE = 128  # links followed for each entity beyond that


def scale_rows(matrix: csr_array, divisors: Array) -> csr_array:
    """Each row over its divisor, unless that is 0."""
    factors = np.repeat(1 / np.where(divisors > 0, divisors, 1), np.diff(matrix.indptr))
    return csr_array((matrix.data * factors, matrix.indices, matrix.indptr), matrix.shape)


def unit_rows(matrix: csr_array) -> csr_array:
    return scale_rows(matrix, np.sqrt((matrix * matrix).sum(axis=1)))


def link_matrix(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    """1 for each distinct pair."""
    matrix = csr_array((np.ones(len(rows)), (rows, columns)), shape)
    matrix.data[:] = 1
    return matrix


class ItemSets:
    """The lower layers of one index tree, walked from values up to records and down again."""

    def __init__(self, holdings: csr_array, entities: int) -> None:
        """`holdings` is record by value, with 1 where the record holds the value."""
        self._holdings, self._postings = holdings, holdings.T.tocsr()
        self._budget = max(holdings.nnz, 1) if entities * holdings.shape[0] <= EXACT_UP_TO else SAMPLE

    def indirect(self, direct: csr_array, values: csr_array) -> csr_array:
        """Entity by record: the records outside its row of `direct` that hold two or more of its `values`.

        An entry is 1, or in a sampled set the number of records that it stands for.
        """
        lengths = np.diff(self._postings.indptr)
        links = csr_array((lengths[values.indices], values.indices, values.indptr), values.shape).sum(axis=1)
        room = int(np.minimum(links, self._budget + 1).sum())
        starts, records, weights = (
            np.zeros(len(links) + 1, np.int32),
            np.empty(room, np.int32),
            np.empty(room),
        )
        layers = *_parts(direct), *_parts(values), *_parts(self._holdings), *_parts(self._postings)
        _walk(*layers, self._budget, starts, records, weights)
        return csr_array((weights[: starts[-1]], records[: starts[-1]], starts), direct.shape)

    def mean_record(self, item_set: csr_array) -> csr_array:
        """Entity by value: the share of the set's records that hold each value."""
        return scale_rows(item_set, item_set.sum(axis=1)) @ self._holdings

    def weights(self, direct: csr_array, alpha: float = ALPHA) -> csr_array:
        """Formula (1), reconstructed: the mean direct record plus alpha times the mean indirect one."""
        own = self.mean_record(direct)
        return (own + alpha * self.mean_record(self.indirect(direct, own))).sorted_indices()


def _parts(matrix: csr_array) -> tuple[Array, Array]:
    """Row starts and columns in one integer type, so that the kernel is compiled once."""
    return matrix.indptr.astype(np.int32, copy=False), matrix.indices.astype(np.int32, copy=False)


@kernel
def _walk(
    own_starts: Array,
    own_records: Array,
    value_starts: Array,
    values: Array,
    held_starts: Array,
    held: Array,
    posting_starts: Array,
    postings: Array,
    budget: int,
    starts: Array,
    records: Array,
    weights: Array,
) -> None:
    """Follow evenly spaced links from an entity's values to records. A record may be written repeatedly.

    The commonest value is skipped: a record with two of the values is on another list too. A record that is
    on several lists can be met on each, so each meeting counts for that much less.
    """
    wanted_by, owned_by = np.zeros(len(posting_starts), np.int64), np.zeros(len(held_starts), np.int64)
    found = 0
    for entity in range(len(starts) - 1):
        mark, links, longest, commonest = entity + 1, 0, 0, -1
        for record in own_records[own_starts[entity] : own_starts[entity + 1]]:
            owned_by[record] = mark
        wanted = values[value_starts[entity] : value_starts[entity + 1]]
        for value in wanted:
            wanted_by[value], length = mark, posting_starts[value + 1] - posting_starts[value]
            links += length
            if length > longest:
                longest, commonest = length, value
        step = max(1.0, (links - longest) / budget)
        place = step / 2
        for value in wanted:
            length = 0 if value == commonest else posting_starts[value + 1] - posting_starts[value]
            while place < length:
                record = postings[posting_starts[value] + int(place)]
                place += step
                shared = lists = 0
                for other in held[held_starts[record] : held_starts[record + 1]]:
                    shared += wanted_by[other] == mark
                    lists += wanted_by[other] == mark and other != commonest
                if shared > 1 and owned_by[record] != mark:
                    records[found], weights[found] = record, step / lists
                    found += 1
            place -= length
        starts[entity + 1] = found
