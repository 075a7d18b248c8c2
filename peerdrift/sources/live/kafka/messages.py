"""Messages to rows. Fields that begin with `$key`, `$headers` or `$timestamp` lie outside the value."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from peerdrift.config.source import KafkaSource
from peerdrift.sources.decoding import Decoder, Unreadable
from peerdrift.sources.live.kafka.registry import FRAME_BYTES, Registry, SchemaPending, is_framed
from peerdrift.sources.source import Chunk
from peerdrift.sources.tables import parse_json, parse_json_lines
from peerdrift.windows import EARLIEST, LATEST, to_iso

TOMBSTONE = Unreadable("the message has no value")
NEEDS_REGISTRY = Unreadable("the message is in a Schema Registry's framing: set source.schema_registry")


class MessageDecoder:
    def __init__(self, settings: KafkaSource, decoder: Decoder) -> None:
        self._decoder = decoder
        url = settings.schema_registry
        self.registry = Registry(url.get_secret_value()) if url else None
        fields = decoder.fields
        names = (fields.time, fields.entity, fields.record_id, *fields.attributes, *fields.numbers)
        readers = {"$key": self._key, "$headers": _headers, "$timestamp": _timestamp}
        named = {name.partition(".")[0] for name in names}
        self._envelope = {part: read for part, read in readers.items() if part in named}

    def decode(self, partition: str, messages: Sequence[Message]) -> Chunk | None:
        """The leading messages whose schemas are at hand."""
        values: list[bytes | Unreadable] = []
        envelopes = []
        with suppress(SchemaPending):
            for message in messages:
                value = message.value() or b""
                text = value if value[:1] == b"{" else self._json(value)
                if self._envelope:
                    envelopes.append({part: read(message) for part, read in self._envelope.items()})
                values.append(text)
        if not values:
            return None
        parsed = iter(parse_json_lines([value for value in values if isinstance(value, bytes)]))
        rows = [next(parsed) if isinstance(value, bytes) else value for value in values]
        for row, envelope in zip(rows, envelopes, strict=False):
            if isinstance(row, dict):
                row.update(envelope)
        offsets = np.array([message.offset() for message in messages[: len(values)]], np.int64)

        def raw(index: int) -> str:
            value = values[index]
            return _text(value if isinstance(value, bytes) else messages[index].value() or b"")

        return self._decoder.objects(rows, offsets, lambda index: f"{partition}@{offsets[index]}", raw)

    def _json(self, data: bytes) -> bytes | Unreadable:
        if not is_framed(data):
            return data or TOMBSTONE
        if self.registry:
            return self.registry.to_json(data)
        payload = data[FRAME_BYTES:]
        return payload if isinstance(parse_json(payload), dict) else NEEDS_REGISTRY

    def _key(self, message: Message) -> Any:
        key = message.key()
        if not key:
            return None
        if is_framed(key):
            if isinstance(text := self._json(key), bytes):
                return parse_json(text)
        elif key[:1] == b"{" and isinstance(parsed := parse_json(key), dict):
            return parsed
        return _text(key)


def _text(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode(errors="backslashreplace")


def _headers(message: Message) -> dict[str, str]:
    try:
        headers = dict(message.headers() or ())
    except (UnicodeError, SystemError):  # confluent-kafka fails on a name that is not UTF-8
        return {}
    return {name: _text(value) for name, value in headers.items() if value is not None}


def _timestamp(message: Message) -> str | None:
    kind, milliseconds = message.timestamp()
    known = kind != TIMESTAMP_NOT_AVAILABLE and max(EARLIEST, 0) <= milliseconds * 1000 <= LATEST
    return to_iso(milliseconds * 1000) if known else None
