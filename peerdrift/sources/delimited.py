"""CSV and TSV. Each row is parsed on its own, so a stray quote cannot swallow the rows after it."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from peerdrift.errors import UsageError
from peerdrift.sources import duck
from peerdrift.sources.batches import Batch
from peerdrift.sources.headers import SEARCHED_ROWS, find_header
from peerdrift.sources.limits import LINE_TOO_LONG, LONGEST_LINE
from peerdrift.sources.tables import BAD_BYTES, UNDECODED, Cells, Unreadable

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
LONGEST_SNIFFED = 1_000_000  # characters of a line; DuckDB refuses lines of twice as many bytes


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
        """The layout of a file that starts with these lines."""
        head = [line if len(line) <= LONGEST_LINE else "" for line in lines[:SEARCHED_ROWS]]
        if lines and len(lines[0]) > LONGEST_LINE:
            raise UsageError(f"{source}:1: {LINE_TOO_LONG}. Check that it is a file of events.")
        bare = cls(separator or _sniff_separator(head, source), (), 0)
        ends, rows = [], []
        reader = csv.reader(head, delimiter=bare.separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):  # only this pass finds a header with a line break in a cell
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        for number in range(ends[-1] if ends else 0, len(head)):
            cells = bare._split(head[number])
            rows.append(cells if isinstance(cells, list) else [])
            ends.append(number + 1)
        header, skip = find_header(rows, source)
        return cls(bare.separator, header, ends[skip - 1] if skip else 0)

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
        return len(cells) >= len(self.header) and not any(cells[len(self.header) :])


def _sniff_separator(lines: Sequence[str], source: str) -> str:
    import duckdb

    with TemporaryDirectory() as folder, duck.connect() as connection:
        path = Path(folder, "head.csv")
        head = "\n".join(line[:LONGEST_SNIFFED] for line in lines)
        path.write_bytes(head.encode("ascii", "replace") + b"\n")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, null_padding=true, ignore_errors=true)"
        try:
            return str(connection.execute(query, [str(path)]).fetchall()[0][0])
        except duckdb.Error:
            raise UsageError(
                f"{source} is not JSON, CSV, Parquet or a workbook. If it is CSV, set --separator."
            ) from None
