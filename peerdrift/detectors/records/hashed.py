"""Records in the form that kernels read, in which each text is a 64-bit key."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.core.events import Events
from peerdrift.core.texts import Texts, keys_of

ENTITY = 0  # the first column of `offsets`; one for each attribute follows
NO_ENTITY = 0  # the key of a record that has none
NO_KEYS = np.empty(0, np.int64)


class HashedRecords(NamedTuple):
    """A cell's keys are `keys[offsets[row, column] : offsets[row + 1, column]]`."""

    numbers: Floats
    offsets: Ints
    keys: Ints
    most_values: int  # no record has more attribute values

    @classmethod
    def of(cls, events: Events) -> Self:
        return cls.from_columns(events.numbers, [events.entities, *events.attributes])

    @classmethod
    def from_columns(cls, numbers: Floats, columns: Sequence[Texts]) -> Self:
        starts = accumulate((len(column.codes) for column in columns), initial=0)
        return cls(
            np.require(numbers, np.float64, ["C", "W"]),  # kernels would be compiled anew for another kind
            np.column_stack([column.offsets + start for column, start in zip(columns, starts, strict=False)]),
            np.concatenate([column.keys[column.codes] for column in columns]),
            sum(int(column.lengths.max(initial=0)) for column in columns[1:]),
        )

    @classmethod
    def from_one(cls, numbers: list[float], cells: list[list[str]]) -> Self:
        """The same for a single record, in a twentieth of the time."""
        texts = list(chain(*cells))
        keys = keys_of(np.array(texts, object)) if texts else NO_KEYS
        return cls(np.array([numbers]), _offsets(*map(len, cells)), keys, len(texts) - len(cells[ENTITY]))

    def part(self, rows: slice) -> Self:
        offsets = self.offsets[rows.start : rows.stop + 1]
        return type(self)(self.numbers[rows], offsets, self.keys, self.most_values)

    def entities(self) -> Ints:
        """The key of each record's first entity."""
        starts, ends = self.offsets[:-1, ENTITY], self.offsets[1:, ENTITY]
        return np.where(ends > starts, np.append(self.keys, NO_ENTITY)[starts], NO_ENTITY)


@lru_cache(maxsize=256)
def _offsets(*lengths: int) -> Ints:
    return np.array(list(pairwise(accumulate(lengths, initial=0)))).T.copy()
