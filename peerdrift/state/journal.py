"""The journal in history.db: each decision that depended on the wall clock or on a user.

A decision is written before it takes effect. Recovery and replay then repeat it at the same rows.
"""

from dataclasses import dataclass, field
from pathlib import Path

import orjson

from peerdrift.state.database import connect

TABLES = "create table if not exists journal (number integer primary key, decision text not null);"


@dataclass(frozen=True, slots=True)
class Decision:
    wake: list[str] = field(default_factory=list)  # partitions that hold back the clock from here on
    rest: list[str] = field(default_factory=list)  # partitions that no longer do
    confirm: list[str] = field(default_factory=list)  # partitions whose doubtful stamps are believed
    flush: int | None = None  # rows up to this stamp stop waiting
    feedback: int | None = None  # the number of a label or a silence
    alert: str | None = None  # about the pipeline's health, as JSON
    # Where it took effect: the rows read of each partition that has moved since the decision before.
    counts: dict[str, int] = field(default_factory=dict)


class Journal:
    def __init__(self, path: Path) -> None:
        self._db = connect(path, TABLES)

    def get(self, number: int) -> Decision | None:
        row = self._db.execute("select decision from journal where number = ?", (number,)).fetchone()
        return Decision(**orjson.loads(row[0])) if row else None

    def write(self, number: int, decision: Decision) -> None:
        with self._db:
            self._db.execute("insert into journal values (?, ?)", (number, orjson.dumps(decision).decode()))

    def close(self) -> None:
        self._db.close()
