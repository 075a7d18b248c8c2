"""The buffer step keeps the events of windows that have no verdict yet, in case of a restart."""

from collections.abc import Iterator

from backports import zstd

from peerdrift.core.arrays import State
from peerdrift.core.events import Events
from peerdrift.flows.context import Context
from peerdrift.flows.messages import Discard, Turn, Update
from peerdrift.state.codec import decode, encode

MOST_LOOSE = 64  # batches that wait to be encoded; tiny ones cost more memory than their rows


class EventBuffer:
    """Each event is encoded and compressed once, however many snapshots hold it."""

    def __init__(self, state: State | None = None) -> None:
        self._encoded: list[bytes] = state["buffered"] if state else []
        self._loose: list[Events] = []

    def __bool__(self) -> bool:
        return bool(self._encoded or self._loose)

    def add(self, events: Events) -> None:
        self._loose.append(events)
        if len(self._loose) == MOST_LOOSE:
            self._encode()

    def events(self) -> list[Events]:
        return [*(Events.from_state(decode(zstd.decompress(part))) for part in self._encoded), *self._loose]

    def state(self) -> State:
        self._encode()
        return {"buffered": self._encoded}

    def _encode(self) -> None:
        if self._loose:
            self._encoded.append(zstd.compress(encode(Events.concat(self._loose).state()), level=1))
            self._loose = []


class BufferStep:
    """One segment of one population's window."""

    def __init__(self, context: Context, saved: bytes | None) -> None:
        self._buffer = EventBuffer(decode(saved) if saved else None)

    def __bool__(self) -> bool:
        return bool(self._buffer)

    def handle(self, message: Events | Turn | Discard) -> Iterator[tuple[str, Turn]]:
        match message:
            case Turn(number, key, Update(window)):  # after a restart, to be filled and passed on
                yield key, Turn(number, key, Update(window, self._buffer.events()))
            case Discard():
                self._buffer = EventBuffer()
            case Events():
                self._buffer.add(message)

    def save(self) -> bytes | None:
        return encode(self._buffer.state()) if self._buffer else None
