"""What a sink's thread needs of the place that its alerts go to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from peerdrift.alerts import Alert
from peerdrift.errors import PeerdriftError
from peerdrift.state.alert_log import AlertLog, Cursor, Entry

PAGE = 500  # entries read from the log at once: bounds memory, and what a crash can repeat


class Undelivered(PeerdriftError):
    """A later try may succeed. Any other error from a receiver ends its sink."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Bookmark:
    """One sink's cursor, stored whenever it moves."""

    def __init__(self, log: AlertLog, key: str) -> None:
        self._log, self._key = log, key
        self.position, self.note = log.cursor(key)

    def move(self, position: int, note: str) -> None:
        if (position, note) != (self.position, self.note):
            self._log.move_cursor(self._key, Cursor(position, note))
            self.position, self.note = position, note


class Receiver(ABC):
    """No message of its errors holds a secret."""

    batch_size = PAGE
    rest_seconds = 0.0  # between two batches

    def prepare(self) -> None:  # noqa: B027  # most receivers need nothing
        """Called once, before the first batch."""

    @abstractmethod
    def send(self, entries: Sequence[Entry], bookmark: Bookmark) -> None:
        """Return only when all have arrived. A receiver that avoids repeats keeps a note in the bookmark."""

    @abstractmethod
    def check(self) -> str:
        """Try it without sending an alert, and say what was found."""

    def close(self) -> None:  # noqa: B027
        """Release connections."""


def link(dashboard_url: str, alert: Alert) -> str:
    return f"{dashboard_url.rstrip('/')}/#/alerts/{alert.id}" if dashboard_url else ""
