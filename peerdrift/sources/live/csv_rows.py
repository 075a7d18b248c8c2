"""Lines to CSV rows. A quoted cell may span lines, and a broken row costs only its first line."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from peerdrift.sources.tables import Unreadable

MOST_LINES = 1000  # in one row: a long stack trace fits, and a stray quote cannot hold up a file for ever
UNFINISHED = "unexpected end of data"  # what the csv module says of a quote that is still open
BAD_QUOTES = Unreadable("not valid CSV: a quote or a carriage return is out of place")
BAD_BYTES = Unreadable("the row has bytes that are not text: if it is not damaged, set fields.encoding")

csv.field_size_limit(2**31 - 1)  # the limit is on the row


class CsvRow(NamedTuple):
    start: int  # it is lines[start:end]
    end: int
    cells: list[str] | Unreadable


@dataclass(frozen=True, slots=True)
class Dialect:
    encoding: str
    separator: str
    longest: int  # bytes in a row

    def rows(self, lines: list[bytes], final: bool) -> Iterator[CsvRow]:
        """The rows that are complete. If `final`, the first one has all the lines that it will get.

        >>> [row.cells for row in Dialect("utf-8", ",", 99).rows([b'a,"b', b'c"', b'd,"e'], False)]
        [['a', 'b\\nc']]
        """
        start = 0
        while start < len(lines):
            base = start
            texts = (line.decode(self.encoding) + "\n" for line in islice(lines, base, None))
            reader = csv.reader(texts, delimiter=self.separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    end = base + reader.line_num
                    if end - start > 1 and self._too_long(lines[start:end]):
                        raise csv.Error
                    yield CsvRow(start, end, cells)
                    start = end
            except (csv.Error, UnicodeError) as error:
                hopeless = (final and start == 0) or len(lines) - start > MOST_LINES
                if str(error) == UNFINISHED and not hopeless:
                    return
                yield CsvRow(start, start + 1, self._alone(lines[start]))
                start += 1

    def _alone(self, line: bytes) -> list[str] | Unreadable:
        """Paired quotes are forgiven wherever they stand, as in a scan."""
        try:
            text = line.decode(self.encoding)
            if text.count('"') % 2:
                return BAD_QUOTES
            return next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        except UnicodeError:
            return BAD_BYTES
        except csv.Error:
            return BAD_QUOTES

    def _too_long(self, lines: list[bytes]) -> bool:
        return len(lines) > MOST_LINES or len(b"\n".join(lines)) > self.longest
