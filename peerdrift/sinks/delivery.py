"""All sinks of a pipeline, as the pipeline sees them."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from peerdrift.config.sinks import SinkSettings
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.courier import Courier
from peerdrift.sinks.roster import enrol, name_sinks
from peerdrift.state.alert_log import AlertLog

logger = logging.getLogger(__name__)


class Delivery:
    """Start it on every run before alerts are logged, also with no sinks: a new sink begins there."""

    def __init__(self, sinks: Sequence[SinkSettings], history: Path, dashboard_url: str) -> None:
        self._history = history
        self._couriers = [
            Courier(name, sink, history, dashboard_url) for name, sink in name_sinks(sinks).items()
        ]

    def start(self) -> None:
        with closing(AlertLog(self._history)) as log:
            enrol(log, (courier.sink for courier in self._couriers))
        self._log_backlog(logging.INFO, "sink %s begins with %d alerts waiting")
        for courier in self._couriers:
            courier.start()

    def wake(self) -> None:
        """New alerts are in the log."""
        for courier in self._couriers:
            courier.wake()

    def backlog(self) -> dict[str, int]:
        """How many alerts each sink has yet to get. Any thread may ask, also after `stop`."""
        return {courier.name: courier.backlog() for courier in self._couriers}

    def stop(self, seconds: float) -> None:
        """Deliver for at most that long. What is left waits for the next run."""
        deadline = time.monotonic() + seconds
        running = [courier for courier in self._couriers if courier.is_alive()]
        for courier in running:
            courier.finish()
        for courier in running:
            courier.join(max(0, deadline - time.monotonic()))
        unfinished = [courier for courier in running if courier.is_alive()]
        for courier in unfinished:
            courier.halt()
        if unfinished:
            self._log_backlog(logging.WARNING, "sink %s has %d alerts left; the next run sends them")

    @property
    def failure(self) -> PeerdriftError | None:
        """What has ended a sink, because trying again cannot mend it."""
        return next((courier.failure for courier in self._couriers if courier.failure), None)

    def _log_backlog(self, level: int, message: str) -> None:
        for name, count in self.backlog().items():
            if count:
                logger.log(level, message, name, count)
