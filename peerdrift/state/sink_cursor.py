"""One sink's place in the alert log: its cursor, and the entries behind it that it has to send again."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from peerdrift.config.sinks import Sink
from peerdrift.core.alerts import Alert
from peerdrift.core.risk import SEVERITY_STEPS
from peerdrift.state.alert_log import Entry, Offset
from peerdrift.state.database import HistoryConnection

STORY = "coalesce(alerts.story, alerts.id)"
WANTED = "position > :after and notify and wanted(type, score, risk)"
NOT_PAGED = f"""not exists (
    select 1 from paged join alerts told on told.position = alert
    where sink = :sink and paged.story = {STORY} and alert != alerts.position
        and severity_rank(told.risk) >= severity_rank(alerts.risk)
)"""


class SinkCursor(HistoryConnection):
    """It gives only the entries that the sink wants. Every change is stored at once.

    A sink that pages gets one alert of each story, and another only if that has a higher severity. What
    counts is what it was really sent, so a story is not hidden by an alert that was refused, or that came
    before the sink was added or its filter was widened.
    """

    def __init__(self, history: Path, key: str, sink: Sink) -> None:
        super().__init__(history)
        self._key, self._pages = key, sink.pages
        self._db.create_function("wanted", 3, sink.wants, deterministic=True)
        self._db.create_function("severity_rank", 1, _severity_rank, deterministic=True)
        self._wanted = f"{WANTED} and {NOT_PAGED}" if sink.pages else WANTED
        self._story = STORY if sink.pages else "position"  # otherwise each alert stands alone
        row = self._db.execute("select position, note from cursors where sink = ?", (key,)).fetchone()
        self.position, self.note = Offset(*row or ())

    def move(self, position: int, note: str | None = None) -> None:
        note = self.note if note is None else note
        if (position, note) != (self.position, self.note):
            self._write("replace into cursors values (?, ?, ?)", [(position, note)])
            self.position, self.note = position, note

    def next_batch(self, limit: int) -> list[Entry]:
        """If there is none, the cursor passes what the sink does not want."""
        (newest,) = self._db.execute("select coalesce(max(position), 0) from alerts").fetchone()
        batch = self.entries(self.position, limit)
        if not batch:
            self.move(max(newest, self.position))
        return batch

    def entries(self, after: int, limit: int) -> list[Entry]:
        """Of the alerts of one story that wait together, the gravest stands for all."""
        gravest: dict[object, Entry] = {}
        for story, position, body in self._select(f"{self._story}, position, body", after):
            entry = Entry(position, Alert.from_json(body))
            gravest[story] = max(gravest.get(story, entry), entry, key=lambda each: each.alert.severity_rank)
            if len(gravest) == limit:
                break
        return sorted(gravest.values())

    def count_waiting(self) -> int:
        return int(next(self._select(f"count(distinct {self._story})", self.position))[0])

    def record_delivery(self, entries: Iterable[Entry]) -> None:
        if self._pages:
            rows = [(alert.story or alert.id, position) for position, alert in entries]
            self._write("replace into paged values (?, ?, ?)", rows)

    def set_aside(self, entry: Entry) -> None:
        self._write("replace into refused values (?, ?)", [(entry.position,)])

    def release(self, entry: Entry) -> None:
        """It is no longer set aside."""
        self._write("delete from refused where sink = ? and position = ?", [(entry.position,)])

    def count_refused(self) -> int:
        return int(next(self._select("count(*)", 0, among="refused"))[0])

    def next_refused(self, after: int) -> Entry | None:
        row = next(self._select("position, body", after, among="refused"), None)
        return Entry(row[0], Alert.from_json(row[1])) if row else None

    def activate(self, entries: Iterable[Entry], since: float) -> None:
        self._write("replace into active values (?, ?, ?)", [(entry.position, since) for entry in entries])

    def deactivate(self, before: float) -> None:
        self._write("delete from active where sink = ? and since < ?", [(before,)])

    def active(self, after: int, limit: int) -> list[tuple[Entry, float]]:
        """The next active entries, each with the time since which it is."""
        rows = islice(self._select("position, body, since", after, among="active"), limit)
        return [(Entry(position, Alert.from_json(body)), since) for position, body, since in rows]

    def _select(self, columns: str, after: int, among: str = "") -> Iterator[Any]:
        """The wanted alerts in order: all, or those that the table `among` lists for this sink."""
        rows = f"{among} join alerts using (position) where sink = :sink and" if among else "alerts where"
        query = f"select {columns} from {rows} {self._wanted} order by position"
        return self._db.execute(query, {"sink": self._key, "after": after})

    def _write(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        with self._db:
            self._db.executemany(statement, [(self._key, *row) for row in rows])


def _severity_rank(risk: float | None) -> int:
    return bisect_right(SEVERITY_STEPS, risk or 0)
