"""The thread that carries the alert log to one receiver."""

import logging
from contextlib import closing
from pathlib import Path
from threading import Event, Thread

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from peerdrift.config.sinks import SinkSettings
from peerdrift.errors import PeerdriftError
from peerdrift.sinks.receiver import PAGE, Bookmark, Receiver, Undelivered
from peerdrift.sinks.receivers import receiver_for
from peerdrift.sinks.roster import key_of
from peerdrift.state.alert_log import AlertLog

logger = logging.getLogger(__name__)

BACKOFF = wait_exponential(multiplier=0.2, max=10)  # seconds: a receiver that is back hears within ten
REMIND_EVERY = 30  # failed tries, so about five minutes


class Courier(Thread):
    def __init__(self, name: str, sink: SinkSettings, history: Path, dashboard_url: str) -> None:
        super().__init__(name=name, daemon=True)  # a receiver that hangs must not hold up the exit
        self.sink, self.key = sink, key_of(sink)
        self.failure: PeerdriftError | None = None
        self._history, self._dashboard_url = history, dashboard_url
        self._news, self._finishing, self._halted = Event(), Event(), Event()
        self._failed_tries = 0

    def wake(self) -> None:
        self._news.set()

    def finish(self) -> None:
        """End once nothing is waiting."""
        self._finishing.set()
        self.wake()

    def halt(self) -> None:
        """Begin no further batch."""
        self._halted.set()
        self.finish()

    def run(self) -> None:
        try:
            with (
                closing(AlertLog(self._history)) as log,
                closing(receiver_for(self.sink, self._dashboard_url)) as receiver,
            ):
                receiver.prepare()
                self._follow(log, receiver, Bookmark(log, self.key))
        except PeerdriftError as error:
            self.failure = type(error)(f"Sink {self.name}: {error}")
        except Exception as error:  # such as a full disk under the cursor
            logger.debug("sink %s failed", self.name, exc_info=True)
            self.failure = PeerdriftError(
                f"Sink {self.name}: {error}. Mend that and run again; its alerts wait in {self._history}."
            )

    def _follow(self, log: AlertLog, receiver: Receiver, bookmark: Bookmark) -> None:
        retrying = Retrying(
            retry=retry_if_exception_type(Undelivered),
            wait=self._delay,
            sleep=self._rest,
            before_sleep=self._report,
        )
        while True:
            # In this order, no alert slips in between the last look at the log and the wait or the end.
            self._news.clear()
            finishing = self._finishing.is_set()
            while retrying(self._send_page, log, receiver, bookmark):
                pass
            if finishing:
                return
            self._news.wait()

    def _send_page(self, log: AlertLog, receiver: Receiver, bookmark: Bookmark) -> bool:
        """Whether there may be more to send."""
        page = log.pending(bookmark.position, PAGE)
        wanted = [entry for entry in page if self.sink.wants(entry.alert.type, entry.alert.score)]
        for start in range(0, len(wanted), receiver.batch_size):
            if self._halted.is_set():
                return False
            batch = wanted[start : start + receiver.batch_size]
            receiver.send(batch, bookmark)
            bookmark.move(batch[-1].position, bookmark.note)
            if self._failed_tries:
                logger.info("sink %s delivers again", self.name)
                self._failed_tries = 0
            self._rest(receiver.rest_seconds)
        if page:
            bookmark.move(page[-1].position, bookmark.note)
        return bool(page)

    def _rest(self, seconds: float) -> None:
        self._halted.wait(seconds)

    def _delay(self, tries: RetryCallState) -> float:
        tries.attempt_number = self._failed_tries + 1  # any delivery within a page starts the backoff anew
        return max(BACKOFF(tries), _cause(tries).retry_after)

    def _report(self, tries: RetryCallState) -> None:
        if self._failed_tries % REMIND_EVERY == 0:
            logger.warning("sink %s keeps its alerts and will try again: %s", self.name, _cause(tries))
        self._failed_tries += 1


def _cause(tries: RetryCallState) -> Undelivered:
    error = tries.outcome and tries.outcome.exception()
    assert isinstance(error, Undelivered)
    return error
