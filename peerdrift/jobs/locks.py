"""Having a folder to oneself."""

import fcntl
import os
import time
from pathlib import Path

RETRY_SECONDS = 0.05


def lock_folder(folder: Path, seconds: float = 0) -> int | None:
    """Make the folder and lock it, until the descriptor is closed. None if another keeps it that long."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(descriptor)
                return None
            time.sleep(RETRY_SECONDS)
