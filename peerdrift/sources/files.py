"""The finished inputs of a scan: files, globs, standard input or a data frame."""

import glob
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources import json_text, typed
from peerdrift.sources.batches import Batch
from peerdrift.sources.delimited import Layout
from peerdrift.sources.encoding import detect_encoding
from peerdrift.sources.streams import BLOCK, as_text, explained, line_blocks, unpacked

Notes = dict[str, str]  # what was detected, by the key of `[fields]` that overrides it


class File:
    """One file. Its format is told from its content, never from its name."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name.encode(errors="backslashreplace").decode()
        self.size = path.stat().st_size
        self.detected: Notes = {}

    def batches(self, fields: Fields) -> typed.Progress:
        with explained(self.name), self.path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
            is_workbook = typed.is_workbook(self.path, self.name)
        if is_parquet:
            return typed.parquet_batches(self.path, self.name)
        if is_workbook:
            sheet, names = typed.open_sheet(self.path, self.name, fields.sheet)
            if len(names) > 1:
                self.detected["sheet"] = sheet.name
            return typed.sheet_batches(sheet, self.name)
        return self._text_batches(fields)

    def _text_batches(self, fields: Fields) -> typed.Progress:
        if not fields.encoding and "encoding" not in self.detected:
            with unpacked(self.path, self.name) as (content, _):
                self.detected["encoding"] = detect_encoding(content)
        with unpacked(self.path, self.name) as (content, file):
            text = as_text(content, fields.encoding or self.detected["encoding"])
            for batch in self._by_format(text, fields):
                yield batch, file.tell() / self.size

    def _by_format(self, text: IO[str], fields: Fields) -> Iterator[Batch]:
        start = text.read(BLOCK)
        if not start:
            return iter(())
        if json_text.is_document(start):
            return json_text.document_batches(text, start, self.name)
        blocks = line_blocks(text, start)
        if json_text.is_lines(start):
            return json_text.line_batches(blocks, self.name)
        head = next(blocks)
        layout = Layout.of(head, self.name, fields.separator or self.detected.get("separator", ""))
        self.detected["separator"] = layout.separator
        return layout.batches(chain([head], blocks), self.name)


class Frame:
    name = "frame"
    size = 1

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.detected: Notes = {}

    def batches(self, fields: Fields) -> typed.Progress:
        return typed.frame_batches(self._frame, self.name)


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

    def batches(self, fields: Fields) -> typed.Progress:
        """All data rows in order, in batches, each with the share of the input that has been read."""
        total, done = sum(part.size for part in self.parts), 0
        for part in self.parts:
            for batch, share in part.batches(fields):
                if batch:
                    yield batch, (done + share * part.size) / total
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
