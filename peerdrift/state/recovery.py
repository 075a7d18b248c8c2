"""The folder of Bytewax's snapshots, and the checkpoints: copies of it that a replay can start from."""

import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

PARTITION = "part-0.sqlite3"  # Bytewax's name for the first partition, and the only one here


@dataclass(frozen=True)
class Recovery:
    folder: Path

    @property
    def partition(self) -> Path:
        return self.folder / PARTITION

    def seen_by(self, leader: bool) -> Path:
        """Only the leader sees the partition, so every worker's snapshots are stored on its host."""
        folder = self.folder if leader else self.folder / "none"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def enlarge_pages(self) -> None:
        """The stream waits while a snapshot is written, and these pages take a third of the time."""
        with closing(sqlite3.connect(self.partition)) as snapshots:
            snapshots.executescript("pragma journal_mode = delete; pragma page_size = 65536; vacuum")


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
        self._staged.unlink(missing_ok=True)
        with closing(sqlite3.connect(recovery.partition, timeout=60)) as snapshots:
            snapshots.execute("vacuum into ?", (str(self._staged),))

    def keep(self, clock: int, most: int, *, and_first: bool) -> None:
        self._staged.replace(self._folder / f"{clock}.sqlite3")
        for path in list(self._all().values())[and_first : -most or None]:
            path.unlink()

    def restore_before(self, stamp: int, recovery: Recovery) -> int | None:
        """Make the latest checkpoint before `stamp` the content of `recovery`, and give its clock."""
        kept = self._all()
        clock = max((clock for clock in kept if clock < stamp), default=None)
        if clock is not None:
            recovery.folder.mkdir()
            shutil.copyfile(kept[clock], recovery.partition)
        return clock

    @property
    def _staged(self) -> Path:
        return self._folder / "staged"

    def _all(self) -> dict[int, Path]:
        return dict(sorted((int(path.stem), path) for path in self._folder.glob("*.sqlite3")))
