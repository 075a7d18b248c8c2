"""Bytes, which may still be growing, cut into rows. The rows do not depend on how the bytes arrived."""

import re
import time
import zlib
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.sources.compression import Fetch
from peerdrift.sources.formats.batch import Batch, Format
from peerdrift.sources.formats.detection import format_of_growing, named_format
from peerdrift.sources.formats.headers import SEARCHED_ROWS
from peerdrift.sources.formats.lines import as_texts, line_bounds
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.limits import LINE_TOO_LONG, LONGEST_LINE
from peerdrift.sources.values import years

SEAL_BYTES = 512  # a few rows: enough to hold a stamp, which other content would not repeat
LEAST_BLOCK, LARGEST_BLOCK = 4096, 4 << 20  # one read is a page at least, and cannot fill the memory
SHOWN_BYTES = 1000  # of a row that is too long, enough to recognise it among the rejects
MOST_LINES = 1000  # in one live row: a stack trace fits, and a stray quote cannot hold up a file for ever
LINE_END = re.compile(rb"[\r\n]")


class LineCursor(NamedTuple):
    offset: int = 0
    line: int = 0  # how many line ends lie before the offset
    row: int = 0
    seal: int = 0  # the checksum of the bytes just before the offset
    skipping: int = 0  # 1 within a line that was rejected as too long
    given: int = 0  # of the rows that start at the offset, as a line of OTLP holds many
    month: int = 0  # of the last time that named no year
    directives: str = ""  # those that name a log's columns at the offset


class Diverged(Exception):
    """The bytes before the cursor are not those that were read."""


