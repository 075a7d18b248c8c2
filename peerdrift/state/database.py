"""Opening the SQLite files of a state folder."""

import sqlite3
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

from peerdrift.state.codec import refuse_newer

VERSION = 1
BUSY_SECONDS = 60  # another process may be storing a large window


def connect(path: Path, tables: str) -> sqlite3.Connection:
    """Open `path`, and make those of `tables` that it lacks. `with connection:` is a transaction."""
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
    (version,) = connection.execute("pragma user_version").fetchone()
    refuse_newer(str(path), version, VERSION)
    if not version:
        _set_up(connection)
    connection.executescript(tables)
    return connection


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname.startswith("SQLITE_BUSY")


@retry(
    retry=retry_if_exception(_is_busy),
    wait=wait_random(max=0.05),
    stop=stop_after_delay(BUSY_SECONDS),
    reraise=True,
)
def _set_up(connection: sqlite3.Connection) -> None:
    """SQLite ignores its timeout when two connections change a new file's journal mode at once."""
    connection.executescript(f"pragma journal_mode = wal; pragma user_version = {VERSION}")
