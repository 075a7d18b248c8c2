"""What the ordered stream is made of."""

from dataclasses import dataclass

from peerdrift.core.alerts import Alert
from peerdrift.core.events import Events
from peerdrift.core.feedback import Feedback
from peerdrift.core.rejects import BadCell, Reject
from peerdrift.core.windows import Window


@dataclass(frozen=True, slots=True)
class Block:
    """The next events of the stream, which stands in `window`. Stragglers make their times unsorted."""

    window: Window
    first: int  # the ordinal of the first: its place in the whole stream
    events: Events
    is_missed: bool = False  # they missed their own window, so they are scored as records only


@dataclass(frozen=True, slots=True)
class Look:
    """The open window has all its events before `time`, and may be judged as far as it goes."""

    window: Window
    time: int


@dataclass(frozen=True, slots=True)
class Close:
    """The window has all its events, and judging can start."""

    window: Window


@dataclass(frozen=True, slots=True)
class Due:
    """The closed window's verdict belongs here among the alerts."""

    window: Window


@dataclass(frozen=True, slots=True)
class Pause:
    """The input has paused or ended, so nothing should wait for further events. No verdict is pending."""


@dataclass(frozen=True, slots=True)
class Withdraw:
    """Wrong stamps have opened the windows from `start` on, and the stream will come to them again.

    The open one gets no verdict, and the others lose theirs. No verdict is pending.
    """

    start: int


@dataclass(frozen=True, slots=True)
class Recalled:
    """Feedback that took effect before the restored snapshot. It comes first, in its old order."""

    feedback: Feedback


Mark = Block | Look | Close | Due | Pause | Withdraw | Recalled | Reject | BadCell | Alert | Feedback
