"""Bytes that may still be growing, cut into rows. The rows do not depend on how the bytes arrived."""

import re
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peerdrift.config.source import TextSource
from peerdrift.errors import UsageError
from peerdrift.events import Ints
from peerdrift.sources.decoding import Decoder, Unreadable
from peerdrift.sources.live.csv_rows import CsvRow, Dialect
from peerdrift.sources.source import Chunk
from peerdrift.sources.tables import Cells

SEAL_BYTES = 512  # a few rows: enough to hold a stamp, which other content would not repeat
LEAST_BLOCK, LARGEST_BLOCK = 4096, 4 << 20  # one read is a page at least, and cannot fill the memory
SHOWN_BYTES = 1024  # of a row that is too long, enough to recognise it among the rejects
SEPARATORS = b",\t;|"

Fetch = Callable[[int, int], bytes]  # up to so many bytes from an offset


class Cursor(NamedTuple):
    offset: int = 0
    line: int = 0  # how many line ends lie before the offset
    row: int = 0
    seal: int = 0  # the checksum of the bytes just before the offset
    skipping: int = 0  # 1 within a line that was rejected as too long


class Diverged(Exception):
    """The bytes before the cursor are not those that were read."""


def is_csv(settings: TextSource, name: str) -> bool:
    by_name = re.search(r"\.[ct]sv(?![a-z])[^/]*$", name, re.IGNORECASE)
    return settings.format == "csv" or (settings.format == "auto" and by_name is not None)


def refuse_wide_encoding(encoding: str) -> None:
    if encoding and not "a\n".encode(encoding).endswith(b"a\n"):
        raise UsageError(
            f"A live source cannot find the line ends of {encoding}. Convert the input to UTF-8."
        )