class LineReader:
    """It holds a cursor and no bytes, so thousands of readers cost little.

    With no `format`, it is yet to be told. With no `longest`, the input is finished. Otherwise it may grow,
    and that is the limit on a row's bytes. If its times name no year, it begins within a year of `earliest`.
    """

    def __init__(
        self,
        format: Format | None,
        fields: Fields,
        longest: int | None = None,
        cursor: tuple[Any, ...] = (),
        earliest: int = 0,
    ) -> None:
        self.format = self._given_format = format or named_format(fields)
        self._earliest: int = earliest or years.earliest_month(fields.year, time.time())
        self.cursor = LineCursor(*cursor)
        self.first_month = 0  # that it has read in a time with no year
        self.leftover = b""  # what follows the last whole row, once `read` has given None
        self._fields, self._is_live, self._longest = fields, longest is not None, longest or LONGEST_LINE

    def read(self, fetch: Fetch, limit: int, label: str, end: int | None = None) -> Batch | None:
        """The next rows. `end` is an offset at which a row is over even without a line end."""
        mean_row = self.cursor.offset // (self.cursor.row + 1) + 1
        size = min(max(mean_row * limit, LEAST_BLOCK), LARGEST_BLOCK)
        while True:
            start = self.cursor
            before, block = self._fetch(fetch, size if end is None else min(size, end - start.offset))
            if block and self.format is None:
                self.format = self._format_at_top(fetch, label, end)
            final = start.offset + len(block) == end if self._is_live else len(block) < size
            batch = self._take(before, block, limit, f"{label}:", final) if block and self.format else None
            if used := self.cursor.offset - start.offset:
                seal = zlib.crc32((before + block[max(0, used - SEAL_BYTES) : used])[-SEAL_BYTES:])
                self.cursor, self.leftover = self.cursor._replace(seal=seal), b""
            if batch:
                return batch
            if not used:
                if len(block) < size:
                    self.leftover = block
                    return None
                size = max(size, self._longest + 1)

    def rewind(self, cursor: LineCursor) -> None:
        """Undo a read that turned out to be of other content, whose header it may have taken."""
        self.cursor, self.format = cursor, self._given_format

    def _fetch(self, fetch: Fetch, size: int) -> tuple[bytes, bytes]:
        """The seal comes in the same read as the rows, so no truncation can slip between the two."""
        overlap = min(self.cursor.offset, SEAL_BYTES)
        data = fetch(self.cursor.offset - overlap, overlap + size)
        if self._is_live and len(data) >= overlap and zlib.crc32(data[:overlap]) != self.cursor.seal:
            raise Diverged
        return data[:overlap], data[overlap:]

    def _format_at_top(self, fetch: Fetch, label: str, end: int | None) -> Format | None:
        most = self._longest + 1
        top = fetch(0, most if end is None else min(most, end))
        head = as_texts(
            top, line_bounds(top, len(top) == end != most)[: SEARCHED_ROWS + 1], self._fields.encoding
        )
        return format_of_growing(head, label, self._fields, len(top) not in (most, end))

    def _take(self, before: bytes, block: bytes, limit: int, source: str, final: bool) -> Batch | None:
        longest, first = self._longest, self.cursor.line
        if self._pass_over(before, block, final):
            return None
        bounds = line_bounds(block, final)
        if len(block[: bounds[1]].rstrip(b"\r\n") if len(bounds) > 1 else block) > longest:
            why = (
                f"row too long: over source.max_row_bytes, which is {longest}"
                if self._is_live
                else LINE_TOO_LONG
            )
            self._advance(SHOWN_BYTES, rows=1, skipping=True)
            return Batch(source, [first + 1], [Unreadable(why, block[:SHOWN_BYTES].decode(errors="replace"))])
        if len(too_long := np.flatnonzero(np.diff(bounds[1:]) > longest)):
            bounds = bounds[: too_long[0] + 2]

        def may_span(span: slice) -> bool:
            start, stop, _ = span.indices(len(bounds) - 1)
            if self._is_live and stop - start > MOST_LINES:
                return False
            return len(block[bounds[start] : bounds[stop]].lstrip(b"\0").rstrip(b"\r\n")) <= longest

        assert self.format
        format = self.format.under(self.cursor.directives)
        texts = as_texts(block, bounds, self._fields.encoding)
        starts, rows, taken = format.frame(texts, first, True, may_span)
        if not taken and (final or len(block) > longest):  # the first row has all the lines that it will get
            starts, rows, taken = format.frame(texts[:1], first, False, may_span)
        if not taken:
            return None
        wanted, given = slice(self.cursor.given, self.cursor.given + limit), 0
        if len(rows) > wanted.stop:
            taken = int(starts[wanted.stop])
            given = wanted.stop - bisect_left(starts, taken)
        starts, rows = starts[wanted], rows[wanted]
        earliest = self._follow_months(format, rows)
        is_torn = taken > 0 and block[bounds[taken] - 1] not in b"\r\n"
        self._advance(int(bounds[taken]), taken - is_torn, len(rows))
        self.cursor = self.cursor._replace(given=given, directives=format.directives_after(texts[:taken]))
        return Batch(source, np.add(starts, first + 1), rows, self.format, earliest=earliest)

    def _follow_months(self, format: Format, rows: Sequence[Any]) -> Ints | int:
        """Only an input whose top has a time with no year is searched for more of them."""
        top = map(format.raw, rows[: max(0, SEARCHED_ROWS - self.cursor.row)])
        if not (rows and (self.cursor.month or any(map(years.YEARLESS.search, top)))):
            return self._earliest
        months = np.fromiter(
            years.followed(map(format.raw, rows), self.cursor.month, self._earliest), np.int64
        )
        self.first_month = self.first_month or next(filter(None, months.tolist()), 0)
        self.cursor = self.cursor._replace(month=int(months[-1]))
        return np.where(months, months - 6, self._earliest)

    def _pass_over(self, before: bytes, block: bytes, final: bool) -> bool:
        """Whether the block starts with bytes that belong to no further row, which are then skipped."""
        if self.cursor.skipping:
            found = LINE_END.search(block)
            self._advance(found.end() if found else len(block), lines=bool(found), skipping=not found)
        elif before.endswith(b"\r") and block.startswith(b"\n"):
            self._advance(1)
        elif block.startswith(b"\0") and (
            (rest := block.lstrip(b"\0")) or final or len(block) > self._longest
        ):
            self._advance(len(block) - len(rest))
        else:
            return False
        return True

    def _advance(self, size: int, lines: int = 0, rows: int = 0, skipping: bool = False) -> None:
        at = self.cursor
        self.cursor = at._replace(
            offset=at.offset + size, line=at.line + lines, row=at.row + rows, skipping=int(skipping)
        )
