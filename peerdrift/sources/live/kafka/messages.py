"""Messages to rows. Fields that begin with `$key`, `$headers` or `$timestamp` lie outside the value."""

import json
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from peerdrift.config.source import KafkaSource
from peerdrift.core.windows import EARLIEST, LATEST, to_iso
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import TOMBSTONE, Decoder, Raw
from peerdrift.sources.formats.batch import Batch, Format
from peerdrift.sources.formats.detection import named_format
from peerdrift.sources.formats.json_lines import JsonLines, parse_json
from peerdrift.sources.formats.logs.lines import JSON_MARKS, LogLine, Logs
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.live.kafka import connect
from peerdrift.sources.live.kafka.avro import Decoded
from peerdrift.sources.live.kafka.registry import FRAME_BYTES, Registry, SchemaPending, is_framed
from peerdrift.sources.source import Chunk
from peerdrift.sources.values.plain import plain
from peerdrift.sources.values.years import earliest_month

NEEDS_REGISTRY = Unreadable("the message is in a Schema Registry's framing: set source.schema_registry")


class MessagesRead(NamedTuple):
    chunk: Chunk
    messages: int  # that are done with
    given: int  # rows of the next one, as a message of OTLP holds many


class MessageDecoder:
    def __init__(self, settings: KafkaSource, decoder: Decoder) -> None:
        if decoder.fields.format == "csv":
            raise UsageError(
                "Messages have no header, so they cannot be CSV. Give [fields] a pattern instead."
            )
        self._decoder, self._format = decoder, named_format(decoder.fields)
        self._logs = self._format if isinstance(self._format, Logs) else Logs()
        url = settings.schema_registry
        self.registry = Registry(url.get_secret_value()) if url else None
        readers = {"$key": self._key, "$headers": _headers, "$timestamp": _timestamp}
        named = {name.partition(".")[0] for name in decoder.reading.needed}
        self._envelope = {part: read for part, read in readers.items() if part in named}
        self._names_payload = not named.isdisjoint(("payload", "schema"))
        self._names_key_payload = any(name.startswith("$key.payload") for name in decoder.reading.needed)

    def decode(
        self, partition: str, messages: Sequence[Message], limit: int, given: int = 0
    ) -> MessagesRead | None:
        """Up to `limit` rows, after those `given`, of the leading messages whose schemas are at hand."""
        values: list[Decoded] = []
        envelopes = []
        with suppress(SchemaPending):
            for message in messages:
                data = message.value() or b""
                is_plain = data[:1] == b"{" and not self.registry
                value = data if is_plain else self._unframed(message, "value", data)
                if self._envelope:
                    envelopes.append({part: read(message) for part, read in self._envelope.items()})
                values.append(value)
        if not values:
            return None
        if not envelopes and self._are_plain_json(values):
            texts = [value.decode(errors="surrogateescape") for value in cast(list[bytes], values)]
            return MessagesRead(self._chunk(partition, messages[: len(values)], texts), len(values), 0)
        owners, parts = self._split(values, given + limit)
        done = owners[given + limit] if len(owners) > given + limit else owners[-1] + 1
        left = owners[: given + limit].count(done)
        owners, parts = owners[given : given + limit], parts[given : given + limit]
        rows = [
            connect.unwrapped(row, self._names_payload)
            for row in self._logs.values(list(map(_parsed, parts)))
        ]
        for row, owner in zip(rows, owners if envelopes else (), strict=False):
            if isinstance(row, dict):
                row.update(envelopes[owner])

        def raw(index: int) -> str:
            if isinstance(part := parts[index], LogLine):
                return part.raw
            if isinstance(part, bytes | Unreadable):
                return _text(part if isinstance(part, bytes) else messages[owners[index]].value() or b"")
            return json.dumps(plain(part), ensure_ascii=False, separators=(",", ":"))

        return MessagesRead(self._chunk(partition, [messages[i] for i in owners], rows, raw), done, left)

    def _are_plain_json(self, values: list[Decoded]) -> bool:
        if set(map(type, values)) != {bytes}:
            return False
        data = cast(list[bytes], values)
        if connect.MARK in (joined := b"".join(data)) and b'"schema"' in joined:
            return False
        if self._format:
            return isinstance(self._format, JsonLines)
        return set(map(itemgetter(slice(1)), data)) == {b"{"} and not any(
            map(joined.__contains__, JSON_MARKS)
        )

    def _split(self, values: list[Decoded], enough: int) -> tuple[list[int], list[Any]]:
        """Each row's message, and the rows: more than `enough` of them, if there are."""
        owners: list[int] = []
        parts: list[Any] = []
        for index, value in enumerate(values):
            if isinstance(value, bytes) and not isinstance(self._format, JsonLines):
                parts += self._logs.rows_of(value.decode(errors="surrogateescape").lstrip("\ufeff"))
            else:
                parts.append(value)
            owners += [index] * (len(parts) - len(owners))
            if len(parts) > enough:
                break
        return owners, parts

    def _chunk(
        self, partition: str, messages: Sequence[Message], rows: list[Any], raw: Raw | None = None
    ) -> Chunk:
        """The rows are JSON texts, unless `raw` gives their text."""
        offsets = cast(list[int], [message.offset() for message in messages])
        written = [message.timestamp()[1] // 1000 for message in messages]
        earliest = earliest_month(self._decoder.fields.year, written)
        batch = Batch(f"{partition}@", offsets, rows, Format() if raw else JsonLines(), earliest=earliest)
        return self._decoder.decode(batch, np.array(offsets), raw)

    def _frame(self, message: Message, part: str) -> bytes | None:
        return _raw_headers(message).get(f"__{part}_schema_id") if self.registry else None

    def _unframed(self, message: Message, part: str, data: bytes) -> Decoded:
        """`part` is `key` or `value`."""
        subject = f"{message.topic()}-{part}"
        if self.registry and data and (frame := self._frame(message, part)):
            return self.registry.decode(frame, data, subject)
        if not is_framed(data):
            return data or TOMBSTONE
        frame, payload = data[:FRAME_BYTES], data[FRAME_BYTES:]
        if self.registry:
            return self.registry.decode(frame, payload, subject)
        return payload if isinstance(parse_json(payload), dict) else NEEDS_REGISTRY

    def _key(self, message: Message) -> Any:
        key = message.key()
        if not key:
            return None
        if self._frame(message, "key") or is_framed(key):
            if not isinstance(value := self._unframed(message, "key", key), Unreadable):
                return _parsed(value)
        elif key[:1] == b"{" and isinstance(parsed := parse_json(key), dict):
            inner = connect.unwrapped(parsed, self._names_key_payload)
            return None if inner is TOMBSTONE else inner
        return _text(key)


def _parsed(value: Decoded | LogLine) -> Any:
    return parse_json(value) if isinstance(value, bytes) else value


def _text(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode(errors="backslashreplace")


def _headers(message: Message) -> dict[str, str]:
    return {name: _text(value) for name, value in _raw_headers(message).items() if value is not None}


def _raw_headers(message: Message) -> dict[str, Any]:
    try:
        return dict(message.headers() or ())
    except (UnicodeError, SystemError):  # confluent-kafka fails on a name that is not UTF-8
        return {}


def _timestamp(message: Message) -> str | None:
    kind, milliseconds = message.timestamp()
    known = kind != TIMESTAMP_NOT_AVAILABLE and max(EARLIEST, 0) <= milliseconds * 1000 <= LATEST
    return to_iso(milliseconds * 1000) if known else None
