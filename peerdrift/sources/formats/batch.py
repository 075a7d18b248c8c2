"""Rows on their way from an input to the decoder, and the protocol of their formats."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.core.events import WHOLE_ROW
from peerdrift.sources.formats.columns import Columns
from peerdrift.sources.formats.lines import Lines
from peerdrift.sources.formats.tables import Objects, Table, Unreadable

PARSED_AT_ONCE = 512  # rows; more would leave the processor's cache and wake the garbage collector
STRICT_ROWS = 2048  # fewer do not repay the loading of Arrow's readers
BATCH_ROWS, BATCH_CELLS = 16_384, 1_000_000  # that a scan takes from an input at a time
BLANK = " \t\v\f\x1a\xa0"

MaySpan = Callable[[slice], bool]  # whether these lines are few and short enough to be one row
# Where each row starts, the rows, and the lines done with. Several rows may share a start.
Framed = tuple[Sequence[int] | Ints, Sequence[Any], int]


class Format:
    """How lines become rows, and rows a table. Most formats need only override `parse`."""

    def frame(self, lines: Sequence[str], first: int, more_to_come: bool, may_span: MaySpan) -> Framed:
        """The complete rows among lines that have `first` others before them."""
        return *without_blanks(np.arange(len(lines)), lines), len(lines)

    def under(self, directives: str) -> "Format":
        """The format where these are in force. They are all that it remembers of the lines before."""
        return self

    def directives_after(self, lines: Sequence[str]) -> str:
        return ""

    def raw(self, row: Any) -> str:
        if isinstance(row, Unreadable):
            return row.raw
        return row if isinstance(row, str) else json.dumps(row, ensure_ascii=False)

    def parse(self, rows: Any) -> Table:
        """Row by row, so that a bad one costs no other. Here the rows are dicts or columns already."""
        return rows if isinstance(rows, Columns) else Objects(rows)

    def parse_strictly(self, rows: Sequence[str], fields: Fields) -> Table | None:
        """The same values of these fields, many times faster, or None if any row is irregular."""
        return None


def without_blanks(starts: Ints, texts: Sequence[str], filler: str = "") -> tuple[Ints, Sequence[str]]:
    """A row of nothing but white space and `filler` is no row."""
    if isinstance(texts, Lines):
        is_filled = np.zeros(256, bool)
        is_filled[ord("!") : ord("~")] = True
        is_filled[list(filler.encode())] = False
        if (is_filled[texts.bytes_at(0)] | is_filled[texts.bytes_at(1)]).all():
            return starts, texts
    filled = list(map(bool, map(str.lstrip, texts, repeat(BLANK + filler))))
    return (starts, texts) if all(filled) else (starts[filled], list(compress(texts, filled)))


def rows_at_once(columns: int) -> int:
    return min(BATCH_ROWS, 1 + BATCH_CELLS // max(columns, 1))


@dataclass(frozen=True)
class Batch:
    source: str  # what a position has before the line, such as `events.csv:`
    lines: Sequence[int] | Ints  # where each row starts
    rows: Any  # a sequence of what the format parses
    format: Format = Format()  # noqa: RUF009
    lasting_source: str = ""  # what events carry instead, so that moving or rotating a file changes no alert
    earliest: Ints | int = 0  # the first month in which a time with no year may lie, for each row or for all

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def size(self) -> int:
        """About how many characters its rows have."""
        if not self or isinstance(self.rows[0], str):
            return sum(map(len, self.rows))
        if isinstance(self.rows[0], tuple):
            return sum(map(len, map(self.format.raw, self.rows)))
        return len(self) * len(self.raw(0))

    def position(self, index: int) -> str:
        return f"{self.source}{self.lines[index]}"

    def raw(self, index: int) -> str:
        return self.format.raw(self.rows[index])

    def take(self, indices: Sequence[int]) -> Self:
        lines = [self.lines[i] for i in indices]
        rows = self.rows.take(indices) if isinstance(self.rows, Columns) else [self.rows[i] for i in indices]
        return replace(self, lines=lines, rows=rows, earliest=self.earliest_of(list(indices)))

    def earliest_of(self, rows: slice | list[int]) -> Ints | int:
        return self.earliest if isinstance(self.earliest, int) else self.earliest[rows]

    def table(self) -> Table:
        return self.format.parse(self.rows)

    def tables(self, fields: Fields) -> Iterator[Table]:
        """The rows in one part or more, with at least these fields."""
        may_be_strict = len(self) >= STRICT_ROWS and WHOLE_ROW not in fields.keep
        if may_be_strict and (whole := self.format.parse_strictly(self.rows, fields)):
            return iter([whole])
        if len(self) <= PARSED_AT_ONCE or not isinstance(self.rows[0], str | tuple):
            return iter([self.table()])
        starts = range(0, len(self), PARSED_AT_ONCE)
        return (self.format.parse(self.rows[start : start + PARSED_AT_ONCE]) for start in starts)


Batches = Iterator[tuple[Batch, float]]  # each with the share of its input that has been read
