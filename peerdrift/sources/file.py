"""One finished input, as batches of rows."""

import codecs
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from peerdrift.config.fields import Fields
from peerdrift.sources.compression import ByOffset, Fetch, blocks, content_of, explained
from peerdrift.sources.encoding import detect_encoding, is_wide
from peerdrift.sources.formats import excel, json_document
from peerdrift.sources.formats.batch import BATCH_ROWS, Batch, Batches
from peerdrift.sources.formats.csv import Delimited
from peerdrift.sources.formats.detection import format_of, named_format
from peerdrift.sources.formats.lines import as_texts, line_bounds
from peerdrift.sources.formats.logs import otlp
from peerdrift.sources.formats.logs.lines import Logs
from peerdrift.sources.line_reader import LineReader
from peerdrift.sources.values.years import earliest_month

Notes = dict[str, str]  # what was detected, by the key of `[fields]` that overrides it


class File:
    """One file. Its format is told from its content, never from its name."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name.encode(errors="backslashreplace").decode()
        self.size, self.written = path.stat().st_size, path.stat().st_mtime
        self.first_line = ""  # of text, once it has been read
        self.months: tuple[int, ...] = ()  # then also the first and the last, if its times name no year
        self.detected: Notes = {}

    def batches(self, fields: Fields) -> Batches:
        with explained(self.name), self.path.open("rb") as file:
            if (start := file.read(4)) == b"PAR1":
                from peerdrift.sources.formats.parquet import parquet_batches

                yield from parquet_batches(file, self.name)
            elif excel.is_workbook(file, start, self.name):
                sheet, names = excel.open_sheet(file, self.name, fields.sheet)
                if len(names) > 1:
                    self.detected["sheet"] = sheet.name
                yield from excel.sheet_batches(sheet, self.name)
            else:
                for batch in self._text_batches(content_of(file, self.name), fields):
                    yield batch, file.tell() / self.size

    def _text_batches(self, content: Fetch, fields: Fields) -> Iterator[Batch]:
        if not fields.encoding and "encoding" not in self.detected:
            self.detected["encoding"] = detect_encoding(blocks(content))
        encoding = fields.encoding or self.detected["encoding"]
        if is_wide(encoding):
            content, encoding = ByOffset(partial(_as_utf8, content, encoding)).read, "utf-8"
        top = next((block for block in blocks(content) if block.strip(b"\0")), b"")
        head = as_texts(top, line_bounds(top, final=True), encoding)
        self.first_line = next(filter(str.strip, head), "")
        is_otlp = otlp.START.match(start := "\n".join(head))
        may_be_document = fields.format in ("jsonl", "otlp") or not (fields.format or named_format(fields))
        if may_be_document and json_document.is_document(start):
            texts = codecs.iterdecode(blocks(content), encoding, "surrogateescape")
            batches = json_document.document_batches(texts, self.name)
            if is_otlp and fields.format != "jsonl":
                self.detected["format"], batches = "otlp", map(_otlp_records, batches)
            yield from batches
        elif head:
            fields = fields.changed(
                encoding=encoding, separator=fields.separator or self.detected.get("separator", "")
            )
            name, found = format_of(head, self.name, fields)
            if isinstance(found, Delimited):
                self.detected["separator"] = found.separator
            elif isinstance(found, Logs):
                self.detected["format"] = name
            reader = LineReader(found, fields, earliest=earliest_month(fields.year, self.written))
            yield from iter(partial(reader.read, content, BATCH_ROWS, self.name), None)
            self.months = (reader.first_month, reader.cursor.month) if reader.first_month else ()


def _otlp_records(resources: Batch) -> Batch:
    starts, rows, _ = (logs := Logs("otlp")).frame(resources.rows, 0, False, lambda span: False)
    return Batch(resources.source, [resources.lines[start] for start in starts], rows, logs)


def _as_utf8(content: Fetch, encoding: str) -> Iterator[bytes]:
    return map(str.encode, codecs.iterdecode(blocks(content), encoding, "replace"))


class Frame:
    name = "frame"
    size = 1
    first_line = ""
    months: tuple[int, ...] = ()

    def __init__(self, frame: Any) -> None:
        self._frame, self.written = frame, time.time()
        self.detected: Notes = {}

    def batches(self, fields: Fields) -> Batches:
        from peerdrift.sources.formats.parquet import frame_batches

        return frame_batches(self._frame, self.name)
