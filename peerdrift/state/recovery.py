"""Bytewax's database of snapshots. It has no interface to them, so this file alone knows its tables."""

import pickle
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from peerdrift.state import codec
from peerdrift.state.database import (
    BUSY_SECONDS,
    check_integrity,
    connect_to_read,
    naming_damage,
    remove_database,
)
from peerdrift.state.migrations.blobs import LONGEST_POINTER, BlobStore, blob_name

PARTITION = "part-0.sqlite3"  # Bytewax's name for the first partition, and the only one here
BLOBS = "annex"
OWNER_ONLY = 0o700  # snapshots hold the events' values, and Bytewax unpickles them
RECENT_SNAPSHOTS = 3  # when a step takes its third snapshot, Bytewax has surely stored the first
LONG_LOG = 2 * 2**20  # bytes
MOSTLY_FREE = 0.75  # the share of free pages that is worth a vacuum; about half is usual

# Each key's last state before the first epoch that some worker has not finished.
RESUMED = """
with last as (select * from exs order by ex_num desc limit 1)
select ser_change from snaps join (
    select rowid as row, max(snap_epoch) from snaps where snap_epoch < (
        select iif(count(worker_index) = worker_count, min(worker_frontier), resume_epoch)
        from last left join fronts using (ex_num)
    ) group by step_id, state_key
) on snaps.rowid = row where length(ser_change) <= ?
"""
# Bytewax keeps a tombstone for every key that it has discarded, such as those of each closed window.
# One commit after it has deleted such a key's states, the tombstone hides nothing.
DROP_TOMBSTONES = """
create trigger if not exists drop_tombstones after update on commits begin
    delete from snaps where ser_change is null and snap_epoch <= old.commit_epoch;
end
"""


@dataclass(frozen=True)
class Snapshots:
    """The database with the files that it points to: the live one, or a checkpoint."""

    path: Path
    blobs: BlobStore

    def verify(self) -> None:
        """Raise `DamagedState` unless all that a run would resume from is sound."""
        check_integrity(self.path)
        with naming_damage(self.path), closing(connect_to_read(self.path)) as db:
            for stored in _resumed(db):
                codec.verify(stored)
                self.blobs.get(stored)

    def keys(self, step_id: str) -> list[str]:
        """All that may hold a state in that step."""
        with closing(connect_to_read(self.path)) as db:
            query = "select distinct state_key from snaps where step_id like ?"
            return [key for (key,) in db.execute(query, (f"%.{step_id}",))]

    def copy_to(self, other: "Snapshots") -> None:
        """It is consistent even while a run writes."""
        with closing(sqlite3.connect(self.path, BUSY_SECONDS)) as db:
            db.execute("vacuum into ?", (str(other.path),))
        with closing(sqlite3.connect(other.path)) as db:
            for stored in _resumed(db, LONGEST_POINTER):
                if name := blob_name(stored):
                    (other.blobs.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(self.blobs.folder / name, other.blobs.folder / name)

    def move_to(self, other: "Snapshots") -> None:
        """The database goes last, so it never appears without its files."""
        other.remove()
        if self.blobs.folder.exists():
            self.blobs.folder.replace(other.blobs.folder)
        self.path.replace(other.path)

    def remove(self) -> None:
        remove_database(self.path)
        shutil.rmtree(self.blobs.folder, ignore_errors=True)


@dataclass(frozen=True)
class Recovery:
    """The folder that Bytewax is given."""

    folder: Path

    @property
    def partition(self) -> Path:
        return self.folder / PARTITION

    @property
    def blobs(self) -> BlobStore:
        return BlobStore(self.folder / BLOBS)

    @property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.partition, self.blobs)

    def seen_by(self, leader: bool) -> Path:
        """Only the leader sees the partition, so every worker's snapshots are stored on its host."""
        self.folder.mkdir(OWNER_ONLY, exist_ok=True)
        folder = self.folder if leader else self.folder / "none"
        folder.mkdir(exist_ok=True)
        return folder

    def tune(self) -> None:
        """Keep it from growing, and give it large pages, which take a third of the time to write."""
        with closing(sqlite3.connect(self.partition, BUSY_SECONDS)) as db:
            db.execute(DROP_TOMBSTONES)
            query = "select * from pragma_page_size, pragma_page_count, pragma_freelist_count"
            page_size, pages, free = db.execute(query).fetchone()
            if page_size < 2**16 or free > MOSTLY_FREE * pages:
                db.executescript(f"pragma journal_mode = delete; pragma page_size = {2**16}; vacuum")

    def checkpoint_log(self) -> None:
        """Let its write-ahead log start over. SQLite alone waits for 1,000 pages, which are 65 MB."""
        with suppress(FileNotFoundError):
            if Path(f"{self.partition}-wal").stat().st_size > LONG_LOG:
                with closing(sqlite3.connect(self.partition, BUSY_SECONDS)) as db:
                    db.execute("pragma wal_checkpoint(passive)")

    def drop_blobs(self) -> None:
        """Once no snapshot points to them."""
        if self.blobs.folder.exists():
            with closing(connect_to_read(self.partition)) as db:
                if not any(blob_name(stored) for stored in _resumed(db, LONGEST_POINTER)):
                    shutil.rmtree(self.blobs.folder)


def _resumed(db: sqlite3.Connection, longest: int = 2**31) -> Iterator[bytes]:
    """The states that a run would resume from."""
    for (pickled,) in db.execute(RESUMED, (longest,)):
        try:
            stored = pickle.loads(pickled)
        except Exception:  # a broken pickle can raise nearly anything
            raise codec.DamagedState("a snapshot cannot be read") from None
        if stored is not None:
            yield stored
