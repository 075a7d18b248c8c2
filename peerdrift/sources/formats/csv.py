"""CSV and TSV. Each row is parsed on its own, so a stray quote cannot swallow the rows after it."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.sources.formats import headers
from peerdrift.sources.formats.batch import Format, Framed, MaySpan, without_blanks
from peerdrift.sources.formats.columns import Cells, holder_of, place_of
from peerdrift.sources.formats.headers import SEARCHED_ROWS
from peerdrift.sources.formats.lines import Lines, with_odd_quotes
from peerdrift.sources.formats.tables import Table, Unreadable
from peerdrift.sources.limits import LONGEST_LINE

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
SEPARATORS = ",;\t|"
NAMED_WEIGHT = 100  # a list inside a cell may well split into more pieces than a header has names
MOST_DATED_TITLES = 30  # so many lines that hold a time are data, whatever may follow


@dataclass(frozen=True)
class Delimited(Format):
    """
    >>> Delimited.of(["Logins", "ts;ms", "2024-01-31;1,5"], "logins.csv")
    Delimited(separator=';', header=('ts', 'ms'), skip=2, heading='ts;ms')
    """

    separator: str
    header: tuple[str, ...] = ()
    skip: int = 0  # lines before the data
    heading: str = ""  # the header as it is written, which joined files repeat

    @classmethod
    def of(cls, lines: Sequence[str], source: str, separator: str = "") -> Self:
        """The layout of a file that starts with these lines: the one under which most cells fit a header.

        The sniffers of DuckDB and of Python are both led astray by a title or a single ragged row.
        """
        head = list(lines[:SEARCHED_ROWS])
        fits = {}
        for mark in separator or SEPARATORS:
            rows, texts, ends = cls(mark)._head_rows(head, more_to_come=False)
            header, skip = headers.find_header(rows)
            fitting = sum(_fits(row, header) for row in rows[skip:])
            is_named = not headers.is_unnamed(header)
            layout = cls(mark, header, ends[skip - 1] if skip else 0, texts[skip - 1] if is_named else "")
            fits[layout] = (fitting + 1) * (len(header) - 1) * (NAMED_WEIGHT if is_named else 1)
        best = max(fits, key=fits.__getitem__)
        headers.refuse_too_wide(best.header, source)
        return best

    @classmethod
    def of_growing(cls, lines: Sequence[str], source: str, fields: Fields, more_to_come: bool) -> Self | None:
        """The same for a file that is still being written. It is None until no further line can change it.

        >>> fields = Fields(time="ts", numbers=("ms",))
        >>> [Delimited.of_growing(["Logins", "ts;ms"][:count], "a.csv", fields, True) for count in (1, 2)]
        [None, Delimited(separator=';', header=('ts', 'ms'), skip=2, heading='ts;ms')]
        """
        dated = [end for end, line in enumerate(lines[:SEARCHED_ROWS], 1) if headers.HAS_TIME.search(line)]
        enough = dated[MOST_DATED_TITLES - 1] if len(dated) >= MOST_DATED_TITLES else SEARCHED_ROWS
        head, more_to_come = list(lines[:enough]), more_to_come and len(lines) < enough
        named = [
            cls(mark, headers.column_names(row), end, text)
            for mark in fields.separator or SEPARATORS
            for row, text, end in zip(*cls(mark)._head_rows(head, more_to_come), strict=True)
            if headers.names_fields(row, fields)
        ]
        if named:
            return min(named, key=lambda layout: layout.skip)
        return None if more_to_come else cls.of(head, source, fields.separator)

    def _head_rows(
        self, lines: list[str], more_to_come: bool
    ) -> tuple[list[list[str]], Sequence[str], list[int]]:
        """The rows, their texts, and the line on which each ends. A header too may span lines."""
        starts, texts, end = self._rows(lines, 0, more_to_come, lambda span: True)
        rows = [cells if isinstance(cells := self._split(text), list) else [] for text in texts]
        return rows, texts, [*starts.tolist(), end][1:]

    def frame(self, lines: Sequence[str], first: int, more_to_come: bool, may_span: MaySpan) -> Framed:
        starts, texts, done = self._rows(
            lines, min(max(0, self.skip - first), len(lines)), more_to_come, may_span
        )
        if self.heading and self.heading in texts:
            texts = ["" if text == self.heading else text for text in texts]
        return *without_blanks(starts, texts, self.separator + '"'), done

    def parse(self, rows: Sequence[str]) -> Cells:
        with suppress(csv.Error):
            if len(cells := list(self._reader(rows, strict=True))) == len(rows):
                return Cells(self.header, cells)
        return Cells(self.header, list(map(self._split, rows)))

    def parse_strictly(self, rows: Sequence[str], fields: Fields) -> Table | None:
        import pyarrow as pa
        from pyarrow import compute
        from pyarrow import csv as arrow

        from peerdrift.sources.formats.parquet import from_arrow

        holders = filter(None, (holder_of(name, self.header) for name in fields.needed))
        places = {place_of(name, self.header) for name in holders}
        wanted = {name: pa.string() for place, name in enumerate(self.header) if place in places}
        with suppress(ValueError):
            data = Lines.of(rows).data
            # Arrow sees no quote behind a space, and takes one that is never closed.
            if self.separator == " " or (b'"' in data and (b' "' in data or with_odd_quotes(rows))):
                return None
            table = arrow.read_csv(
                pa.BufferReader(data),
                arrow.ReadOptions(use_threads=False, column_names=self.header, block_size=len(data) + 1),
                arrow.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                arrow.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
            )
            if wanted and len(table) == len(rows):
                columns = [compute.ascii_ltrim(column, " ") for column in table.columns]
                return from_arrow(pa.Table.from_arrays(columns, list(wanted)))
        return None

    def _reader(self, rows: Sequence[str], strict: bool) -> Iterator[list[str]]:
        return csv.reader(rows, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _split(self, text: str) -> list[str] | Unreadable:
        try:
            return next(self._reader([text], strict=text.count('"') % 2 == 1))
        except csv.Error as error:
            return Unreadable(f"a quote is not closed: {error}")

    def _rows(
        self, lines: Sequence[str], start: int, more_to_come: bool, may_span: MaySpan
    ) -> tuple[Ints, Sequence[str], int]:
        """A quoted cell may span lines."""
        odd = [index for index in with_odd_quotes(lines) if index >= start]
        if not odd:
            return np.arange(start, len(lines)), lines[start:], len(lines)
        starts: list[int] = []
        texts: list[str] = []
        lines, end = list(lines), len(lines)
        for opening, closing in zip(odd, [*odd[1:], None], strict=False):
            span = slice(opening, None if closing is None else closing + 1)
            if opening < start or isinstance(self._split(lines[opening]), list) or not may_span(span):
                continue
            if closing is None:
                end = opening if more_to_come else end
            elif self._is_one_row(joined := "\n".join(lines[span])):
                starts += range(start, opening + 1)
                texts += [*lines[start:opening], joined]
                start = closing + 1
        return np.array([*starts, *range(start, end)], np.int64), texts + lines[start:end], end

    def _is_one_row(self, text: str) -> bool:
        try:
            cells = next(self._reader([text], strict=True))
        except csv.Error:
            return False
        return not self.header or _fits(cells, self.header)


def _fits(cells: Sequence[str], header: Sequence[str]) -> bool:
    return len(cells) >= len(header) and not any(cells[len(header) :])
