"""The finished inputs of a scan: files, globs, standard input or a data frame."""

import codecs
import glob
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.advice import first_line_of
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
                from peerdrift.sources.formats.columnar import parquet_batches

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
        from peerdrift.sources.formats.columnar import frame_batches

        return frame_batches(self._frame, self.name)


class Inputs:
    """They can be read many times: what can be read only once is first copied into `scratch`."""

    def __init__(self, given: Sequence[str | Path] | Any, scratch: Path) -> None:
        self.parts: Sequence[File | Frame]
        if hasattr(given, "to_dicts") or hasattr(given, "iloc"):
            self.parts = [Frame(given)]
            return
        if isinstance(given, str | Path):
            given = [given]
        if not isinstance(given, Sequence) or not given or not all(isinstance(g, str | Path) for g in given):
            raise UsageError("There is nothing to read. Give files, or a pandas or Polars DataFrame.")
        names: dict[Path, str] = {}
        for name in chain.from_iterable(_expand(str(item)) for item in given):
            names.setdefault(Path(name).resolve(), name)  # overlapping globs must not double the rows
        self.parts = [_open(name, scratch) for name in names.values()]

    @property
    def name(self) -> str:
        return self.parts[0].name if len(self.parts) == 1 else f"the input ({len(self.parts)} files)"

    @property
    def shown(self) -> str:
        """The end of a message that says why the input cannot be read."""
        return first_line_of(self.parts[0].name, self.parts[0].first_line)

    def batches(self, fields: Fields) -> Batches:
        """All data rows in order, in batches, each with the share of the input that has been read."""
        total, done = sum(part.size for part in self.parts), 0
        paths = [os.path.abspath(part.name) for part in self.parts]  # noqa: PTH100
        root = os.path.commonpath([Path(path).parent for path in paths])
        for part, path in zip(self.parts, paths, strict=True):
            source, earliest = f"{os.path.relpath(path, root)}:", earliest_month(fields.year, part.written)
            for batch, share in part.batches(fields):
                if batch:
                    dated = batch.earliest if np.any(batch.earliest) else earliest
                    yield (
                        replace(batch, lasting_source=source, earliest=dated),
                        (done + share * part.size) / total,
                    )
            done += part.size


def _expand(name: str) -> list[str]:
    if name == "-":
        return [name]
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    try:
        if path.is_dir():
            raise UsageError(f"{name} is a folder. Name the files in it, as in '{path / '*.csv'}'.")
        if path.exists():
            return [str(path)]
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}. Check the path.") from None
    matches = [match for match in glob.glob(str(path), recursive=True) if Path(match).is_file()]  # noqa: PTH207
    if not matches:
        raise UsageError(f"There is no file {name}. Check the path.")
    return sorted(matches, key=lambda match: re.sub(r"\d+", lambda digits: digits[0].zfill(20), match))


def _open(name: str, scratch: Path) -> File:
    if name != "-" and Path(name).is_file():
        return File(Path(name), name)
    if name == "-" and sys.stdin.isatty():
        raise UsageError("Standard input is a terminal. Pipe the events in, or name a file.")
    scratch.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=scratch, delete=False) as copy:
        if name == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with Path(name).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return File(Path(copy.name), "stdin" if name == "-" else name)
