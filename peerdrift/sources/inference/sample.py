"""A bounded sample of the input's rows, to base choices on."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.formats.tables import Table, plain_name
from peerdrift.sources.values.column import Column

MOST_ROWS = 20_000  # shows thousands of entities repeating, and is profiled within a second
MOST_CHARACTERS = 16_000_000  # room for two of the longest rows
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads consecutive numbers


class RowSample(Table):
    """Rows from all over the batches, in order. Which ones depends on their numbers, not on the format."""

    def __init__(
        self, batches: Iterable[Batch], parse: Callable[[Batch], Table] = lambda batch: batch.table()
    ) -> None:
        self.rows, self.share = 0, 1.0  # of all the batches
        kept: list[tuple[Batch, Floats]] = []
        rows = characters = 0
        for batch in batches:
            kept.append(self._thinned(batch, lots(np.arange(self.rows, self.rows + len(batch)))))
            self.rows += len(batch)
            rows, characters = rows + len(kept[-1][0]), characters + kept[-1][0].size
            while rows > MOST_ROWS or characters > MOST_CHARACTERS:
                self.share /= 2
                kept = [self._thinned(*pair) for pair in kept]
                rows, characters = sum(len(each) for each, _ in kept), sum(each.size for each, _ in kept)
        self._tables = [(batch, parse(batch)) for batch, _ in kept if batch]
        faults = (f"{b.position(i)}: {why}" for b, table in self._tables for i, why in table.faults.items())
        self.unreadable = next(faults, "")  # an example of such a row, and why; they are left out
        super().__init__(sum(len(table) - len(table.faults) for _, table in self._tables))

    def _thinned(self, batch: Batch, drawn: Floats) -> tuple[Batch, Floats]:
        kept = np.flatnonzero(drawn < self.share)
        return batch.take(kept.tolist()), drawn[kept]

    def names(self) -> Counter[str]:
        return self._names

    @cached_property
    def _names(self) -> Counter[str]:
        spellings: dict[str, str] = {}  # files may spell one header in several ways
        names: Counter[str] = Counter()
        for _, table in self._tables:
            for name, rows in table.names().items():
                first = spellings.setdefault(plain_name(name), name) if table.ignores_spelling else name
                names[first] += rows
        return names

    def column(self, name: str) -> Column:
        values: list[Any] = []
        for _, table in self._tables:
            column = table.column(name).exact().values
            values += [v for i, v in enumerate(column) if i not in table.faults] if table.faults else column
        return Column(values)

    def position(self, index: int) -> str:
        rows = (
            (batch, i) for batch, table in self._tables for i in range(len(table)) if i not in table.faults
        )
        return Batch.position(*next(islice(rows, index, None)))


def lots(rows: Ints) -> Floats:
    """A number in [0, 1) for each row, well mixed so that sensors which take turns are all drawn."""
    mixed = (rows + 1).astype(np.uint64) * GOLDEN
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * GOLDEN
    return (mixed >> np.uint64(11)) / 2.0**53
