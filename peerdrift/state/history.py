"""history.db: what the pipeline found, for the dashboard, the report and `explain` to read.

Every write is keyed by event data, so that work redone after a crash changes nothing.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from sqlite3 import Connection
from typing import Any, Literal, NamedTuple, Self

import orjson

from peerdrift.core.alerts import Alert
from peerdrift.core.windows import Window, to_iso
from peerdrift.errors import UsageError
from peerdrift.state.database import HistoryConnection
from peerdrift.state.entity_block import EntityBlock, with_nulls
from peerdrift.state.verdict_rows import Portion

EXCUSED = 0.0  # the score of an odd record that is listed with the flagged ones, though it is a habit
ODDEST = 10  # records that are listed even when none is an alert
THE_ODDEST = f"(select * from oddest_records order by score desc, ordinal limit {ODDEST})"
OF_WINDOWS = ("windows", "groups", "moves", "entity_blocks")


class FlaggedRecord(NamedTuple):
    entity: str  # "" if it has none; a shared record is listed under each of its entities
    population: str
    field: str
    ordinal: int  # its place in the stream
    time: str
    score: float
    record: dict[str, Any]

    @classmethod
    def of(cls, alert: Alert, entity: str, ordinal: int) -> Self:
        field = alert.entity_field or ""
        record = {name: value for name, value in alert.evidence["record"].items() if name != field}
        return cls(entity, alert.population, field, ordinal, alert.time, alert.score, record)


class OddRecord(NamedTuple):
    ordinal: int
    row: int
    score: float
    flagged: bool
    finding: Alert


def find_history(folder: Path) -> Path:
    path = folder / "history.db"
    if not path.is_file():
        raise UsageError(f"{folder} holds no history.db. Name a scan's output or a run's state folder.")
    return path


def read_block(db: Connection, id: int) -> EntityBlock:
    query = "select names, figures, words from entity_blocks where id = ?"
    return EntityBlock(*db.execute(query, (id,)).fetchone())


class History(HistoryConnection):
    def __init__(self, path: Path, *, is_draft: bool = False) -> None:
        """A draft is thrown away after a crash, so its writes need not wait for the disk."""
        super().__init__(path)
        if is_draft:
            self._db.execute("pragma synchronous = off")

    def set_facts(self, **facts: Any) -> None:
        """What is known of the run as a whole, such as its `fields`, `window`, `rows` and `clock`."""
        with self._db:
            rows = [(name, _json(value)) for name, value in facts.items()]
            self._db.executemany("insert or replace into facts values (?, ?)", rows)

    def entity_blocks(
        self, order: Literal["asc", "desc"] = "asc"
    ) -> Iterator[tuple[str, str, str, EntityBlock]]:
        """Each with its window, population and field, and in that order."""
        query = f"""
            select id, window_start, population, field from entity_blocks
            order by 2 {order}, 3, 4, first_entity
        """
        for id, start, population, field in self._db.execute(query):
            yield start, population, field, read_block(self._db, id)

    def entity_scores(self) -> Iterator[tuple[str, str, float | None, int, str, str, float | None]]:
        """Entity, window, score, group, population, field and risk."""
        for start, population, field, block in self.entity_blocks():
            scores, risks = with_nulls(block.figures["score"]), with_nulls(block.figures["risk"])
            for name, score, group, risk in zip(
                block.names, scores, block.figures["group"].tolist(), risks, strict=True
            ):
                yield name, start, score, group, population, field, risk

    def first_window(self) -> str | None:
        start: str | None = self._db.execute("select min(window_start) from windows").fetchone()[0]
        return start

    def count_records(self, counts: Mapping[Window, int], closed: Container[Window] = ()) -> None:
        with self._db:
            self._db.executemany(
                "insert into windows values (?, ?, ?, ?) on conflict (window_start) do update"
                " set records = max(records, excluded.records), closed = closed or excluded.closed",
                [(*map(to_iso, window), count, window in closed) for window, count in counts.items()],
            )

    def add_portions(self, portions: Iterable[Portion]) -> None:
        """A verdict that comes again after a crash replaces all of the earlier one, so no blocks overlap."""
        with self._db:
            for *key, block, groups, moves in portions:
                if groups is not None and moves is not None:
                    for table in ("groups", "moves", "entity_blocks"):
                        self._db.execute(
                            f"delete from {table} where (window_start, population, field) = (?, ?, ?)", key
                        )
                    self._put("groups", 7, [(*key, *row) for row in groups])
                    self._put("moves", 7, [(*key, *row) for row in moves])
                if block:
                    self._put("entity_blocks", 9, [(None, *key, *block)])
                    self._list_entities(key, EntityBlock(*block[2:]).names)

    def add_records(
        self, flagged: Iterable[FlaggedRecord], oddest: Iterable[OddRecord], *, expiring: bool = False
    ) -> None:
        """If records expire, a lesser one is kept while it may yet outlive those that outrank it."""
        outranked = (
            f"{ODDEST} <= (select count(*) from oddest_records"
            " where ordinal > odd.ordinal and score >= odd.score)"
            if expiring
            else f"ordinal not in (select ordinal from {THE_ODDEST})"
        )
        with self._db:
            self._put("flagged_records", 7, ((*record[:-1], _json(record.record)) for record in flagged))
            self._put("oddest_records", 6, ((*r[:-1], r.finding.time, _json(r.finding)) for r in oddest))
            self._db.execute(f"delete from oddest_records as odd where {outranked}")

    def forget_before(self, stamp: int) -> None:
        """Drop the windows that ended by then, with their verdicts and records."""
        query = "select max(window_end) from windows where closed and window_end <= ?"
        (edge,) = self._db.execute(query, (to_iso(stamp),)).fetchone()
        if edge is None:
            return
        with self._db:
            self._put("facts", 2, [("kept_since", _json(edge))])
            for table in OF_WINDOWS:
                self._db.execute(f"delete from {table} where window_start < ?", (edge,))
            for table in ("flagged_records", "oddest_records"):
                self._db.execute(f"delete from {table} where time < ?", (edge.removesuffix("Z"),))
            self._db.execute("delete from entities where last_window < ?", (edge,))

    def forget_from(self, stamp: int) -> None:
        """Drop the windows that start then or later, with their verdicts."""
        edge = to_iso(stamp)
        with self._db:
            for table in OF_WINDOWS:
                self._db.execute(f"delete from {table} where window_start >= ?", (edge,))
            query = "select entity, population, field from entities where last_window >= ?"
            unlisted = set(self._db.execute(query, (edge,)))
            self._db.execute("delete from entities where last_window >= ?", (edge,))
            for start, population, field, block in self.entity_blocks("desc"):
                if names := [name for name in block.names if (name, population, field) in unlisted]:
                    self._list_entities([start, population, field], names)
                    unlisted -= {(name, population, field) for name in names}
                if not unlisted:
                    break

    def make_one_file(self) -> None:
        """Empty the write-ahead log into the database, so that the file can be moved alone."""
        self._db.execute("pragma wal_checkpoint(truncate)")

    def _list_entities(self, key: list[str], names: list[str]) -> None:
        """One statement for all is three times as fast as one for each."""
        self._db.execute(
            "insert into entities (last_window, population, field, entity)"
            f" select ?, ?, ?, column1 from (values {', '.join(['(?)'] * len(names))}) where true"
            " on conflict (entity, population, field)"
            " do update set last_window = max(last_window, excluded.last_window)",
            (*key, *names),
        )

    def _put(self, table: str, width: int, rows: Iterable[tuple[Any, ...]]) -> None:
        self._db.executemany(f"insert or replace into {table} values ({', '.join('?' * width)})", rows)


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
