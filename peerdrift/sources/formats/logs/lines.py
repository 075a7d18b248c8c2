"""A log's lines as rows. Each is read in the format that it shows, so one file or topic may mix several."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from peerdrift.sources.formats.batch import BLANK, Format, Framed, MaySpan
from peerdrift.sources.formats.json_lines import parse_json
from peerdrift.sources.formats.logs import access, cef, directives, journald, logfmt, otlp, syslog, vpc_flow
from peerdrift.sources.formats.logs.containers import CRI, Piece, unwrapped, whole_lines
from peerdrift.sources.formats.logs.rows import ReadLine, Row, enclosed
from peerdrift.sources.formats.tables import Objects, Unreadable
from peerdrift.sources.values.json_text import as_written, object_in

# In this order, since a syslog line may hold most of the others.
READERS: dict[str, ReadLine] = {
    "journald": journald.read,
    "jsonl": lambda line: None if otlp.START.match(line) else object_in(line),
    "syslog": syslog.read,
    "cef": cef.read,
    "access": access.read,
    "vpc-flow": vpc_flow.read,
    "logfmt": logfmt.read,
}
# JSON that holds none of these is read as it is.
JSON_MARKS = (b'"stream"', b'"resourceLogs"', b'"resourceSpans"', journald.TIME.encode())
NOT_BARE = re.compile(rf"[\s{BLANK}]*+(?:\{{|$)")  # a blank line, or JSON, as Docker's wrapper and OTLP are
UNKNOWN = "not a line of a known log format: describe it with --pattern"


class LogLine(NamedTuple):
    raw: str
    text: str  # without its wrapper
    wrapper: Row
    header: str  # that was in force for it


@dataclass(frozen=True)
class Logs(Format):
    only: str = ""  # the one format that the lines may have
    pattern: str = ""
    header: str = ""

    def frame(self, lines: Sequence[str], first: int, more_to_come: bool, may_span: MaySpan) -> Framed:
        lines = list(lines)
        if self._are_bare(lines):
            return (
                np.arange(len(lines)),
                list(map(LogLine, lines, lines, repeat({}), repeat(self.header))),
                len(lines),
            )
        pieces = list(map(unwrapped, lines))
        starts: list[int] = []
        rows: list[LogLine] = []
        header, start = self.header, 0
        for run in whole_lines(pieces, more_to_come, may_span):
            for indices in run:
                raw, piece = lines[indices[-1]], pieces[indices[-1]]
                changed = self._after(header, piece)
                header = changed or header
                if len(indices) > 1:
                    raw = "\n".join(lines[index] for index in indices)
                    piece = Piece(
                        "".join(pieces[index].text for index in indices), pieces[indices[0]].wrapper
                    )
                elif changed is not None or not piece.text.lstrip(BLANK):
                    continue
                rows += self._rows(raw, piece, header)
            starts += [start] * (len(rows) - len(starts))
            start = run[-1][-1] + 1
        return starts, rows, start

    def under(self, directives: str) -> Format:
        return replace(self, header=directives or self.header)

    def directives_after(self, lines: Sequence[str]) -> str:
        header = self.header
        for line in filter(directives.may_be_directive, lines):
            header = self._after(header, unwrapped(line)) or header
        return header

    def rows_of(self, message: str) -> list[LogLine]:
        """Of text that is known to be whole, such as a message in Kafka. There is always a row."""
        piece = unwrapped(message.rstrip("\r\n"))
        return self._rows(message, piece, self.header) or [LogLine(message, piece.text, {}, "")]

    def raw(self, row: Any) -> str:
        return row.raw if isinstance(row, LogLine) else super().raw(row)

    def parse(self, rows: Sequence[Any]) -> Objects:
        return Objects(self.values(rows))

    def values(self, rows: Sequence[Any]) -> list[Any]:
        """A dict or `Unreadable` for each line. A row that is one of those already stays as it is."""
        lines = [row for row in rows if isinstance(row, LogLine)]
        found = self._matched(lines) if self.pattern else (self.read(line)[1] for line in lines)
        return [self._complete(row, next(found)) if isinstance(row, LogLine) else row for row in rows]

    def read(self, line: LogLine) -> tuple[str, Row | None]:
        """The name of the line's format, and its fields."""
        headed = directives.reader_under(line.header) if line.header else None
        for name, read in (headed, *READERS.items()) if headed else READERS.items():
            carries_cef = (self.only, name) == ("cef", "syslog") and "CEF:" in line.text
            if (self.only in ("", name) or carries_cef) and (row := read(line.text)):
                return name, row
        return "", None

    def _are_bare(self, lines: list[str]) -> bool:
        """Whether each line is one row, with no wrapper. A whole block is tested many times faster."""
        marks = (NOT_BARE, CRI, *(kind.DIRECTIVE for kind in directives.HEADED.values()))
        return self.only != "otlp" and not any(any(map(mark.match, lines)) for mark in marks)

    def _after(self, header: str, piece: Piece) -> str | None:
        return None if self.pattern or piece.is_partial else directives.following(header, piece.text)

    def _rows(self, raw: str, piece: Piece, header: str) -> list[LogLine]:
        is_otlp = not self.pattern and (self.only == "otlp" or otlp.START.match(piece.text))
        if not is_otlp or (records := otlp.read(piece.text)) is None:
            return [LogLine(raw, piece.text, piece.wrapper, header)]
        return [_record(record) for record in records]

    def _matched(self, lines: Sequence[LogLine]) -> Iterator[Row | None]:
        """The pattern may be meant for the line with its wrapper or without."""
        from peerdrift.sources.formats.logs.pattern import read_all

        rows = read_all(self.pattern, [line.text for line in lines])
        missed = [line.raw for line, row in zip(lines, rows, strict=True) if row is None]
        wrapped = iter(read_all(self.pattern, missed))
        return (row or next(wrapped) for row in rows)

    def _complete(self, line: LogLine, row: Row | None) -> Any:
        if row:
            return enclosed(line.wrapper, row, "log.") if line.wrapper else row
        if self.pattern:
            return Unreadable("the line does not match the pattern")
        if line.wrapper and self.only in ("", "otlp"):
            return {**line.wrapper, "message": line.text} if line.text else line.wrapper
        if line.header and directives.reader_under(line.header):
            return Unreadable("the row does not fit the header")
        if self.only:
            return Unreadable(f"not a line of the format {self.only}")
        if otlp.START.match(line.text):
            return Unreadable("not valid OTLP")
        return parse_json(line.text) if line.text.lstrip().startswith(("{", "[{")) else Unreadable(UNKNOWN)


def _record(record: Row) -> LogLine:
    """A record is a wrapper too: a collector that follows files puts each of their lines into a body."""
    raw = as_written(record)
    text = record.pop("message") if isinstance(record.get("message"), str) else ""
    return LogLine(raw, text, record or {"time": None}, "")
