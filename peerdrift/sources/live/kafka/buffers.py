"""librdkafka's one queue, sorted into a bounded buffer for each partition."""

import logging
from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import groupby, islice, repeat
from operator import is_
from typing import NamedTuple, cast

from confluent_kafka import KafkaError, Message, TopicPartition

from peerdrift.errors import PeerdriftError
from peerdrift.sources.live.kafka.client import KafkaClient, PartitionId, name_of
from peerdrift.sources.live.kafka.landmarks import Landmarks, advanced, checksum

log = logging.getLogger(__name__)

SHARED_BYTES = 32 << 20  # for all buffers together,
LEAST_BYTES = 1 << 20  # but one fetch for each, or most of every fetch would be thrown away
MESSAGE_BYTES = 300  # what a message takes in memory besides its value and key
BATCH = 500  # messages taken from the queue at a time, by which a buffer may overshoot
MOST_BATCHES = 20  # in one go, so that a flood cannot keep the reader from its other work

# After these, librdkafka goes on behind the messages that it could not read.
SKIPS_MESSAGES = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


def _size(messages: list[Message]) -> int:
    keys = filter(None, map(Message.key, messages))
    return sum(map(len, messages)) + sum(map(len, keys)) + MESSAGE_BYTES * len(messages)


def _offset(message: Message) -> int:
    return message.offset() or 0


class Bookmark(NamedTuple):
    offset: int
    given: int  # rows of the message there, as one of OTLP holds many
    landmarks: Landmarks


@dataclass(slots=True)
class PartitionBuffer:
    place: PartitionId
    fetched: int  # every message before this offset has been given out or is waiting here
    stop: int | None  # where the input ends, unless it is followed
    landmarks: Landmarks = field(default_factory=dict)
    rewinding: bool = False  # after a cut: the newest landmark has yet to be found unchanged
    begun: tuple[int, int] = (0, 0)  # the offset of a message of many rows, and how many have been given
    waiting: list[Message] = field(default_factory=list)
    size: int = 0
    paused: bool = False
    stalled_since: float | None = None  # since when Kafka has held messages back
    replaced: bool = False  # another message is in the newest landmark's place
    out_of_range: bool = False  # that, or Kafka does not have the offset: nothing more may be taken

    @property
    def position(self) -> int:
        return _offset(self.waiting[0]) if self.waiting else self.fetched

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.position, self.begun[1] * (self.begun[0] == self.position), self.landmarks)

    @property
    def fetched_all(self) -> bool:
        return (
            self.stop is not None and self.fetched >= self.stop and not (self.rewinding or self.out_of_range)
        )

    def add(self, messages: list[Message]) -> None:
        """The next ones that were fetched. Those that were read before are only compared."""
        while messages and not self.out_of_range and (self.rewinding or _offset(messages[0]) < self.fetched):
            message = messages.pop(0)
            if self.rewinding or _offset(message) in self.landmarks:
                self.settle(self.landmarks.get(_offset(message)) == checksum(message))
        if messages and not self.out_of_range:
            wanted = (
                messages if self.stop is None else messages[: bisect_left(messages, self.stop, key=_offset)]
            )
            self.waiting += wanted
            self.size += _size(wanted)
            self.reach(_offset(messages[-1]) + 1)

    def reach(self, offset: int) -> None:
        """Pass offsets that hold no message: those of transaction markers, and those compacted away."""
        if not (self.out_of_range or self.rewinding):
            self.fetched = max(self.fetched, offset if self.stop is None else min(offset, self.stop))

    def assignment(self) -> TopicPartition:
        return TopicPartition(*self.place, next(iter(self.landmarks), self.fetched))

    def settle(self, is_unchanged: bool) -> None:
        """The newest landmark has been fetched, or passed."""
        self.out_of_range = self.replaced = not is_unchanged
        self.rewinding = self.rewinding and not is_unchanged


class PartitionBuffers:
    """A full buffer's partition is paused, so its backlog neither fills the memory nor blocks the others."""

    def __init__(self, client: KafkaClient) -> None:
        self.by_name: dict[str, PartitionBuffer] = {}
        self._by_place: dict[tuple[str | None, int | None], PartitionBuffer] = {}
        self._client, self._consumer = client, client.consumer
        self._complaint = ""

    @property
    def _capacity(self) -> int:
        return max(LEAST_BYTES, SHARED_BYTES // max(4, len(self.by_name)))

    def add(self, buffers: list[PartitionBuffer]) -> None:
        for buffer in buffers:
            self.by_name[name_of(buffer.place)] = self._by_place[buffer.place] = buffer
            buffer.paused = buffer.fetched_all
        if unfinished := [buffer.assignment() for buffer in buffers if not buffer.paused]:
            self._consumer.incremental_assign(unfinished)

    def reassign(self, buffer: PartitionBuffer) -> None:
        self._consumer.incremental_unassign([TopicPartition(*buffer.place)])
        self.add([buffer])

    def fill(self) -> None:
        for _ in range(MOST_BATCHES):
            messages = self._consumer.consume(BATCH, 0)
            if not messages:
                return
            self._sort(messages)
            capacity = self._capacity
            for buffer in self.by_name.values():
                if not buffer.paused and (buffer.size > capacity or buffer.fetched_all):
                    self._consumer.pause([TopicPartition(*buffer.place)])
                    buffer.paused = True

    def pass_markers(self, buffer: PartitionBuffer) -> None:
        buffer.reach(self._consumer.position([TopicPartition(*buffer.place)])[0].offset)

    def drop(self, buffer: PartitionBuffer, count: int) -> None:
        buffer.size -= _size(buffer.waiting[:count])
        buffer.landmarks = advanced(buffer.landmarks, buffer.waiting[:count])
        del buffer.waiting[:count]
        if buffer.paused and buffer.size < self._capacity // 2 and not buffer.fetched_all:
            self._consumer.resume([TopicPartition(*buffer.place)])
            buffer.paused = False

    def _sort(self, messages: list[Message]) -> None:
        """They come in long runs of one partition, so no line of Python runs for each."""
        are_sound = map(is_, map(Message.error, messages), repeat(None))
        keys = zip(map(Message.topic, messages), map(Message.partition, messages), are_sound, strict=True)
        rest = iter(messages)
        for (topic, number, is_sound), like in groupby(keys):
            buffer, run = self._by_place.get((topic, number)), list(islice(rest, len(list(like))))
            if not is_sound:
                for message in run:
                    self._handle(cast(KafkaError, message.error()), buffer, _offset(message))
            elif buffer:
                buffer.add(run)

    def _handle(self, error: KafkaError, buffer: PartitionBuffer | None, offset: int) -> None:
        where = name_of(buffer.place) if buffer else "Kafka"
        complaint = f"Cannot read {where}: {self._client.words(error)}."
        if buffer and error.code() == KafkaError._PARTITION_EOF:
            buffer.settle(False) if buffer.rewinding else buffer.reach(offset)
        elif buffer and error.code() == KafkaError._AUTO_OFFSET_RESET:
            buffer.out_of_range = True
        elif error.fatal() or error.code() in (*SKIPS_MESSAGES, KafkaError.TOPIC_AUTHORIZATION_FAILED):
            raise PeerdriftError(f"{complaint} Check the topic and the access to it, then run again.")
        elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            pass  # reading needs no group, and the watcher says that its commits fail
        elif complaint != self._complaint:
            self._complaint = complaint
            log.warning("%s Trying again.", complaint)
