"""CSV and TSV. Each row is parsed on its own, so a stray quote cannot swallow the rows after it."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Self

from peerdrift.errors import UsageError
from peerdrift.sources.batches import Batch
from peerdrift.sources.headers import SEARCHED_ROWS, find_header, is_unnamed, refuse_too_wide
from peerdrift.sources.limits import LINE_TOO_LONG, LONGEST_LINE
from peerdrift.sources.tables import BAD_BYTES, UNDECODED, Cells, Unreadable

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
SEPARATORS = ",;\t|"
NAMED_WEIGHT = 100  # a list inside a cell may well split into more pieces than a header has names


@dataclass(frozen=True)
class Layout:
    """
    >>> Layout.of(["Logins", "ts;ms", "2024-01-31;1,5"], "logins.csv")
    Layout(separator=';', header=('ts', 'ms'), skip=2)
    """

    separator: str
    header: tuple[str, ...]
    skip: int  # lines before the data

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
            rows, ends = cls(mark, (), 0)._head_rows(head)
            header, skip = find_header(rows)
            fitting = sum(_fits(row, header) for row in rows[skip:])
            layout = cls(mark, header, ends[skip - 1] if skip else 0)
            fits[layout] = (fitting + 1) * (len(header) - 1) * (1 if is_unnamed(header) else NAMED_WEIGHT)
        best = max(fits, key=fits.__getitem__)
        refuse_too_wide(best.header, source)
        return best

    def _head_rows(self, lines: Sequence[str]) -> tuple[list[list[str]], list[int]]:
        """The rows, and the line on which each ends. A header too may have a line break in a cell."""
        starts, texts, end = self._rows(list(lines), 0, more_to_come=False)
        rows = [cells if isinstance(cells := self._split(text), list) else [] for text in texts]
        return rows, [*starts[1:], end]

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
            skipped = max(0, self.skip + 1 - first)
            starts, texts, done = self._rows(lines, min(skipped, len(lines)), more_to_come=bool(block))
            batch = Batch(source, [first + start for start in starts], texts, self.parse)
            yield batch.without_blanks(self.separator + '"')
            held, first = lines[done:], first + done

    def _rows(self, lines: list[str], start: int, more_to_come: bool) -> tuple[Sequence[int], list[str], int]:
        """Where each row starts, its text, and how many lines they take. A quoted cell may span lines."""
        odd = [index for index in range(start, len(lines)) if lines[index].count('"') % 2]
        starts: list[int] = []
        texts: list[str] = []
        end = len(lines)
        for opening, closing in zip(odd, [*odd[1:], None], strict=False):
            if opening < start or isinstance(self._split(lines[opening]), list):
                continue
            if closing is None:
                if more_to_come and sum(map(len, lines[opening:])) + end - opening <= LONGEST_LINE:
                    end = opening
            elif self._is_one_row(joined := "\n".join(lines[opening : closing + 1])):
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


def _fits(cells: Sequence[str], header: Sequence[str]) -> bool:
    return len(cells) >= len(header) and not any(cells[len(header) :])
