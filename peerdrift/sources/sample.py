"""A bounded sample of the input's rows, to base choices on."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from peerdrift.events import Floats, Ints
from peerdrift.sources.batches import Batch
from peerdrift.sources.limits import MOST_FIELDS
from peerdrift.sources.tables import Faults, plain_name

MOST_ROWS = 20_000  # shows thousands of entities repeating, and is profiled within a second
MOST_CHARACTERS = 16_000_000
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Sample:
    """Rows from all over the batches, in order. Which ones depends on their numbers, not on the format."""

    ignores_spelling = False

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.rows = 0  # of all the batches
        self.share = 1.0
        kept: list[tuple[Batch, Floats]] = []
        rows = characters = 0
        for batch in batches:
            kept.append(self._thinned(batch, lots(np.arange(self.rows, self.rows + len(batch)))))
            self.rows += len(batch)
            rows, characters = rows + len(kept[-1][0]), characters + sum(map(len, kept[-1][0].texts))
            while rows > MOST_ROWS or characters > MOST_CHARACTERS:
                self.share /= 2
                kept = [self._thinned(*pair) for pair in kept]
                rows = sum(len(batch) for batch, _ in kept)
                characters = sum(len(text) for batch, _ in kept for text in batch.texts)
        self._tables = [(batch, batch.table()) for batch, _ in kept if batch]
        self.unreadable = [
            f"{batch.position(index)}: {reason}"
            for batch, table in self._tables
            for index, reason in table.faults.items()
        ]
        self.faults: Faults = {}  # unreadable rows are left out

    def _thinned(self, batch: Batch, drawn: Floats) -> tuple[Batch, Floats]:
        kept = np.flatnonzero(drawn < self.share)
        return batch.take(kept.tolist()), drawn[kept]

    def __len__(self) -> int:
        return sum(len(table) for _, table in self._tables) - len(self.unreadable)

    @cached_property
    def _names(self) -> list[str]:
        names: dict[str, str] = {}
        for _, table in self._tables:
            for name in table.names():
                names.setdefault(plain_name(name) if table.ignores_spelling else f" {name}", name)
        return list(dict.fromkeys(names.values()))[:MOST_FIELDS]

    def names(self) -> list[str]:
        return self._names

    def column(self, name: str) -> Sequence[Any]:
        values: list[Any] = []
        for _, table in self._tables:
            column = table.column(name)
            values += [v for i, v in enumerate(column) if i not in table.faults] if table.faults else column
        return values

    def position(self, index: int) -> str:
        rows = [
            (batch, i) for batch, table in self._tables for i in range(len(table)) if i not in table.faults
        ]
        batch, row = rows[index]
        return batch.position(row)


def lots(rows: Ints) -> Floats:
    """A number in [0, 1) for each row, well mixed so that sensors which take turns are all drawn."""
    mixed = (rows + 1).astype(np.uint64) * GOLDEN
    for _ in range(2):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * GOLDEN
    return (mixed >> np.uint64(11)) / 2.0**53
