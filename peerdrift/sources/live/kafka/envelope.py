"""What a message has besides its value, as the fields `$key`, `$headers` and `$timestamp`."""

from collections.abc import Callable, Collection
from typing import Any

from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from peerdrift.core.windows import EARLIEST, LATEST, to_iso
from peerdrift.sources.decoder import TOMBSTONE
from peerdrift.sources.formats.json_lines import parse_json
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.live.kafka import debezium
from peerdrift.sources.live.kafka.framing import Unframer, raw_headers
from peerdrift.sources.live.kafka.message_format import as_text, value_of


class Envelope:
    """It reads only the parts that the fields name, and is false if they name none."""

    def __init__(self, fields: Collection[str], keys: Unframer) -> None:
        readers: dict[str, Callable[[Message], Any]]
        readers = {"$key": self._key, "$headers": _headers, "$timestamp": _timestamp}
        self._parts = {part: readers[part] for name in fields if (part := name.partition(".")[0]) in readers}
        self._keys, self._names_payload = keys, any(name.startswith("$key.payload") for name in fields)

    def __bool__(self) -> bool:
        return bool(self._parts)

    def read(self, message: Message) -> dict[str, Any]:
        return {part: read(message) for part, read in self._parts.items()}

    def _key(self, message: Message) -> Any:
        if not (key := message.key()):
            return None
        if (framed := self._keys.unframed(message, key)) is not None:
            if not isinstance(value := value_of(framed, self._keys.found), Unreadable):
                return value
        elif key[:1] == b"{" and isinstance(parsed := parse_json(key), dict):
            inner = debezium.unwrapped(parsed, self._names_payload)
            return None if inner is TOMBSTONE else inner
        return as_text(key)


def _headers(message: Message) -> dict[str, str]:
    return {name: as_text(value) for name, value in raw_headers(message).items() if value is not None}


def _timestamp(message: Message) -> str | None:
    kind, milliseconds = message.timestamp()
    known = kind != TIMESTAMP_NOT_AVAILABLE and max(EARLIEST, 0) <= milliseconds * 1000 <= LATEST
    return to_iso(milliseconds * 1000) if known else None
