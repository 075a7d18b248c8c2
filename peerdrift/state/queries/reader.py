"""One consistent look at a history that a live run may be writing."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import orjson

from peerdrift.errors import UsageError
from peerdrift.state.database import connect_to_read, up_to_date
from peerdrift.state.history import find_history, read_block

Row = dict[str, Any]

PAGE = 50  # rows of a list that are given unless more are asked for
CACHED_BLOCKS = 1024  # about 50 MB; a report asks for each several times
MOST_NAMES = 30_000  # SQLite limits the number of values in one query
IN_SCOPE = "population = :population and field = :field"
IN_WINDOW = f"window_start = :start and {IN_SCOPE}"


class Reader:
    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._db, self.folder = connection, folder
        self.block = lru_cache(CACHED_BLOCKS)(partial(read_block, connection))

    def tuples(self, query: str, /, **values: object) -> list[tuple[Any, ...]]:
        return self._db.execute(query, values).fetchall()

    def about(self, query: str, names: list[str]) -> list[tuple[Any, ...]]:
        """`:names` in the query stands for some of them at a time."""
        parts = (names[first : first + MOST_NAMES] for first in range(0, len(names), MOST_NAMES))
        return [
            row
            for part in parts
            for row in self._db.execute(query.replace(":names", ",".join("?" * len(part))), part)
        ]

    def rows(self, query: str, /, **values: object) -> list[Row]:
        cursor = self._db.execute(query, values)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def value(self, query: str, /, **values: object) -> Any:
        """The first cell, or None."""
        return (self._db.execute(query, values).fetchone() or [None])[0]

    def fact(self, name: str) -> Any:
        return orjson.loads(self.value("select value from facts where name = :name", name=name) or "null")

    @cached_property
    def entity_fields(self) -> list[str]:
        return self.fact("entity_fields") or []

    @cached_property
    def zone(self) -> str:
        return str((self.fact("fields") or {}).get("timezone", "UTC"))

    @property
    def first_field(self) -> str:
        return next(iter(self.entity_fields), "")

    def scope(self, population: str, field: str) -> Row:
        """Entities and groups are of one population and field. Naming no field means the first."""
        return {"population": population, "field": field or self.first_field}


@contextmanager
def reading(folder: Path) -> Iterator[Reader]:
    path = find_history(folder)
    try:
        with up_to_date(path) as current, closing(connect_to_read(current)) as connection:
            connection.execute("begin")
            yield Reader(connection, folder)
    except sqlite3.DatabaseError as error:
        raise UsageError(
            f"cannot read {path}: {error}. Name a scan's output or a run's state folder."
        ) from None
