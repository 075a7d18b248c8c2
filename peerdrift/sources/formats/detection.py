"""Which format a text input has: the one that the settings name, or else the one that its top shows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.formats.batch import Format
from peerdrift.sources.formats.columns import holder_of
from peerdrift.sources.formats.csv import Delimited
from peerdrift.sources.formats.headers import HAS_TIME, SEARCHED_ROWS
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.formats.logs import directives, otlp
from peerdrift.sources.formats.logs.containers import unwrapped
from peerdrift.sources.formats.logs.lines import LogLine, Logs

# Python's and Java's loggers put a comma before the milliseconds, which does not make their lines CSV.
LOGGED = re.compile(r"[^,]{,30}\d:\d\d:\d\d,\d{3}\]? +\S")
WRAPPERS = ("docker", "cri")  # they are taken off whatever the format, and leave it open


def named_format(fields: Fields) -> Format | None:
    """None if the content has a say: in which format it is, or in the layout of CSV."""
    if fields.format == "jsonl":
        return JsonLines()
    if fields.format == "csv" or not (fields.format or fields.pattern or fields.header):
        return None
    header = reduce(
        lambda before, line: directives.following(before, line) or before, fields.header.splitlines(), ""
    )
    if fields.header and not directives.reader_under(header):
        raise UsageError(
            "--header names no columns. Give the line as the log writes it: '#Fields: date time c-ip', "
            "Zeek's '#fields' line, or a VPC flow log's 'start srcaddr bytes'."
        )
    return Logs("" if fields.format in WRAPPERS else fields.format, fields.pattern, header)


def format_shown_by(line: str) -> str:
    """The name of the format that this line surely has, if any.

    >>> [format_shown_by(line) for line in ("Jan 31 14:05:00 web cron: ready", "#Fields: time", "ts,user")]
    ['syslog', 'w3c', '']
    """
    if unwrapped(line).wrapper:
        return "docker" if line.lstrip().startswith("{") else "cri"
    if otlp.START.match(line):
        return "otlp"
    if headed := directives.reader_under(directives.following("", line) or ""):
        return headed[0]
    name, row = Logs().read(LogLine(line, line, {}, ""))
    is_title = name == "logfmt" and row and not any(HAS_TIME.search(str(value)) for value in row.values())
    return "" if is_title else name


def format_of(lines: Sequence[str], source: str, fields: Fields) -> tuple[str, Format]:
    """Of a finished input that starts with these lines, with its name."""
    if named := named_format(fields):
        return fields.format, named
    filled = [line for line in lines[:SEARCHED_ROWS] if line.strip()]
    shown = Counter(name for _, name in _shown(filled, fields))
    first = next(iter(shown), "jsonl")
    if not fields.format and first == "jsonl" and JsonLines.fits(filled):
        return first, JsonLines()
    if not (shown or fields.format or fields.separator) and filled and LOGGED.match(filled[0]):
        return "", Logs()
    is_log = bool(shown) and (2 * shown.total() >= len(filled) or first in directives.HEADED)
    if not is_log:
        table = Delimited.of(lines, source, fields.separator)
        # A few lines of a log in a table's title or cells do not make it one.
        if not shown or 2 * sum(table.separator in line for line in filled) >= len(filled):
            return "csv", table
    return (first, JsonLines()) if first == "jsonl" else (shown.most_common(1)[0][0], Logs())


def format_of_growing(lines: Sequence[str], source: str, fields: Fields, more_to_come: bool) -> Format | None:
    """Of an input that is still being written. It is None until no further line can change it."""
    end, name = next(_shown(lines, fields), (len(lines), ""))
    if table := Delimited.of_growing(lines[:end], source, fields, more_to_come or bool(name)):
        is_table = fields.format or len(table.header) > 1 or holder_of(fields.time, table.header) is not None
        return table if is_table else Logs()
    return None if not name else JsonLines() if name == "jsonl" else Logs()


def _shown(lines: Sequence[str], fields: Fields) -> Iterator[tuple[int, str]]:
    """The lines that show a format. One who names a separator means a table, and no log."""
    for index, name in enumerate(map(format_shown_by, lines) if fields.format != "csv" else ()):
        if name and (name == "jsonl" or not fields.separator):
            yield index, name
