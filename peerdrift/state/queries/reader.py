"""One consistent look at a history that a live run may be writing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from peerdrift.errors import UsageError
from peerdrift.state import alert_log, feedback_log
from peerdrift.state.codec import refuse_newer
from peerdrift.state.database import BUSY_SECONDS, VERSION
from peerdrift.state.history import find_history

Row = dict[str, Any]

PAGE = 50  # rows of a list that are given unless more are asked for
MADE_ON_FIRST_USE = {"alerts": alert_log.TABLES, "feedback": feedback_log.TABLES}


class Reader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def tuples(self, query: str, /, **values: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, values).fetchall()

    def rows(self, query: str, /, **values: object) -> list[Row]:
        cursor = self._db.execute(query, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def value(self, query: str, /, **values: object) -> Any:
        """The first cell, or None."""
        return (self._db.execute(query, values).fetchone() or [None])[0]


@contextmanager
def reading(folder: Path) -> Iterator[Reader]:
    path = find_history(folder)
    # SQLite makes its side files even to read, unless it is told that nobody writes.
    is_frozen = not os.access(folder, os.W_OK) and not Path(f"{path}-wal").exists()
    uri = f"{path.absolute().as_uri()}?{'immutable=1' if is_frozen else 'mode=rw'}"
    try:
        with closing(sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS)) as connection:
            _prepare(connection, path)
            yield Reader(connection)
    except sqlite3.DatabaseError as error:
        raise UsageError(
            f"cannot read {path}: {error}. Name a scan's output or a run's state folder."
        ) from None


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    refuse_newer(str(path), connection.execute("pragma user_version").fetchone()[0], VERSION)
    present = {name for (name,) in connection.execute("select name from sqlite_master")}
    for name, tables in MADE_ON_FIRST_USE.items():
        if name not in present:
            connection.executescript(tables.replace("create table", "create temp table"))
    connection.executescript("pragma query_only = on; begin")
