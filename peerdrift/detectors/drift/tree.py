"""The tensor index tree of one window: its entities, their records, and the records' values."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from peerdrift.core.arrays import Ints, Strings
from peerdrift.detectors.drift.matrices import starts_of
from peerdrift.detectors.kernels import Array, kernel


class Links(NamedTuple):
    """One layer of the tree. Node i leads to `targets[starts[i]:starts[i + 1]]`."""

    starts: NDArray[np.uint32]
    targets: NDArray[np.uint32]

    @classmethod
    def of(cls, sources: Array, targets: Array, nodes: int) -> Self:
        """Each distinct pair once, and a node's targets in the order in which they came.

        >>> [each.tolist() for each in Links.of(*np.array([[1, 0, 1, 1], [7, 5, 3, 7]], np.uint32), 3)]
        [[0, 1, 3, 3], [5, 7, 3]]
        """
        links = cls(starts_of(np.bincount(sources, minlength=nodes)), np.empty_like(targets))
        last_source = np.full(int(targets.max(initial=0)) + 1, -1, np.int32)
        end = _link(sources, targets, links.starts.copy(), last_source, links)
        return cls(links.starts, links.targets[:end])

    @property
    def lengths(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def follow(self, nodes: Array) -> tuple[Ints, Array]:
        """For each link from these nodes: the place of its node among them, and its target."""
        starts = self.starts[nodes].astype(np.int64)
        lengths = self.starts[nodes + 1] - starts
        places = np.arange(len(nodes)).repeat(lengths)
        return places, self.targets[(starts + lengths - lengths.cumsum())[places] + np.arange(len(places))]


@dataclass(frozen=True, slots=True)
class IndexTree:
    """A record is stored once, however many entities share it and however many rows it came in.

    A value's code is its column in the dictionary. The codes of values that have none come after those.
    """

    owners: Links  # from each row of the entity table to its records
    holdings: Links  # from each record to its values' codes, field by field
    has_lists: bool  # whether a record may hold several values in one field
    stamps: Ints  # for each record, a number that tells it from others in any shard
    field_of: Ints  # for each code
    unknown: Strings  # the values that have no column

    @property
    def known(self) -> int:
        return len(self.field_of) - len(self.unknown)

    def spread(self) -> tuple[Ints, Ints, Ints]:
        """For each unknown value: how many entities hold it, and its records' lowest and highest stamps."""
        table = np.empty((4, len(self.unknown)), np.int64)
        table.T[:] = 0, np.iinfo(np.int64).max, np.iinfo(np.int64).min, -1
        if len(self.unknown):
            _spread(self.owners, self.holdings, self.stamps, self.known, *table)
        return table[0], table[1], table[2]


@kernel
def _link(sources: Array, targets: Array, filled: Array, last_source: Array, links: Links) -> int:
    for link in range(len(sources)):
        links.targets[filled[sources[link]]] = targets[link]
        filled[sources[link]] += 1
    first, end = np.uint32(0), 0
    for node in range(len(links.starts) - 1):
        for link in range(first, filled[node]):
            target = links.targets[end] = links.targets[link]
            end += last_source[target] != node
            last_source[target] = node
        first, links.starts[node + 1] = filled[node], end
    return end


@kernel
def _spread(
    owners: Links, holdings: Links, stamps: Ints, known: int, holders: Ints, low: Ints, high: Ints, last: Ints
) -> None:
    for entity in range(len(owners.starts) - 1):
        for link in range(owners.starts[entity], owners.starts[entity + 1]):
            record = owners.targets[link]
            for entry in range(holdings.starts[record], holdings.starts[record + 1]):
                value = holdings.targets[entry] - known
                if value >= 0:
                    holders[value] += last[value] != entity
                    last[value] = entity
                    low[value] = min(low[value], stamps[record])
                    high[value] = max(high[value], stamps[record])
