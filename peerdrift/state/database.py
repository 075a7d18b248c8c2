"""Opening the SQLite files of a state folder."""

import sqlite3
from pathlib import Path

from peerdrift.state.codec import refuse_newer

VERSION = 1
BUSY_SECONDS = 60  # another process may be storing a large window


def connect(path: Path, tables: str) -> sqlite3.Connection:
    """Open `path`, and make those of `tables` that it lacks. `with connection:` is a transaction."""
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
    (version,) = connection.execute("pragma user_version").fetchone()
    refuse_newer(str(path), version, VERSION)
    if not version:
        connection.executescript(f"pragma journal_mode = wal; pragma user_version = {VERSION}")
    connection.executescript(tables)
    return connection
