"""CSV and TSV. Each row is parsed on its own, so a stray quote cannot swallow the rows after it."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Self

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.batches import Batch
from peerdrift.sources.headers import (
    HAS_TIME,
    SEARCHED_ROWS,
    column_names,
    find_header,
    is_unnamed,
    names_fields,
    refuse_too_wide,
)
from peerdrift.sources.limits import LINE_TOO_LONG, LONGEST_LINE
from peerdrift.sources.tables import BAD_BYTES, UNDECODED, Cells, Unreadable

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
SEPARATORS = ",;\t|"
NAMED_WEIGHT = 100  # a list inside a cell may well split into more pieces than a header has names
MOST_DATED_TITLES = 30  # so many lines that hold a time are data, whatever may follow

MaySpan = Callable[[slice], bool]  # whether these lines are few and short enough to be one row


@dataclass(frozen=True)
class Layout:
    """
    >>> Layout.of(["Logins", "ts;ms", "2024-01-31;1,5"], "logins.csv")
    Layout(separator=';', header=('ts', 'ms'), skip=2, heading='ts;ms')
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
        head = [line if len(line) <= LONGEST_LINE else "" for line in lines[:SEARCHED_ROWS]]
        if lines and len(lines[0]) > LONGEST_LINE:
            raise UsageError(f"{source}:1: {LINE_TOO_LONG}. Check that it is a file of events.")
        fits = {}
        for mark in separator or SEPARATORS:
            rows, texts, ends = cls(mark)._head_rows(head, more_to_come=False)
            header, skip = find_header(rows)
            fitting = sum(_fits(row, header) for row in rows[skip:])
            is_named = not is_unnamed(header)
            layout = cls(mark, header, ends[skip - 1] if skip else 0, texts[skip - 1] if is_named else "")
            fits[layout] = (fitting + 1) * (len(header) - 1) * (NAMED_WEIGHT if is_named else 1)
        best = max(fits, key=fits.__getitem__)
        refuse_too_wide(best.header, source)
        return best

    @classmethod
    def of_growing(cls, lines: Sequence[str], source: str, fields: Fields, more_to_come: bool) -> Self | None:
        """The same for a file that is still being written. It is None until no further line can change it.

        >>> fields = Fields(time="ts", numbers=("ms",))
        >>> [Layout.of_growing(["Logins", "ts;ms"][:count], "logins.csv", fields, True) for count in (1, 2)]
        [None, Layout(separator=';', header=('ts', 'ms'), skip=2, heading='ts;ms')]
        """
        dated = [end for end, line in enumerate(lines[:SEARCHED_ROWS], 1) if HAS_TIME.search(line)]
        enough = dated[MOST_DATED_TITLES - 1] if len(dated) >= MOST_DATED_TITLES else SEARCHED_ROWS
        head, more_to_come = list(lines[:enough]), more_to_come and len(lines) < enough
        named = [
            cls(mark, column_names(row), end, text)
            for mark in fields.separator or SEPARATORS
            for row, text, end in zip(*cls(mark)._head_rows(head, more_to_come), strict=True)
            if names_fields(row, fields)
        ]
        if named:
            return min(named, key=lambda layout: layout.skip)
        return None if more_to_come else cls.of(head, source, fields.separator)

    def _head_rows(
        self, lines: list[str], more_to_come: bool
    ) -> tuple[list[list[str]], list[str], list[int]]:
        """The rows, their texts, and the line on which each ends. A header too may span lines."""
        starts, texts, end = self._rows(lines, 0, more_to_come, _within_limit(lines))
        readable = (UNDECODED.sub("?", text) for text in texts)  # one spoiled name must not hide the header
        rows = [cells if isinstance(cells := self._split(text), list) else [] for text in readable]
        return rows, texts, [*starts, end][1:]

    def parse(self, texts: Sequence[str]) -> Cells:
        """One row for each text."""
        joined = "".join(texts)
        if len(joined) <= LONGEST_LINE and (joined.isascii() or not UNDECODED.search(joined)):
            with suppress(csv.Error):
                rows = list(csv.reader(texts, delimiter=self.separator, skipinitialspace=True, strict=True))
                if len(rows) == len(texts):
                    return Cells(self.header, rows)
        return Cells(self.header, list(map(self._split, texts)))

    def _split(self, text: str) -> list[str] | Unreadable:
        if len(text) > LONGEST_LINE:
            return Unreadable(LINE_TOO_LONG)
        if not text.isascii() and UNDECODED.search(text):
            return Unreadable(BAD_BYTES)
        try:
            strict = text.count('"') % 2 == 1
            return next(csv.reader([text], delimiter=self.separator, skipinitialspace=True, strict=strict))
        except csv.Error as error:
            return Unreadable(f"a quote is not closed: {error}")

    def batches(self, blocks: Iterable[list[str]], source: str) -> Iterator[Batch]:
        """The data rows of a file, given all its lines."""
        held: list[str] = []
        first = 1
        for block in chain(blocks, [[]]):
            lines = held + block
            batch, done = self.batch(lines, source, first, bool(block), _within_limit(lines))
            yield batch
            held, first = lines[done:], first + done

    def batch(
        self, lines: list[str], source: str, first: int, more_to_come: bool, may_span: MaySpan
    ) -> tuple[Batch, int]:
        """The complete data rows, and how many lines are done with. The lines are numbered from `first`."""
        skipped = min(max(0, self.skip + 1 - first), len(lines))
        starts, texts, done = self._rows(lines, skipped, more_to_come, may_span)
        batch = Batch(source, [first + start for start in starts], texts, self.parse)
        if self.heading in texts:
            batch = batch.take([index for index, text in enumerate(texts) if text != self.heading])
        return batch.without_blanks(self.separator + '"'), done

    def _rows(
        self, lines: list[str], start: int, more_to_come: bool, may_span: MaySpan
    ) -> tuple[Sequence[int], list[str], int]:
        """Where each row starts, its text, and how many lines they take. A quoted cell may span lines."""
        odd = [index for index in range(start, len(lines)) if lines[index].count('"') % 2]
        starts: list[int] = []
        texts: list[str] = []
        end = len(lines)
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
        return [*starts, *range(start, end)], texts + lines[start:end], end

    def _is_one_row(self, text: str) -> bool:
        try:
            cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return not self.header or _fits(cells, self.header)


def _within_limit(lines: Sequence[str]) -> MaySpan:
    return lambda span: len("\n".join(lines[span])) <= LONGEST_LINE


def _fits(cells: Sequence[str], header: Sequence[str]) -> bool:
    return len(cells) >= len(header) and not any(cells[len(header) :])
