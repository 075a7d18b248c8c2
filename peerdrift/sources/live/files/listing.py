"""The paths that a glob stands for, and where rotation may have put them."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from peerdrift.sources.live.files.ledger import LEDGER_NAME

OWN_FILES = ("rejects.jsonl", "bad_cells.jsonl", LEDGER_NAME)  # reading them, a run would never end
DATABASE = re.compile(r"\.(db|sqlite3?)(-\w+)?$")  # closing any handle on one drops this process's locks
ROTATION = re.compile(
    r"([._-]\d[\d._T-]*|\.old)?(\.(gz|xz|bz2|zip|zstd?))?$"
)  # app.log.1, app.log-20240131.gz
ESCAPED = re.compile(r"\[([*?[])\]")  # what glob.escape writes


class Listed(NamedTuple):
    path: str
    status: os.stat_result
    matched: bool = False  # by the glob itself


def before_rotation(path: str) -> str:
    """
    >>> before_rotation("web/app.log-20240131.gz"), before_rotation("app-2.jsonl")
    ('web/app.log', 'app-2.jsonl')
    """
    return ROTATION.sub("", path, count=1)


class Listing:
    def __init__(self, pattern: Path, state_dir: Path | None) -> None:
        self._pattern = Path(os.path.normpath(pattern / "*" if pattern.name == "**" else pattern))
        fixed = takewhile(lambda part: not glob.has_magic(ESCAPED.sub("", part)), self._pattern.parent.parts)
        self.root = Path(ESCAPED.sub(r"\1", str(Path(*fixed))))
        self.shown = ESCAPED.sub(r"\1", str(pattern))
        self._state_dir = state_dir.resolve() if state_dir else None

    def relative(self, path: str) -> str:
        """A name that stays the same when the whole folder is moved."""
        return os.path.relpath(path, self.root).encode(errors="replace").decode()

    def matches(self) -> Iterator[Listed]:
        """The glob's files, and those that are named like a rotation of one."""
        wanted = self._pattern.name
        pattern = str(self._pattern) if wanted.endswith("*") else f"{self._pattern}*"
        for path, status, _ in self._files(glob.iglob(pattern, recursive=True)):  # noqa: PTH207
            name = path.rpartition(os.sep)[2]
            if (matched := fnmatchcase(name, wanted)) or fnmatchcase(before_rotation(name), wanted):
                yield Listed(path, status, matched)

    def near(self, names: Iterable[str]) -> Iterator[Listed]:
        """Where files that had these relative names may be now: beside their place, or one folder down."""
        patterns = set()
        for name in names:
            folder = glob.escape(str((self.root / name).parent))
            stem = glob.escape(Path(name).name.partition(".")[0])
            patterns |= {f"{folder}/*", f"{folder}/*/{stem}.*"}
        for pattern in sorted(patterns):
            yield from self._files(map(os.path.normpath, glob.iglob(pattern)))  # noqa: PTH207

    def _files(self, paths: Iterable[str]) -> Iterator[Listed]:
        in_state_dir = cache(lambda folder: Path(folder).resolve() == self._state_dir)
        for path in paths:
            folder, _, name = path.rpartition(os.sep)
            if DATABASE.search(name) or (name.startswith(OWN_FILES) and in_state_dir(folder)):
                continue
            with suppress(OSError):
                if stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116
                    yield Listed(path, status)
