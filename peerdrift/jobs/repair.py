"""Damage to a state folder: a run mends what it can, and otherwise names the file and the remedy."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from peerdrift.core.windows import from_iso, to_iso
from peerdrift.errors import Crash, PeerdriftError, UsageError
from peerdrift.flows.job import ALL_TIME
from peerdrift.jobs.state_folder import RESTORE, StateFolder
from peerdrift.state.codec import DamagedState
from peerdrift.state.database import check_integrity, naming_damage, remove_database
from peerdrift.state.journal import Journal
from peerdrift.state.sqlite_store import FILE_NAME

NEARLY_FULL = 64 * 2**20  # bytes
WRITE_FAILURES = "disk is full|disk i/o error|no space left|quota exceeded|file too large"

log = logging.getLogger(__name__)


def check_state(state: StateFolder) -> None:
    """Read all that cannot be made again, and change nothing."""
    from peerdrift.sources.live.files.ledger import Ledger  # a scan has no use for it

    if state.history.exists():
        with naming_damage(state.history, RESTORE):
            check_integrity(state.history)
    _check_snapshots(state)
    Ledger(state.path, writable=False).load(0)


def mend(state: StateFolder) -> None:
    """Before a run. The history may be huge, so it is read whole only once something has failed."""
    if _check_snapshots(state):
        state.recovery.snapshots.remove()
        clock = state.checkpoints.restore_before(ALL_TIME.end, state.recovery)
        start = "its first row" if clock is None else f"the checkpoint of {to_iso(clock)}"
        log.warning("%s is lost, so the source is read again from %s", state.recovery.partition, start)
    store = state.path / FILE_NAME
    try:
        if store.exists():
            check_integrity(store)
    except DamagedState as damage:
        log.warning("%s It is filled again from the snapshot.", damage)
        remove_database(store)


def _check_snapshots(state: StateFolder) -> bool:
    """Whether they are lost, and have to be made again. Damaged ones are left for the user to look at."""
    partition = state.recovery.partition
    is_lost = not (partition.exists() and partition.stat().st_size)
    try:
        if not is_lost:
            state.recovery.snapshots.verify()
    except DamagedState as damage:
        again = f"Delete {state.recovery.folder} and run again: it is rebuilt from the source."
        raise UsageError(f"{damage} {again if _can_rebuild(state) else RESTORE}") from None
    if is_lost and state.has_begun and not _can_rebuild(state):
        raise UsageError(f"{partition} is missing or empty, and cannot be rebuilt. {RESTORE}")
    return is_lost and (state.has_begun or partition.exists())


def _can_rebuild(state: StateFolder) -> bool:
    """The rows must come again, and the history must still hold their alerts, or those would go out twice."""
    if not state.has_begun:
        return True
    if state.settings.source and state.settings.source.type == "stdin":
        return False
    clock, kept_since = state.checkpoints.last_sound_before(ALL_TIME.end), state.found.get("kept_since")
    if clock is None:
        return not (kept_since or "warm_up" in state.found)
    return not kept_since or clock >= from_iso(kept_since)


@contextmanager
def naming_the_cause(state: StateFolder) -> Iterator[None]:
    """Damage or a full disk shows as an error of SQLite, the system or Bytewax, in whichever process."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PeerdriftError) and not isinstance(error, Crash | DamagedState):
            raise
        said = " ".join(map(str, error.args)).lower()
        if shutil.disk_usage(state.path).free < NEARLY_FULL or re.search(WRITE_FAILURES, said):
            raise PeerdriftError(
                f"cannot write to {state.path}: the disk is full or failing. Make room and run again; "
                "it resumes from the last snapshot, and nothing is lost."
            ) from None
        check_state(state)
        if isinstance(error, DamagedState) and error.path:
            raise UsageError(f"{error} {RESTORE}") from None
        if isinstance(error, DamagedState):
            with naming_damage(state.history, RESTORE), Journal(state.history) as journal:
                journal.origin()
            raise PeerdriftError(  # which is all that is left
                "a generation in the reference store is damaged. Run again: the snapshot replaces it."
            ) from None
        raise
