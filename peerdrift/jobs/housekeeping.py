"""What a live run does off the path of the alerts: checkpoints, retention and the backlog."""

import logging
import time
from threading import Event, Thread

from peerdrift.core.windows import SECOND, span_length
from peerdrift.jobs.state_folder import StateFolder
from peerdrift.metrics import Metrics
from peerdrift.sinks.delivery import Delivery

ROUND_SECONDS = 1
FIRST_CHECKPOINT = 60  # seconds into a run; an earlier one would hold nothing new

log = logging.getLogger(__name__)


class Housekeeping:
    def __init__(self, state: StateFolder, delivery: Delivery, metrics: Metrics) -> None:
        self._state, self._delivery, self._metrics = state, delivery, metrics
        self._interval = span_length(state.settings.state.checkpoint_interval) / SECOND
        self._done = Event()
        self._thread = Thread(target=self._work, name="housekeeping", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join(ROUND_SECONDS)

    def _work(self) -> None:
        not_before, stored = time.monotonic() + min(self._interval, FIRST_CHECKPOINT), None
        while not self._done.wait(ROUND_SECONDS):
            try:
                if self._metrics.is_flowing:  # before that, a worker may need the database to itself
                    self._state.recovery.checkpoint_log()
                    self._state.recovery.drop_blobs()
                self._state.apply_retention()
                if stored != (backlog := self._delivery.backlog()):
                    self._state.set_facts(sinks=(stored := backlog))
                if time.monotonic() > not_before and self._state.checkpoints.age() > self._interval:
                    not_before = time.monotonic() + min(self._interval, FIRST_CHECKPOINT)
                    self._state.take_checkpoint()
            except Exception as error:  # none of it is worth stopping the alerts for
                log.warning("could not look after the state folder: %s", error)
