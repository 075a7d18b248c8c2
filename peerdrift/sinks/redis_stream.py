"""An entry in a Redis stream for each alert."""

import logging
from collections.abc import Mapping, Sequence

from peerdrift.config.sinks import RedisSink
from peerdrift.core.alerts import Alert
from peerdrift.sinks.receiver import Receiver, Undelivered
from peerdrift.state.alert_log import Entry
from peerdrift.state.redis_client import RedisClient, safe_url
from peerdrift.state.sink_cursor import SinkCursor

logger = logging.getLogger(__name__)


class RedisStream(Receiver):
    """An entry's id is `series-position`, so Redis refuses a repeat.

    The series is 0 until other entries are in the way, such as those of an earlier state folder.
    """

    def __init__(self, sink: RedisSink) -> None:
        url, self._key, self._max_length = sink.url.get_secret_value(), sink.stream, sink.max_length
        self._address = f"the stream {self._key} at {safe_url(url)}"
        self._client = RedisClient(url, self._address, Undelivered)

    def send(self, entries: Sequence[Entry], cursor: SinkCursor) -> None:
        for position, alert in entries:
            while not self._add(f"{cursor.note or 0}-{position}", alert):
                facts = self._client.run(lambda redis: redis.xinfo_stream(self._key))
                series = int(facts["last-generated-id"].split(b"-")[0]) + 1
                cursor.move(position - 1, str(series))
                logger.info("%s has other entries; ids go on as %d-N", self._address, series)

    def check(self) -> str:
        self._offer("0-0", {"id": ""})  # Redis refuses this id, but only after it has allowed the command
        return f"{self._address} holds {self._client.run(lambda redis: redis.xlen(self._key)):,} entries"

    def close(self) -> None:
        self._client.close()

    def _add(self, entry_id: str, alert: Alert) -> bool:
        """Whether the alert is now there under that id."""
        if self._offer(entry_id, {"id": alert.id, "type": str(alert.type), "alert": alert.to_json()}):
            return True
        holders = self._client.run(lambda redis: redis.xrange(self._key, entry_id, entry_id))
        return any(held.get(b"id") == alert.id.encode() for _, held in holders)

    def _offer(self, entry_id: str, fields: Mapping[str, object]) -> bool:
        """Whether it was taken. A stream takes only ids above all that it has had."""
        try:
            self._client.run(lambda redis: redis.xadd(self._key, fields, entry_id, self._max_length))
        except Undelivered as error:
            if "ID specified" not in str(error):
                raise
            return False
        return True
