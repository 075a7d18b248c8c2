"""What the last step stores besides alerts: verdicts, records, rejects and the run's progress."""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from peerdrift.core.arrays import State
from peerdrift.core.findings import WindowReport
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.core.windows import Window, to_iso
from peerdrift.flows.context import Context
from peerdrift.flows.job import Live, Status, retained_since
from peerdrift.flows.messages import ReadProgress, Scored, Volume
from peerdrift.state.alert_log import AlertLog
from peerdrift.state.codec import DamagedState
from peerdrift.state.database import read_facts
from peerdrift.state.history import History
from peerdrift.state.recovery import RECENT_SNAPSHOTS
from peerdrift.state.rejects import RejectFile
from peerdrift.state.verdict_rows import Portion, portions

PROGRESS_SECONDS = 0.25  # between two reports, each of which costs a transaction
# Portions of verdicts that are written at each read, and at each heartbeat. One takes under a millisecond.
PORTIONS_WHEN_BUSY, PORTIONS_WHEN_QUIET = 8, 80


class HistoryWriter:
    def __init__(self, context: Context, log: AlertLog, state: State) -> None:
        self._context, self._job, self._log = context, context.job, log
        self._history = History(self._job.history, is_draft=not self._job.is_durable)
        self._read: int = state.get("read", 0)  # the rows that the history is known to cover
        if self._job.is_durable and read_facts(self._job.history).get("rows", {}).get("read", 0) < self._read:
            raise DamagedState("it is older than the snapshot, so it lacks alerts", self._job.history)
        self._rejects = RejectFile(self._job.folder / "rejects.jsonl", state.get("rejects", 0))
        self._bad_cells = RejectFile(self._job.folder / "bad_cells.jsonl", state.get("bad_cells", 0))
        self._progress: ReadProgress | None = None
        # What is left of the last verdicts. Those that a replay finds in a checkpoint lie before its range.
        self._unwritten: deque[Iterator[Portion]] = deque()
        if self._job.is_durable:
            self._unwritten.append(map(self._restored, state.get("unwritten", ())))
        self._unwritten_window: Window | None = None
        self._volumes: dict[Window, int] = {}
        self._closed: set[Window] = set()
        self._latencies: list[float] = []
        self._reported_at = 0.0
        self._stored: Status | None = None
        # The event clock and the length of the alert log at the last snapshots.
        self._snapshots: deque[tuple[int | None, int]] = deque([(None, 0)], RECENT_SNAPSHOTS)

    def take_progress(self, progress: ReadProgress) -> None:
        if time.monotonic() > self._reported_at + PROGRESS_SECONDS:
            self._report()
        is_quiet = self._progress and self._progress.status == progress.status
        self._write_verdicts(PORTIONS_WHEN_QUIET if is_quiet else PORTIONS_WHEN_BUSY)
        self._progress = progress
        self._rejects.add([fault for fault in progress.faults if isinstance(fault, Reject)])
        self._bad_cells.add([fault for fault in progress.faults if isinstance(fault, BadCell)])

    def count(self, volume: Volume) -> None:
        if self._job.covers(volume.window.start):
            self._volumes[volume.window] = volume.records

    def close_window(self, window: Window) -> None:
        self._closed.add(window)

    def withdraw(self, start: int) -> None:
        self._write_verdicts()
        self._report()
        self._history.forget_from(start)

    def add_records(self, scored: Scored) -> None:
        assert self._progress
        self._latencies.append(time.monotonic() - self._progress.read_at)
        if scored.flagged or scored.oddest:
            expiring = bool(self._job.settings.state.retention)
            self._history.add_records(scored.flagged, scored.oddest, expiring=expiring)
        if self._job.scores:
            with self._job.scores.open("ab") as file:
                file.writelines(scored.scores)

    def add_verdict(self, population: str, report: WindowReport) -> None:
        assert report.verdict
        window = report.verdict.window
        if not self._job.covers(window.start):
            return
        if window != self._unwritten_window:  # a backlog must not pile up verdicts
            self._write_verdicts()
        self._unwritten.append(portions(population, report))
        self._unwritten_window = window

    def state(self) -> State:
        self._report()  # a checkpoint is named for the history's clock, which must not be behind the snapshot
        self._forget()
        unwritten = list(self._take_portions())
        self._unwritten.append(iter(unwritten))
        return {
            "rejects": self._rejects.secure(),
            "bad_cells": self._bad_cells.secure(),
            "unwritten": unwritten,
            "read": self._read,
        }

    def close(self) -> None:
        self._write_verdicts()
        self._report()
        self._history.close()

    def _restored(self, saved: list[Any]) -> Portion:
        portion = Portion(*saved)
        return portion._replace(field=portion.field or self._job.settings.fields.entity)

    def _take_portions(self) -> Iterator[Portion]:
        while self._unwritten:
            if portion := next(self._unwritten[0], None):
                yield portion
            else:
                self._unwritten.popleft()

    def _write_verdicts(self, most: int | None = None) -> None:
        if self._unwritten:
            self._history.add_portions(islice(self._take_portions(), most))

    def _report(self) -> None:
        if self._volumes:
            self._history.count_records(self._volumes, self._closed)
        self._volumes, self._closed = {}, set()
        if not self._progress:
            return
        status = self._progress.status
        if status != self._stored:
            facts: dict[str, Any] = {
                "rows": status.rows,
                "bad_cells": status.bad_cells,
                "clock": status.clock and to_iso(status.clock),
            }
            if isinstance(self._job.task, Live):
                facts |= {"lag": status.lag, "updated_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"}
            self._history.set_facts(**facts)
            self._read = status.rows["read"]
        self._context.report(replace(status, latencies=self._latencies))
        self._stored, self._latencies, self._reported_at = status, [], time.monotonic()

    def _forget(self) -> None:
        """Only what lies behind a stored snapshot: work that a crash repeats must find its alerts there."""
        settings = self._job.settings
        self._snapshots.append(
            (self._progress.status.clock if self._progress else None, self._log.last_position())
        )
        clock, position = self._snapshots[0]
        if settings.state.retention and clock is not None:
            horizon = retained_since(settings, clock)
            self._history.forget_before(horizon)
            self._log.forget_before(to_iso(horizon), position)
