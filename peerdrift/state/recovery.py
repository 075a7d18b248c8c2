"""The folder of Bytewax's snapshots, and the checkpoints: copies of it that a replay can start from."""

import pickle
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from peerdrift.state.annex import LONGEST_POINTER, Annex, named_in

PARTITION = "part-0.sqlite3"  # Bytewax's name for the first partition, and the only one here


@dataclass(frozen=True)
class Recovery:
    folder: Path

    @property
    def partition(self) -> Path:
        return self.folder / PARTITION

    @property
    def annex(self) -> Annex:
        return Annex(self.folder / "annex")

    def seen_by(self, leader: bool) -> Path:
        """Only the leader sees the partition, so every worker's snapshots are stored on its host."""
        folder = self.folder if leader else self.folder / "none"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def enlarge_pages(self) -> None:
        """The stream waits while a snapshot is written, and these pages take a third of the time."""
        with closing(sqlite3.connect(self.partition)) as snapshots:
            snapshots.executescript("pragma journal_mode = delete; pragma page_size = 65536; vacuum")

    def take_in_annex(self) -> None:
        """Put the files' content in place of their names, for workers on hosts that cannot see them."""
        with closing(sqlite3.connect(self.partition)) as snapshots, snapshots:
            for row, name in _annexed(snapshots):
                state = pickle.dumps((self.annex.folder / name).read_bytes())
                snapshots.execute("update snaps set ser_change = ? where rowid = ?", (state, row))
        shutil.rmtree(self.annex.folder, ignore_errors=True)


def _annexed(snapshots: sqlite3.Connection) -> list[tuple[int, str]]:
    """The rows of Bytewax's table that point into the annex, and to what."""
    rows = snapshots.execute(
        "select rowid, ser_change from snaps where length(ser_change) <= ?", (LONGEST_POINTER,)
    )
    return [(row, name) for row, stored in rows if (name := named_in(stored))]


class Checkpoints:
    """Each is named for a stamp that its event clock had not passed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def age(self) -> float:
        """Seconds since the newest was taken."""
        return time.time() - max((path.stat().st_mtime for path in self._all().values()), default=0)

    def stage(self, recovery: Recovery) -> None:
        """Copy the snapshots, also while they are written. `keep` names the copy once the clock is known."""
        self._folder.mkdir(exist_ok=True)
        _remove(self._staged)
        with closing(sqlite3.connect(recovery.partition, timeout=60)) as snapshots:
            snapshots.execute("vacuum into ?", (str(self._staged),))
        with closing(sqlite3.connect(self._staged)) as copy:
            for _, name in _annexed(copy):
                target = _annex_of(self._staged) / name
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(recovery.annex.folder / name, target)

    def keep(self, clock: int, most: int, *, and_first: bool) -> None:
        path = self._folder / f"{clock}.sqlite3"
        _remove(path)
        if _annex_of(self._staged).exists():
            _annex_of(self._staged).replace(_annex_of(path))
        self._staged.replace(path)
        for old in list(self._all().values())[and_first : -most or None]:
            _remove(old)

    def restore_before(self, stamp: int, recovery: Recovery) -> int | None:
        """Make the latest checkpoint before `stamp` the content of `recovery`, and give its clock."""
        kept = self._all()
        clock = max((clock for clock in kept if clock < stamp), default=None)
        if clock is not None:
            recovery.folder.mkdir()
            shutil.copyfile(kept[clock], recovery.partition)
            if _annex_of(kept[clock]).exists():
                shutil.copytree(_annex_of(kept[clock]), recovery.annex.folder)
        return clock

    @property
    def _staged(self) -> Path:
        return self._folder / "staged"

    def _all(self) -> dict[int, Path]:
        return dict(sorted((int(path.stem), path) for path in self._folder.glob("*.sqlite3")))


def _annex_of(checkpoint: Path) -> Path:
    return checkpoint.with_suffix(".annex")


def _remove(checkpoint: Path) -> None:
    checkpoint.unlink(missing_ok=True)
    shutil.rmtree(_annex_of(checkpoint), ignore_errors=True)
