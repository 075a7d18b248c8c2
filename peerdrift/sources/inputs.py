"""The finished inputs of a scan: files, globs, standard input or a data frame."""

import glob
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.errors import UsageError
from peerdrift.sources.advice import first_line_of
from peerdrift.sources.file import File, Frame
from peerdrift.sources.formats.batch import Batches
from peerdrift.sources.values.years import earliest_month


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
