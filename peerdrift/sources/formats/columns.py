"""Tables that have a header: CSV, workbooks, Parquet and data frames."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from peerdrift.sources.formats.tables import Objects, Table, Unreadable, plain_name
from peerdrift.sources.values.column import Column
from peerdrift.sources.values.templates import MESSAGE


@lru_cache(maxsize=64)
def _places(header: tuple[str, ...]) -> dict[str, int]:
    """Of columns whose names are alike, the first counts, unless another is spelled as asked."""
    last_first = list(enumerate(header))[::-1]
    return {plain_name(name): i for i, name in last_first} | {name: i for i, name in last_first}


def place_of(name: str, header: tuple[str, ...]) -> int | None:
    places = _places(header)
    return places.get(name, places.get(plain_name(name)))


def holder_of(name: str, header: tuple[str, ...]) -> str | None:
    """The column that has this name, or else the one whose cells hold the field.

    >>> holder_of("details.user.id", ("ts", "Details"))
    'details'
    """
    ends = [dot.start() for dot in re.finditer(r"\.|$", name)][::-1]
    return next((name[:end] for end in ends if place_of(name[:end], header) is not None), None)


class Columns(Table):
    """Letter case, spaces and brackets do not matter in a column's name. It is also a sequence of rows."""

    def __init__(self, header: Sequence[str], columns: Sequence[Column], rows: int) -> None:
        super().__init__(rows)
        self._header, self._columns = tuple(header), columns
        self._holders: dict[str, Objects] = {}

    def __getitem__(self, row: int) -> dict[str, Any]:
        return self.take([row]).records()[0]

    def take(self, rows: Sequence[int]) -> "Columns":
        return Columns(self._header, [self.column(name).take(rows) for name in self._header], len(rows))

    def names(self) -> Counter[str]:
        names = Counter[str]()
        for name in self._header:
            cells = self.column(name).values
            is_json = str(next(filter(None, cells), "")).startswith("{")
            if is_json or MESSAGE.search(name) or not {dict, list}.isdisjoint(map(type, cells)):
                names |= self._holding(name).names()
            else:
                names[name] = len(self) - len(self.faults)
        return names

    def records(self) -> Sequence[dict[str, Any]]:
        rows = zip(*(self.column(name).values for name in self._header), strict=True)
        return [dict(zip(self._header, row, strict=True)) for row in rows]

    def column(self, name: str) -> Column:
        if (place := place_of(name, self._header)) is not None:
            return self._at(place)
        holder = holder_of(name, self._header)
        return Column([None] * len(self)) if holder is None else self._holding(holder).column(name)

    def _at(self, place: int) -> Column:
        return self._columns[place]

    def _holding(self, name: str) -> Objects:
        if name not in self._holders:
            self._holders[name] = Objects([{name: cell} for cell in self.column(name).values])
        return self._holders[name]


class Cells(Columns):
    """Those of CSV and of workbooks, which come row by row, under a header that people have typed."""

    ignores_spelling = True

    def __init__(self, header: tuple[str, ...], rows: Sequence[Sequence[Any] | Unreadable]) -> None:
        super().__init__(header, (), len(rows))
        width = len(header)
        self._blank = [None] * width
        self._rows = [
            row if isinstance(row, list) and len(row) == width else self._fitted(index, row, width)
            for index, row in enumerate(rows)
        ]

    def _fitted(self, index: int, row: Sequence[Any] | Unreadable, width: int) -> Sequence[Any]:
        if isinstance(row, Unreadable):
            self.faults[index] = row.reason
        elif len(row) < width or any(str(cell).strip() for cell in row[width:]):
            self.faults[index] = f"the row does not fit the header: it has {len(row)} cells, not {width}"
        else:
            return row[:width]
        return self._blank

    def _at(self, place: int) -> Column:
        return Column(list(map(itemgetter(place), self._rows)))
