"""The Kafka source. It joins no consumer group: snapshots say where to resume."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing

from confluent_kafka import KafkaException

from peerdrift.config.source import KafkaSource
from peerdrift.core.arrays import State
from peerdrift.core.windows import to_iso
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live.kafka.buffers import Bookmark, PartitionBuffer, PartitionBuffers
from peerdrift.sources.live.kafka.client import KafkaClient, PartitionId, name_of
from peerdrift.sources.live.kafka.gaps import GapPolicy
from peerdrift.sources.live.kafka.landmarks import from_stored, to_stored
from peerdrift.sources.live.kafka.messages import MessageSplitter
from peerdrift.sources.live.kafka.schemas import Schemas
from peerdrift.sources.live.kafka.seeking import Seeker
from peerdrift.sources.live.kafka.watcher import Watcher
from peerdrift.sources.live.rows import RawRows, RowSource

log = logging.getLogger(__name__)

FILL_SECONDS = 0.001  # one look at an empty queue serves all the partitions that are asked in a turn
STALL_SECONDS = 30.0  # most transactions are over long before


class KafkaReader(RowSource):
    def __init__(
        self,
        settings: KafkaSource,
        decoder: Decoder,
        positions: State | None,
        replaying: bool,
        since: int | None,
    ) -> None:
        self._settings, self._decoder, self._replaying = settings, decoder, replaying
        self._gaps = GapPolicy(settings, replaying)
        self._filled = 0.0
        with ExitStack() as parts:
            url, schemas = settings.schema_registry, None
            if url:
                schemas = parts.enter_context(closing(Schemas(url.get_secret_value())))
                schemas.registry.probe()
            self._messages = MessageSplitter(decoder.reading, schemas)
            self._watcher = Watcher(settings)
            parts.callback(self._watcher.close)
            self._client = KafkaClient(settings)
            parts.callback(self._client.consumer.close)
            earliest, self._first_ends = self._watcher.start(self._client)
            self._buffers = PartitionBuffers(self._client)
            self._buffers.add(
                [self._first_buffer(place, low, positions or {}, since) for place, low in earliest.items()]
            )
            self._parts = parts.pop_all()

    def partitions(self) -> Sequence[str]:
        if self._settings.follow and len(ends := self._watcher.ends) > len(self._buffers.by_name):
            self._buffers.add(
                [self._buffer(place, 0) for place in ends if name_of(place) not in self._buffers.by_name]
            )
        return list(self._buffers.by_name)

    def read(self, partition: str, limit: int) -> RawRows | None:
        buffer = self._buffers.by_name.get(partition)
        if buffer is None:
            return None
        if len(buffer.waiting) < limit:
            self._fill(buffer)
        if not buffer.waiting:
            if buffer.out_of_range:
                self._recover(buffer)
            return None
        start = buffer.bookmark
        if (split := self._messages.split(partition, buffer.waiting[:limit], limit, start.given)) is None:
            return None
        if split.messages:
            self._buffers.drop(buffer, split.messages)
        buffer.begun = (buffer.position, split.given)
        return RawRows(split.batch, split.offsets, start, buffer.position - start.offset)

    def caught_up(self, partition: str) -> bool:
        if self.ended(partition):
            return True
        buffer = self._buffers.by_name[partition]
        if not buffer.waiting:
            self._fill(buffer)
        if buffer.waiting or buffer.out_of_range or buffer.rewinding:
            return False
        return buffer.fetched >= self._watcher.ends[buffer.place] and self._watcher.is_fresh(buffer.place)

    def ended(self, partition: str) -> bool:
        buffer = self._buffers.by_name.get(partition)
        return buffer is None or (buffer.fetched_all and not buffer.waiting)

    def positions(self, unused: Mapping[str, Bookmark]) -> State:
        positions: State = {"type": "kafka", "offsets": {}, "landmarks": {}, "begun": {}}
        for name, buffer in self._buffers.by_name.items():
            offset, given, landmarks = unused.get(name) or buffer.bookmark
            positions["offsets"].setdefault(buffer.place[0], {})[str(buffer.place[1])] = offset
            if landmarks:
                positions["landmarks"][name] = to_stored(landmarks)
            if given:
                positions["begun"][name] = [offset, given]
        return positions

    def acknowledge(self, positions: State) -> None:
        if not self._replaying:
            self._watcher.to_commit = {
                (topic, int(number)): offset
                for topic, offsets in positions["offsets"].items()
                for number, offset in offsets.items()
            }

    def lag(self) -> int:
        ends = self._watcher.ends
        return sum(
            max(ends[buffer.place], buffer.fetched) - buffer.position
            for buffer in self._buffers.by_name.values()
        )

    def close(self) -> None:
        self._parts.close()

    def _fill(self, buffer: PartitionBuffer) -> None:
        if time.monotonic() - self._filled > FILL_SECONDS:
            self._buffers.fill()
            self._filled = time.monotonic()
        if buffer.waiting or buffer.fetched_all or buffer.fetched >= self._watcher.ends[buffer.place]:
            buffer.stalled_since = None
        else:
            self._buffers.pass_markers(buffer)
            self._mind_stall(buffer)

    def _mind_stall(self, buffer: PartitionBuffer) -> None:
        if buffer.stalled_since is None or not self._watcher.is_fresh(buffer.place):
            buffer.stalled_since = time.monotonic()
        elif time.monotonic() - buffer.stalled_since > STALL_SECONDS:
            buffer.stalled_since = math.inf  # it is told once
            log.warning(
                "Kafka holds back the messages of %s from offset %d on, probably for an open transaction. "
                "Scoring waits for them.",
                name_of(buffer.place),
                buffer.fetched,
            )

    def _buffer(self, place: PartitionId, offset: int) -> PartitionBuffer:
        return PartitionBuffer(place, offset, None if self._settings.follow else self._first_ends[place])

    def _first_buffer(
        self, place: PartitionId, earliest: int, positions: State, since: int | None
    ) -> PartitionBuffer:
        topic, number = place
        if stored := positions.get("offsets", {}).get(topic):
            buffer = self._buffer(place, stored.get(str(number), 0))  # a new partition is read from its start
            buffer.landmarks = from_stored(positions.get("landmarks", {}).get(name_of(place), ()))
            buffer.begun = tuple(positions.get("begun", {}).get(name_of(place), buffer.begun))
            return self._gaps.checked(buffer, earliest, self._watcher.ends[place])
        if since is not None:
            return self._buffer(place, self._seek(place, since, earliest))
        at_end = self._settings.start == "latest" and not self._replaying
        return self._buffer(place, self._first_ends[place] if at_end else earliest)

    def _seek(self, place: PartitionId, since: int, earliest: int) -> int:
        seeker, end = Seeker(self._client, self._messages, self._decoder), self._first_ends[place]
        offset = seeker.offset_before(place, since, earliest, end)
        if 0 < offset == earliest and len(times := seeker.times(place, offset, end)) and times.min() > since:
            self._gaps.report(
                f"Offsets 0 to {earliest - 1} of {name_of(place)} have expired, and the earliest kept "
                f"message is from {to_iso(times.min())}, which is after {to_iso(since)}."
            )
        return offset

    def _recover(self, buffer: PartitionBuffer) -> None:
        try:
            earliest, end = self._watcher.bounds(buffer.place)
        except KafkaException:
            return  # the watcher reports the outage, and the next read asks again
        self._buffers.reassign(self._gaps.checked(buffer, earliest, end))
