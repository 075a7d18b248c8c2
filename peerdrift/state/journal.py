"""The journal in history.db: each decision that depended on the wall clock or on a user.

A decision is written before it takes effect. Recovery and replay then repeat it at the same rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

import orjson

from peerdrift.core.arrays import State
from peerdrift.core.windows import LATEST, Window
from peerdrift.state.codec import decode, encode
from peerdrift.state.database import HistoryConnection, reading_uri, up_to_date

COPIED = ("origin", "journal", "reached", "stragglers", "feedback")  # the tables that a replay follows

Progress = tuple[int, bytes | None]  # a number of decisions, and the source's positions with them


@dataclass(frozen=True, slots=True)
class Decision:
    wake: list[str] = field(default_factory=list)  # partitions that hold back the watermark from here on
    rest: list[str] = field(default_factory=list)  # partitions that no longer do
    forget: list[str] = field(default_factory=list)  # partitions that the source no longer has
    flush: int | None = None  # rows up to this stamp stop waiting
    drain: bool = False  # and so do the rest, whose stamps are not believed
    look: bool = False  # the source has been silent past the time of the next look
    rewind: int | None = None  # the watermark was wrong, and goes back to here
    present: int | None = None  # the wall clock, which tells a stamp from the future
    feedback: int | None = None  # the number of a label or a silence
    alert: str | None = None  # about the pipeline's health, as JSON
    # Where it took effect: the rows read of each partition that has moved since the decision before.
    counts: dict[str, int] = field(default_factory=dict)


class Journal(HistoryConnection):
    def origin(self) -> State | None:
        """The source's earliest positions that are still needed. At first, the first run began there."""
        row = self._db.execute("select positions from origin").fetchone()
        return decode(row[0]) if row else None

    def begin(self, positions: State) -> None:
        with self._db:
            self._db.execute("insert into origin values (?)", (encode(positions),))

    def get(self, number: int) -> Decision | None:
        row = self._db.execute("select decision from journal where number = ?", (number,)).fetchone()
        if row is None:
            return None
        decision = orjson.loads(row[0])
        decision.pop("confirm", None)  # 0.2.0 held a doubted stamp back until this released it
        return Decision(**decision)

    def last_rewind(self, before: int) -> int:
        """The number of the last decision that took the watermark back behind that stamp, or -1."""
        query = "select coalesce(max(number), -1) from journal where json_extract(decision, '$.rewind') < ?"
        return int(self._db.execute(query, (before,)).fetchone()[0])

    def note_stragglers(self, window_starts: Iterable[int], until: int) -> None:
        """Rows of these windows have come late, when the stream was nearly at `until`."""
        with self._db:
            self._db.executemany(
                "insert into stragglers values (?, ?)"
                " on conflict (window_start) do update set until = max(until, excluded.until)",
                [(start, until) for start in window_starts],
            )

    def complete_at(self, span: Window) -> int:
        """How far the stream must come to have had every row of these windows."""
        query = "select until from stragglers where ? <= window_start and window_start < ?"
        return max([span.end, *(until for (until,) in self._db.execute(query, span))])

    def write(self, number: int, decision: Decision) -> None:
        with self._db:
            self._db.execute("insert into journal values (?, ?)", (number, orjson.dumps(decision).decode()))

    def reach(self, number: int, counts: dict[str, int]) -> None:
        """Alerts are about to go out that rest on these rows having been read before decision `number`."""
        with self._db:
            decision = orjson.dumps(Decision(counts=counts)).decode()
            self._db.execute("replace into reached values (1, ?, ?)", (number, decision))

    def seal(self) -> None:
        """After a crash, no new decision may come before the rows whose alerts are already out."""
        with self._db:
            self._db.execute("insert or ignore into journal select number, decision from reached")

    def secure(self, number: int, positions: State) -> None:
        """A stored snapshot has taken in the decisions before this one, and the rows before these places."""
        with self._db:
            query = "update journal_secured set number = ?1, positions = ?2 where number != ?1"
            self._db.execute(query, (number, encode(positions)))

    def secured(self) -> Progress:
        progress: Progress = self._db.execute("select number, positions from journal_secured").fetchone()
        return progress

    def pin(self, checkpoint: int, progress: Progress) -> None:
        """The checkpoint with this clock needs nothing from before that."""
        with self._db:
            self._db.execute("insert or ignore into journal_pins values (?, ?, ?)", (checkpoint, *progress))

    def trim(self, checkpoints: list[int]) -> None:
        """Drop what neither a recovery nor a replay from these checkpoints needs. The last decision stays."""
        pins = {clock: progress for clock, *progress in self._db.execute("select * from journal_pins")}
        needs = [self.secured(), *(pins.pop(clock, (0, None)) for clock in checkpoints)]
        needed, positions = min(needs, key=itemgetter(0))
        with self._db:
            self._db.executemany("delete from journal_pins where checkpoint = ?", zip(pins))
            self._db.execute("delete from stragglers where until < ?", (min(checkpoints, default=LATEST),))
            query = "delete from journal where number < min(?, (select max(number) from journal))"
            if self._db.execute(query, (needed,)).rowcount:
                self._db.execute("update origin set positions = ?", (positions,))

    def is_whole(self) -> bool:
        """Whether it can still be followed from the first row."""
        query = "select count(*) = coalesce(max(number) + 1, 0) from journal"
        return bool(self._db.execute(query).fetchone()[0])

    def copy(self, other: Path) -> None:
        """Take over another history's journal, and the feedback that it names, as of one moment."""
        with up_to_date(other) as current:
            self._db.execute("attach ? as other", (reading_uri(current),))
            with self._db:
                for table in COPIED:
                    self._db.execute(f"insert into {table} select * from other.{table}")
            self._db.execute("detach other")

    def clear(self) -> None:
        with self._db:
            for table in COPIED:
                self._db.execute(f"delete from {table}")
