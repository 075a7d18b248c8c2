"""Checkpoints: older copies of the snapshots, from which a replay or a mended run can start."""

import logging
import time
from pathlib import Path

from peerdrift.state.codec import DamagedState
from peerdrift.state.migrations.blobs import BlobStore
from peerdrift.state.recovery import BLOBS, OWNER_ONLY, Recovery, Snapshots

PER_RETENTION = 4

log = logging.getLogger(__name__)


class Checkpoints:
    """Each is named for a stamp that its event clock had not passed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def clocks(self) -> list[int]:
        """Of those that are kept, the oldest first."""
        names = (path.stem for path in self._folder.glob("*.sqlite3"))
        return sorted(int(name) for name in names if name.removeprefix("-").isdecimal())

    def age(self) -> float:
        """Seconds since the newest was taken."""
        return time.time() - max((self._at(clock).path.stat().st_mtime for clock in self.clocks()), default=0)

    def stage(self, recovery: Recovery) -> None:
        """Copy the snapshots. `keep` names the copy once the clock is known."""
        self._folder.mkdir(OWNER_ONLY, exist_ok=True)
        staged = _staged_in(self._folder)
        staged.remove()
        recovery.snapshots.copy_to(staged)

    def keep(self, clock: int, most: int, *, and_first: bool, retention: int | None) -> None:
        """Keep the `most` latest, and a few across the retention, so that all of it can be replayed.

        Any with a later clock goes: the run has since been set back, as after stamps from the future.
        """
        _staged_in(self._folder).move_to(self._at(clock))
        earlier = [other for other in self.clocks() if other <= clock]
        spread = {other * PER_RETENTION // retention: other for other in earlier[::-1]} if retention else {}
        for old in set(self.clocks()) - {*earlier[:and_first], *earlier[-most:], *spread.values()}:
            self._at(old).remove()

    def forget_before(self, stamp: int) -> None:
        """The last one before `stamp` stays, since a replay from `stamp` on starts there."""
        for old in [clock for clock in self.clocks() if clock < stamp][:-1]:
            self._at(old).remove()

    def restore_before(self, stamp: int, recovery: Recovery) -> int | None:
        """Make the latest sound checkpoint before `stamp` the content of `recovery`, and give its clock."""
        clock = self.last_sound_before(stamp)
        if clock is not None:
            staged = _staged_in(recovery.seen_by(leader=True))
            staged.remove()
            self._at(clock).copy_to(staged)
            staged.move_to(recovery.snapshots)
        return clock

    def last_sound_before(self, stamp: int) -> int | None:
        for clock in reversed([clock for clock in self.clocks() if clock < stamp]):
            try:
                self._at(clock).verify()
                return clock
            except DamagedState as damage:
                log.warning("%s That checkpoint is passed over, and may be deleted.", damage)
        return None

    def _at(self, clock: int) -> Snapshots:
        return Snapshots(self._folder / f"{clock}.sqlite3", BlobStore(self._folder / f"{clock}.{BLOBS}"))


def _staged_in(folder: Path) -> Snapshots:
    return Snapshots(folder / "staged", BlobStore(folder / f"staged.{BLOBS}"))
