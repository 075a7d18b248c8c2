"""A file of JSON Lines with every late or unusable row, or every bad cell: each once, also across a crash."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import orjson

from peerdrift.core.rejects import BadCell, Reject


class RejectFile:
    def __init__(self, path: Path, secured: int) -> None:
        """What lies past the `secured` length was written after the last snapshot, and will come again."""
        self._path = path
        with path.open("a+b") as file:
            # If no line ends there, the file has been rotated since, and that length was another's.
            if not secured or os.pread(file.fileno(), 1, secured - 1) == b"\n":
                file.truncate(secured)

    def add(self, rejects: Sequence[Reject | BadCell]) -> None:
        if rejects:
            with self._path.open("ab") as file:  # opened anew, so that it can be rotated or deleted
                file.writelines(orjson.dumps(reject, option=orjson.OPT_APPEND_NEWLINE) for reject in rejects)

    def secure(self) -> int:
        with self._path.open("ab") as file:
            os.fsync(file.fileno())
            return file.tell()


def count_causes(path: Path) -> Counter[str]:
    with path.open("rb") as lines:
        return Counter(Reject(**orjson.loads(line)).cause for line in lines)