class RowReader:
    """It holds a cursor and no bytes, so thousands of readers cost little."""

    def __init__(self, settings: TextSource, decoder: Decoder, csv: bool, cursor: Cursor) -> None:
        self.cursor = cursor
        self.header: list[str] | None = None
        self.separator = decoder.fields.separator
        self.leftover = b""  # what follows the last whole row, once `read` has given None
        self._settings, self._decoder = settings, decoder
        self._csv = csv

    def read(self, fetch: Fetch, limit: int, label: str, end: int | None = None) -> Chunk | None:
        """The next rows. `end` is an offset at which a row is over even without a line end."""
        longest = self._settings.max_row_bytes
        if self._csv and self.header is None and self.cursor.offset:
            self._recall_header(fetch)
        mean_row = self.cursor.offset // (self.cursor.row + 1) + 1
        size = min(max(mean_row * limit, LEAST_BLOCK), LARGEST_BLOCK)
        while True:
            start = self.cursor
            before, block = self._fetch(fetch, size if end is None else min(size, end - start.offset))
            chunk = self._take(block, limit, label, start.offset + len(block) == end) if block else None
            if used := self.cursor.offset - start.offset:
                seal = zlib.crc32((before + block[max(0, used - SEAL_BYTES) : used])[-SEAL_BYTES:])
                self.cursor = self.cursor._replace(seal=seal)
                self.leftover = b""
                if chunk is not None:
                    return chunk
            elif len(block) < size:
                self.leftover = block
                return None
            size = max(size, longest + 1)

    def rewind(self, cursor: Cursor) -> None:
        """Undo a read that turned out to be of other content, whose header it may have taken."""
        self.cursor, self.header, self.separator = cursor, None, self._decoder.fields.separator

    def _fetch(self, fetch: Fetch, size: int) -> tuple[bytes, bytes]:
        """The seal comes in the same read as the rows, so no truncation can slip between the two."""
        overlap = min(self.cursor.offset, SEAL_BYTES)
        data = fetch(self.cursor.offset - overlap, overlap + size)
        if len(data) >= overlap and zlib.crc32(data[:overlap]) != self.cursor.seal:
            raise Diverged
        return data[:overlap], data[overlap:]

    def _recall_header(self, fetch: Fetch) -> None:
        top = RowReader(self._settings, self._decoder, True, Cursor())
        while top.header is None and top.read(fetch, 1, "", self.cursor.offset):
            pass  # lines before it were too long
        self.header, self.separator = top.header, top.separator

    def _take(self, block: bytes, limit: int, label: str, final: bool) -> Chunk | None:
        longest = self._settings.max_row_bytes
        if self.cursor.skipping:
            line_end = block.find(b"\n")
            self._advance(line_end + 1 or len(block), lines=line_end >= 0, skipping=line_end < 0)
            return None
        if self.cursor.offset == 0 and block.startswith(BOM_UTF8):
            self._advance(len(BOM_UTF8))
            return None
        *lines, rest = block.split(b"\n", -1 if self._csv else limit)
        if final and rest and (self._csv or len(lines) < limit):
            lines.append(rest)
        if len(lines[0] if lines else rest) > longest:
            return self._reject_long_line(block, label)
        if max(map(len, lines), default=0) > longest:
            del lines[next(index for index, line in enumerate(lines) if len(line) > longest) :]
        if self._csv:
            chunk, taken = self._csv_rows(lines, limit, label, final or len(block) > longest)
        else:
            chunk, taken = self._json_rows(lines, label), len(lines)
        used = sum(map(len, lines[:taken])) + taken
        self._advance(min(used, len(block)), taken - (used > len(block)), len(chunk) if chunk else 0)
        return chunk

    def _advance(self, size: int, lines: int = 0, rows: int = 0, skipping: bool = False) -> None:
        offset, line, row, seal, _ = self.cursor
        self.cursor = Cursor(offset + size, line + lines, row + rows, seal, int(skipping))

    def _reject_long_line(self, block: bytes, label: str) -> Chunk:
        why = Unreadable(f"row too long: over source.max_row_bytes, which is {self._settings.max_row_bytes}")
        shown = block[:SHOWN_BYTES].decode(errors="replace")
        chunk = self._decoder.objects([why], *self._places([0], label), lambda _: shown)
        self._advance(SHOWN_BYTES, rows=1, skipping=True)
        return chunk

    def _places(self, starts: list[int], label: str) -> tuple[Ints, Callable[[int], str]]:
        first_line = self.cursor.line + 1
        return self.cursor.row + np.arange(len(starts)), lambda index: f"{label}:{first_line + starts[index]}"

    def _json_rows(self, lines: list[bytes], label: str) -> Chunk | None:
        filled = [index for index, line in enumerate(lines) if line and not line.isspace()]
        if not filled:
            return None
        return self._decoder.json_lines([lines[index] for index in filled], *self._places(filled, label))

    def _csv_rows(self, lines: list[bytes], limit: int, label: str, final: bool) -> tuple[Chunk | None, int]:
        if not self.separator and (first := next(filter(bytes.strip, lines), None)):
            self.separator = chr(max(SEPARATORS, key=first.count))
        encoding = self._decoder.fields.encoding or "utf-8"
        dialect = Dialect(encoding, self.separator or ",", self._settings.max_row_bytes)
        rows: list[CsvRow] = []
        taken = 0
        for row in dialect.rows(lines, final):
            taken = row.end
            blank = isinstance(row.cells, list) and not any(map(str.strip, row.cells))
            if blank or row.cells == self.header:  # joined files repeat their header
                continue
            if self.header is None:  # one spoiled name must not make the first row the header
                spoiled = lines[row.start].decode(encoding, "replace").strip().split(dialect.separator)
                self.header = row.cells if isinstance(row.cells, list) else spoiled
                continue
            rows.append(row)
            if len(rows) == limit:
                break
        if not rows:
            return None, taken

        def raw(index: int) -> str:
            text = b"\n".join(lines[rows[index].start : rows[index].end])
            return text.decode(encoding, "backslashreplace").rstrip("\r")

        table = Cells(self.header or [], [row.cells for row in rows])
        return self._decoder.table(table, *self._places([row.start for row in rows], label), raw), taken
