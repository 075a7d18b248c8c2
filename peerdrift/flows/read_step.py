"""The first step: it reads the source through the sequencer, no faster than the last step keeps up."""

import time
from collections import Counter, deque
from collections.abc import Iterator

from peerdrift.core.arrays import State
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.flows.context import Context
from peerdrift.flows.job import Live, Scan, Status
from peerdrift.flows.messages import ReadProgress
from peerdrift.flows.open_reader import open_reader
from peerdrift.flows.outbox import Outbox, Routed
from peerdrift.flows.router import Router
from peerdrift.flows.sharding import plan
from peerdrift.ordering.marks import Block, Mark
from peerdrift.ordering.sequencer import Sequencer
from peerdrift.state.codec import decode, encode
from peerdrift.state.recovery import RECENT_SNAPSHOTS

ROWS_IN_FLIGHT = 200_000  # Bytewax itself holds a source back only at the end of an epoch
NUMBERS_IN_FLIGHT = 20_000_000  # which wide rows reach first
READS_IN_FLIGHT = 64  # bounds the messages under way when reads are small
HEARTBEAT_SECONDS = 0.3  # between reports when nothing happens
SHORT_NAP, LONG_NAP = 0.004, 0.025  # between looks at a source that has just spoken, and at one that has not


class ReadStep:
    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._context, job = context, context.job
        state = decode(saved) if saved else {}
        lateness = job.settings.window.lateness
        self._sequencer = Sequencer(
            job.settings.windows,
            lateness,
            job.batch_size,
            watch=job.reads_source,
            scores_records=job.scores_records,
        )
        self._outbox = Outbox()
        self._router = Router(job, self._outbox, state.get("router"))
        if state:
            self._sequencer.restore(state["sequencer"])
        if not job.is_durable:
            self._sequencer.outcomes.subtract(Counter(self._sequencer.outcomes))  # a replay counts its own
            self._sequencer.bad_cells.clear()
        self._reader = open_reader(job, self._sequencer, state.get("reader"), context.pool)
        self._most_rows = min(ROWS_IN_FLIGHT, NUMBERS_IN_FLIGHT / max(1, len(job.settings.fields.numbers)))
        self._in_flight: deque[tuple[int, int]] = deque()  # each read's next sequence number and rows
        self._positions: deque[State] = deque(maxlen=RECENT_SNAPSHOTS)
        self._last_sent = self._last_mark = 0.0
        self._beginning = self._begin()
        context.afterwards.callback(self._finish)

    @property
    def finished(self) -> bool:
        return self._reader.finished or self._context.stopping.is_set()

    def poll(self) -> list[Routed]:
        if next(self._beginning, True) and not self._is_congested():
            self._read()
        return self._outbox.take() + self._context.pool.take()

    def save(self) -> bytes:
        reader = self._reader.state()
        if reader:
            self._positions.append(reader["positions"])
            if len(self._positions) == RECENT_SNAPSHOTS:
                self._reader.source.acknowledge(self._positions[0])
        return encode(
            {"sequencer": self._sequencer.state(), "router": self._router.state(), "reader": reader}
        )

    def _begin(self) -> Iterator[None]:
        """It yields until the other workers have answered."""
        self._router.begin((yield from plan(self._context)))

    def _read(self) -> None:
        pushes = self._sequencer.pushes
        marks = list(self._reader.poll(self._context.job.batch_size))
        now = time.monotonic()
        if marks or self._reader.finished or pushes != self._sequencer.pushes:
            self._last_mark = now
        elif now < self._last_sent + HEARTBEAT_SECONDS:
            if not (self._in_flight or self._context.pool.is_busy):
                time.sleep(SHORT_NAP if now < self._last_mark + 1 else LONG_NAP)
            return
        self._last_sent = now
        self._send(marks, now)

    def _is_congested(self) -> bool:
        while self._in_flight and self._in_flight[0][0] <= self._context.settled:
            self._in_flight.popleft()
        return (
            len(self._in_flight) >= READS_IN_FLIGHT or sum(n for _, n in self._in_flight) >= self._most_rows
        )

    def _send(self, marks: list[Mark], now: float) -> None:
        faults = [mark for mark in marks if isinstance(mark, Reject | BadCell)]
        self._outbox.to_alerts(ReadProgress(faults, self._status(), self._reader.reached(), now))
        self._router.route((m for m in marks if not isinstance(m, Reject | BadCell)), self._context.settled)
        if self._reader.finished and isinstance(self._context.job.task, Scan):
            self._router.end()
        rows = sum(len(mark.events) for mark in marks if isinstance(mark, Block))
        self._in_flight.append((self._outbox.numbered, rows + len(faults)))

    def _status(self) -> Status:
        sequencer = self._sequencer
        rows = {"read": sequencer.outcomes.total(), **sequencer.outcomes}
        if isinstance(self._context.job.task, Live):
            rows["waiting"] = sequencer.waiting
        return Status(
            rows, sequencer.clock, self._reader.source.lag(), dict(sequencer.bad_cells.most_common())
        )

    def _finish(self) -> None:
        if self._positions:
            self._reader.source.acknowledge(self._positions[-1])
        self._reader.source.close()
