"""Having a folder to oneself."""

import fcntl
import os
import stat
import time
from contextlib import suppress
from pathlib import Path

from peerdrift.errors import UsageError

RETRY_SECONDS = 0.05


def lock_folder(folder: Path, setting: str, seconds: float = 0) -> int:
    """Lock it until the descriptor is closed, after waiting at most that long. `setting` has named it.

    A folder that is missing is made, for its user alone, since it will hold the events' values.
    """
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + seconds
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                os.close(descriptor)
                raise UsageError(f"another run is using {folder}. Stop it, or change {setting}.")
            time.sleep(RETRY_SECONDS)
    except OSError as error:
        raise UsageError(f"cannot use {folder}: {error.strerror}. Change {setting}.") from None
    return descriptor


def close_to_others(folder: Path) -> None:
    """For a folder that was made beforehand. Its group keeps its rights, and one like /tmp keeps all."""
    status = folder.stat()
    if status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
        with suppress(OSError):  # some file systems have no modes
            folder.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXO)


def _try_lock(descriptor: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
