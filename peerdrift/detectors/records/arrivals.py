"""The records that have been measured, and wait for the next review."""

from peerdrift.core.arrays import Floats, State
from peerdrift.detectors.records.sample import RecordSample

MOST_PIECES = 64  # are kept apart; a piece of one record takes ten times its room


class Arrivals:
    """A review is due after a stride of records, or sooner once `most_odd` of them are past the limit."""

    def __init__(self, most_odd: int, state: State | None = None) -> None:
        self._most_odd, state = most_odd, state or {"pieces": [], "odd": 0}
        self._pieces = [RecordSample.from_state(piece) for piece in state["pieces"]]
        self._count: int = sum(map(len, self._pieces))
        self._odd: int = state["odd"]

    def least_until_due(self, stride: int) -> int:
        return min(self._room(stride), self._most_odd - self._odd)

    def count_in(self, sizes: Floats, stride: int) -> int:
        """Count the next records up to the review, and return their number. `add` them afterwards."""
        sizes = sizes[: self._room(stride)]
        odd = (sizes > 1).nonzero()[0][: self._most_odd - self._odd]
        self._odd += len(odd)
        return int(odd[-1]) + 1 if self._odd == self._most_odd else len(sizes)

    def add(self, piece: RecordSample, stride: int) -> RecordSample | None:
        """If the review is due, all the records are handed over."""
        self._pieces.append(piece)
        self._count += len(piece)
        if self._count >= stride or self._odd == self._most_odd:
            arrived, self._pieces, self._count, self._odd = RecordSample.concat(self._pieces), [], 0, 0
            return arrived
        if len(self._pieces) == MOST_PIECES:
            self._pieces = [RecordSample.concat(self._pieces)]
        return None

    def state(self) -> State:
        return {
            "pieces": [RecordSample.concat(self._pieces).state()] if self._count else [],
            "odd": self._odd,
        }

    def _room(self, stride: int) -> int:
        return max(stride - self._count, 1)  # a migrated state may hold more than a stride
