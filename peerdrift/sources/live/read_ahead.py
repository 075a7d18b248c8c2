"""Decoding a live source's rows. A backlog is read ahead, so that any worker can decode it."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints, State
from peerdrift.sources.decoder import Decoder, decoder_of, origin_in
from peerdrift.sources.formats.batch import Batch
from peerdrift.sources.live.rows import RawRows, RowSource
from peerdrift.sources.source import Chunk, Source, no_origin

LEAST_SHARED = 1024  # rows; fewer are decoded before another worker would have got them
MOST_AHEAD = 16  # reads of all partitions together, though each may have one

Queue = deque[tuple[RawRows, Future[Chunk] | None]]


class ReadAhead(Source):
    """Rows that `read` has not yet returned count as unread, so how far it is ahead leaves no trace."""

    def __init__(self, rows: RowSource, decoder: Decoder, pool: Executor | None) -> None:
        self.rows, self._decoder, self._pool = rows, decoder, pool
        self._queues: dict[str, Queue] = {}  # none is empty

    def partitions(self) -> Sequence[str]:
        names = self.rows.partitions()
        return list(dict.fromkeys([*names, *self._queues])) if self._queues else names

    def read(self, partition: str, limit: int, ahead: int = 0) -> Chunk | None:
        queue = self._queues.pop(partition, None) or deque()
        self._fill(queue, partition, limit, ahead)
        if not queue:
            return None
        rows, future = queue[0]
        chunk = None
        if future and future.done():
            chunk = future.result()
            origin = partial(origin_in, rows.batch, rows.batch.raw, chunk.usable.nonzero()[0])
            chunk = replace(chunk, origin=origin)
        elif not (future and ahead):
            chunk = self._decoder.decode(rows.batch, rows.numbers)
        if chunk:
            queue.popleft()
        if queue:
            self._queues[partition] = queue
        return chunk

    def caught_up(self, partition: str) -> bool:
        return partition not in self._queues and self.rows.caught_up(partition)

    def dormant(self, partition: str) -> bool:
        return partition not in self._queues and self.rows.dormant(partition)

    def superseded(self, partition: str) -> bool:
        return self.rows.superseded(partition)

    def ended(self, partition: str) -> bool:
        return partition not in self._queues and self.rows.ended(partition)

    def positions(self) -> State:
        return self.rows.positions({name: queue[0][0].start for name, queue in self._queues.items()})

    def acknowledge(self, positions: State) -> None:
        self.rows.acknowledge(positions)

    def forget_before(self, positions: State) -> None:
        self.rows.forget_before(positions)

    def lag(self) -> int:
        return self.rows.lag() + sum(rows.size for queue in self._queues.values() for rows, _ in queue)

    def close(self) -> None:
        self.rows.close()

    def _fill(self, queue: Queue, partition: str, limit: int, ahead: int) -> None:
        room = (ahead or limit) - sum(len(rows.batch) for rows, _ in queue)
        depth = 1 + max(1, MOST_AHEAD // (len(self._queues) + 1)) if ahead else 1
        while room > 0 and len(queue) < depth and (rows := self.rows.read(partition, min(limit, room))):
            future = None
            if self._pool and ahead and len(rows.batch) >= LEAST_SHARED:
                future = self._pool.submit(_decode, self._decoder.fields, rows.batch, rows.numbers)
            queue.append((rows, future))
            if future is None:  # there is no backlog, or no other worker
                return
            room -= len(rows.batch)


def _decode(fields: Fields, batch: Batch, numbers: int | Ints) -> Chunk:
    """The rows' text stays behind, since the sender still has it."""
    return replace(decoder_of(fields).decode(batch, numbers), origin=no_origin)
