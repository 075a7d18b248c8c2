"""librdkafka's one queue, sorted into a bounded lane for each partition."""

import logging
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, Message, TopicPartition

from peerdrift.errors import PeerdriftError
from peerdrift.sources.live.kafka.client import Client
from peerdrift.sources.live.kafka.watcher import Place

log = logging.getLogger(__name__)

SHARED_BYTES = 32 << 20  # for all lanes together,
LEAST_BYTES = 1 << 20  # but one fetch for each, or most of every fetch would be thrown away
MESSAGE_BYTES = 300  # what a message takes in memory besides its value and key
BATCH = 500  # messages taken from the queue at a time, by which a lane may overshoot
MOST_BATCHES = 20  # in one go, so that a flood cannot keep the reader from its other work

# After these, librdkafka goes on behind the messages that it could not read.
SKIPS_MESSAGES = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION, KafkaError._NOT_IMPLEMENTED)


def name_of(place: Place) -> str:
    return "{}/{}".format(*place)


def _weight(message: Message) -> int:
    return len(message) + len(message.key() or b"") + MESSAGE_BYTES


class Landmark(NamedTuple):
    """The last message that was given out. Reading resumes at it, to see that the partition is the same."""

    offset: int
    checksum: int

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(message.offset() or 0, zlib.crc32(message.value() or b""))


@dataclass(slots=True)
class Lane:
    place: Place
    fetched: int  # every message before this offset has been given out or is waiting here
    stop: int | None  # where the input ends, unless it is followed
    landmark: Landmark | None = None
    waiting: list[Message] = field(default_factory=list)
    weight: int = 0
    paused: bool = False
    replaced: bool = False  # another message is in the landmark's place
    astray: bool = False  # that, or Kafka does not have the offset: nothing more may be taken

    @property
    def position(self) -> int:
        return (self.waiting[0].offset() or 0) if self.waiting else self.fetched

    @property
    def fetched_all(self) -> bool:
        return self.stop is not None and self.fetched >= self.stop

    def reach(self, offset: int) -> None:
        """Pass offsets that hold no message: those of transaction markers, and those compacted away."""
        if not self.astray:
            self.fetched = max(self.fetched, offset if self.stop is None else min(offset, self.stop))

    def assignment(self) -> TopicPartition:
        return TopicPartition(*self.place, self.landmark.offset if self.landmark else self.fetched)


class Lanes:
    """A full lane's partition is paused, so its backlog neither fills the memory nor blocks the others."""

    def __init__(self, client: Client) -> None:
        self.by_name: dict[str, Lane] = {}
        self._by_place: dict[tuple[str | None, int | None], Lane] = {}
        self._client, self._consumer = client, client.consumer
        self._complaint = ""

    @property
    def _capacity(self) -> int:
        return max(LEAST_BYTES, SHARED_BYTES // max(4, len(self.by_name)))

    def add(self, lanes: list[Lane]) -> None:
        for lane in lanes:
            self.by_name[name_of(lane.place)] = self._by_place[lane.place] = lane
            lane.paused = lane.fetched_all
        if unfinished := [lane.assignment() for lane in lanes if not lane.paused]:
            self._consumer.incremental_assign(unfinished)

    def reassign(self, lane: Lane) -> None:
        self._consumer.incremental_unassign([TopicPartition(*lane.place)])
        self.add([lane])

    def fill(self) -> None:
        for _ in range(MOST_BATCHES):
            messages = self._consumer.consume(BATCH, 0)
            if not messages:
                return
            for message in messages:
                self._sort(message)
            capacity = self._capacity
            for lane in self.by_name.values():
                if not lane.paused and (lane.weight > capacity or lane.fetched_all):
                    self._consumer.pause([TopicPartition(*lane.place)])
                    lane.paused = True

    def pass_markers(self, lane: Lane) -> None:
        lane.reach(self._consumer.position([TopicPartition(*lane.place)])[0].offset)

    def drop(self, lane: Lane, count: int) -> None:
        lane.weight -= sum(map(_weight, lane.waiting[:count]))
        lane.landmark = Landmark.of(lane.waiting[count - 1])
        del lane.waiting[:count]
        if lane.paused and lane.weight < self._capacity // 2 and not lane.fetched_all:
            self._consumer.resume([TopicPartition(*lane.place)])
            lane.paused = False

    def _sort(self, message: Message) -> None:
        lane = self._by_place.get((message.topic(), message.partition()))
        offset = message.offset() or 0
        if (error := message.error()) is not None:
            self._handle(error, lane, offset)
        elif lane is None or lane.astray:
            return
        elif lane.landmark and offset == lane.landmark.offset:
            lane.astray = lane.replaced = Landmark.of(message) != lane.landmark
        elif offset >= lane.fetched:
            if lane.stop is None or offset < lane.stop:
                lane.waiting.append(message)
                lane.weight += _weight(message)
                lane.fetched = offset + 1
            else:
                lane.reach(offset)

    def _handle(self, error: KafkaError, lane: Lane | None, offset: int) -> None:
        where = name_of(lane.place) if lane else "Kafka"
        complaint = f"Cannot read {where}: {self._client.words(error)}."
        if lane and error.code() == KafkaError._PARTITION_EOF:
            lane.reach(offset)
        elif lane and error.code() == KafkaError._AUTO_OFFSET_RESET:
            lane.astray = True
        elif error.fatal() or error.code() in (*SKIPS_MESSAGES, KafkaError.TOPIC_AUTHORIZATION_FAILED):
            raise PeerdriftError(f"{complaint} Check the topic and the access to it, then run again.")
        elif complaint != self._complaint:
            self._complaint = complaint
            log.warning("%s Trying again.", complaint)
