"""What happens when Kafka no longer has the messages at which reading should resume."""

import logging

from peerdrift.config.source import KafkaSource
from peerdrift.errors import PeerdriftError, UsageError
from peerdrift.sources.live.kafka.buffers import PartitionBuffer
from peerdrift.sources.live.kafka.client import name_of

log = logging.getLogger(__name__)


class GapPolicy:
    """After a cut it steps back through the landmarks, one for each call, until one is found unchanged."""

    def __init__(self, settings: KafkaSource, replaying: bool) -> None:
        self._stops = settings.if_gone == "stop"
        self._failure = UsageError if replaying else PeerdriftError

    def checked(self, buffer: PartitionBuffer, earliest: int, end: int) -> PartitionBuffer:
        """A buffer that goes on from there, or under `if_gone = "skip"` from what Kafka still has."""
        name, offset = name_of(buffer.place), buffer.fetched
        landmarks = list(buffer.landmarks.items())[buffer.replaced :]
        kept = {at: checksum for at, checksum in landmarks if earliest <= at < end}
        if offset < earliest:
            loss = (
                f"{earliest - offset:,} messages of {name} expired before they were read: "
                f"offsets {offset} to {earliest - 1}."
            )
        elif offset > end or buffer.replaced:
            now = "holds other messages there" if buffer.replaced else f"ends at {end}"
            loss = (
                f"{name} was read up to offset {offset} and now {now}, "
                "so the topic was recreated or cut back."
            )
        else:
            rewinding = buffer.rewinding and bool(kept)
            return PartitionBuffer(buffer.place, offset, buffer.stop, kept, rewinding, buffer.begun)
        if not buffer.rewinding:
            self.report(loss)
        resume_at = next(iter(kept)) + 1 if kept else earliest
        return PartitionBuffer(
            buffer.place, resume_at, buffer.stop and min(buffer.stop, end), kept, bool(kept)
        )

    def report(self, loss: str) -> None:
        if self._stops:
            raise self._failure(
                f'{loss} To go on with what Kafka still has, set if_gone = "skip" in [source].'
            )
        log.warning("%s Going on with what Kafka still has.", loss)
