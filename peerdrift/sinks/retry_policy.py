"""Which alerts go to a receiver next.

They go in the order of the log. One that the receiver refuses is set aside only if it is refused again after
another was taken, so a wrong URL or token never moves the cursor. What is set aside is tried until it goes.
"""

import logging
import time
from collections.abc import Sequence
from threading import Event

from peerdrift.metrics import REFUSED
from peerdrift.sinks.receiver import Receiver, Refused
from peerdrift.state.alert_log import Entry
from peerdrift.state.sink_cursor import SinkCursor

logger = logging.getLogger(__name__)

TRIALS = 10  # refusals in one go, so that a receiver that refuses all is not flooded


class Halted(Exception):
    """The pipeline is stopping, and no further batch may begin."""


class RetryPolicy:
    def __init__(self, name: str, receiver: Receiver, cursor: SinkCursor, halted: Event) -> None:
        self._name, self._receiver, self._cursor, self._halted = name, receiver, cursor, halted
        self._free_at = 0.0  # when the receiver has had its rest
        self._refusals = 0  # since the last delivery
        self._tried = self._retried = 0  # the positions at which the last trials ended: ahead, and set aside
        if count := self._count_refused():
            logger.warning("sink %s begins with %d alerts that its receiver has refused", name, count)

    def advance(self) -> bool:
        """Deliver the next batch, and say whether there was one."""
        self.rest()  # first, so that the batch holds what arrives meanwhile
        if not (batch := self._cursor.next_batch(self._receiver.batch_size)):
            return False
        try:
            self._send(batch)
        except Refused as refusal:
            self._refusals += 1
            if self._refusals <= refusal.patience or not (taken := self._find_taken()):
                raise
            self._sort_out(max(taken.position, batch[-1].position), taken)
        else:
            self._cursor.move(batch[-1].position)
        return True

    def revisit(self) -> None:
        """Send again from behind the cursor: reminders, and in turn the alerts that were set aside."""
        self._receiver.remind(self._cursor)
        refusals = 0
        while entry := self._cursor.next_refused(self._retried):
            self._retried = entry.position
            if not self._refusal_of(entry):
                self._cursor.release(entry)
                self._count_refused()
            elif (refusals := refusals + 1) == TRIALS:
                return
        self._retried = 0

    def rest(self, seconds: float = 0) -> None:
        """Wait that long, or as long as the receiver needs between two batches."""
        if self._halted.wait(max(seconds, self._free_at - time.monotonic())):
            raise Halted

    def _find_taken(self) -> Entry | None:
        """Try waiting alerts singly until one is taken. The next search goes on where this one gave up."""
        trials = self._cursor.entries(max(self._tried, self._cursor.position), TRIALS)
        taken = next((entry for entry in trials if not self._refusal_of(entry)), None)
        self._tried = trials[-1].position if len(trials) == TRIALS and not taken else 0
        return taken

    def _sort_out(self, last: int, taken: Entry) -> None:
        """The receiver has just taken an alert, so what it refuses now is about each alert itself."""
        while self._cursor.position < last and (batch := self._cursor.next_batch(1)):
            [entry] = batch
            if entry.position != taken.position and (refusal := self._refusal_of(entry)):
                self._cursor.set_aside(entry)
                self._count_refused()
                logger.warning(
                    "sink %s sets alert %s aside, and keeps trying it: %s",
                    self._name,
                    entry.alert.id,
                    refusal,
                )
            self._cursor.move(entry.position)

    def _refusal_of(self, entry: Entry) -> Refused | None:
        self.rest()
        try:
            self._send([entry])
        except Refused as refusal:
            return refusal
        return None

    def _send(self, entries: Sequence[Entry]) -> None:
        try:
            self._receiver.send(entries, self._cursor)
        finally:
            self._free_at = time.monotonic() + self._receiver.rest_seconds
        self._cursor.record_delivery(entries)
        self._refusals = 0

    def _count_refused(self) -> int:
        REFUSED.labels(self._name).set(count := self._cursor.count_refused())
        return count
