"""Where a time begins in a partition. Kafka's own index is of the messages' stamps, not of event time."""

import time

import numpy as np
from confluent_kafka import KafkaError, Message, TopicPartition

from peerdrift.core.arrays import Ints
from peerdrift.errors import PeerdriftError
from peerdrift.sources.decoder import Decoder
from peerdrift.sources.live.kafka.client import KafkaClient, PartitionId, name_of
from peerdrift.sources.live.kafka.messages import MessageSplitter

SAMPLE = 15  # messages; a few wrong stamps do not move their median
NEAR_ENOUGH = 1000  # messages; reading them costs less than another probe
PROBE_SECONDS = 15.0
POLL_SECONDS = 0.01


class Seeker:
    def __init__(self, client: KafkaClient, messages: MessageSplitter, decoder: Decoder) -> None:
        self._consumer, self._messages, self._decoder = client.consumer, messages, decoder

    def offset_before(self, place: PartitionId, since: int, low: int, high: int) -> int:
        """An offset shortly before the first event at `since`. When in doubt, it is an earlier one."""
        while high - low > NEAR_ENOUGH:
            middle = (low + high) // 2
            times = self.times(place, middle, high)
            if len(times) and np.median(times) < since:
                low = middle
            else:
                high = middle
        return low

    def times(self, place: PartitionId, offset: int, end: int) -> Ints:
        """The event times of a few messages from `offset` on."""
        deadline = time.monotonic() + PROBE_SECONDS
        self._consumer.incremental_assign([TopicPartition(*place, offset)])
        sample: list[Message] = []
        wanted = min(SAMPLE, end - offset)
        while len(sample) < wanted:
            self._mind(deadline, place)
            if (message := self._consumer.poll(POLL_SECONDS)) is None:
                continue
            if (error := message.error()) is None:
                sample.append(message)
            elif error.code() in (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET):
                break
        self._consumer.incremental_unassign([TopicPartition(*place)])
        while sample:
            split = self._messages.split(name_of(place), sample, len(sample))
            if split is not None and len(split.batch) == len(sample):
                return self._decoder.decode(split.batch, split.offsets).events.time
            self._mind(deadline, place)
            time.sleep(POLL_SECONDS)
        return np.empty(0, np.int64)

    def _mind(self, deadline: float, place: PartitionId) -> None:
        if time.monotonic() > deadline:
            raise PeerdriftError(
                f"Searching {name_of(place)} got no answer. Check Kafka and the Schema Registry."
            )
