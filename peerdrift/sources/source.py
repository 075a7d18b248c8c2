"""What the sequencer asks of any input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from peerdrift.core.arrays import Bools, State
from peerdrift.core.events import Events
from peerdrift.core.rejects import BadCell, Reject


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive rows of one partition. Each has become an event or a reject, or is skipped.

    A skipped row that has a time is still among `events`. No detector may see it, but it moves the watermark,
    or a partition whose rows are all skipped would hold back the others for ever.
    """

    events: Events
    rejects: list[Reject]
    usable: Bools  # for each row in order, whether it became an event
    skipped: Bools  # for each row, whether `where` or its source says to leave it out
    origin: Callable[[int], tuple[str, str]]  # the position and raw text of the event at an index
    bad_cells: Sequence[BadCell] = ()  # of rows that became events

    def __len__(self) -> int:
        return len(self.usable)

    @property
    def rejected(self) -> Bools:
        return ~(self.usable | self.skipped)

    @property
    def kept(self) -> Events:
        """The events that are not skipped."""
        return self.events[~self.skipped[self.usable]] if self.skipped.any() else self.events

    def split(self, cuts: Sequence[int]) -> list["Chunk"]:
        """Cut it before the events at these indexes. The first piece gets all rejects and bad cells."""
        pieces = [self]
        for cut in reversed(cuts):
            head, row = pieces[0], int(self.usable.nonzero()[0][cut])
            origin = partial(self._origin_after, cut)
            pieces[:1] = (
                replace(head, events=head.events[:cut], usable=head.usable[:row], skipped=head.skipped[:row]),
                Chunk(head.events[cut:], [], head.usable[row:], head.skipped[row:], origin),
            )
        return pieces

    def _origin_after(self, cut: int, index: int) -> tuple[str, str]:
        return self.origin(cut + index)


def no_origin(index: int) -> tuple[str, str]:
    raise AssertionError("the text of these rows was not kept")


class Partitioned(Protocol):
    """Partitions that give the same rows in the same order, whenever they are read from the same position."""

    def partitions(self) -> Sequence[str]:
        """The names known now. It is called often, and a name means the same after a restart."""

    def caught_up(self, partition: str) -> bool:
        """Whether it is known that all there is has been read. In an outage it is not."""

    def dormant(self, partition: str) -> bool:
        """Whether it is known to have got nothing for a long time, as an old file has."""
        return False

    def superseded(self, partition: str) -> bool:
        """Whether its writer has gone on to another partition, as after a file's rotation."""
        return False

    def ended(self, partition: str) -> bool:
        """Whether it will never give another row."""

    def acknowledge(self, positions: State) -> None:
        """A snapshot holds these earlier `positions`, so the rows before them will not be needed again."""
        return

    def forget_before(self, positions: State) -> None:
        """No recovery and no replay will begin before these `positions`."""
        return

    def lag(self) -> int:
        """How much is unread: messages of a topic, bytes of a file."""

    def close(self) -> None:
        """Let go of its handles and connections."""
        return


class Source(Partitioned, Protocol):
    def read(self, partition: str, limit: int, ahead: int = 0) -> Chunk | None:
        """Up to `limit` further rows, or None if there is none at hand. It does not wait.

        With `ahead`, it goes no further than so many rows. Other workers may decode them, and it is None
        until the first are done. They come in portions of this `limit`, even to a read with a smaller one.
        """

    def positions(self) -> State:
        """Where to resume in order to get the rows that `read` has not yet returned."""
