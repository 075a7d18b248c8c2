"""Messages to rows. Fields that begin with `$key`, `$headers` or `$timestamp` lie outside the value."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from confluent_kafka import TIMESTAMP_NOT_AVAILABLE, Message

from peerdrift.config.fields import Fields
from peerdrift.config.source import KafkaSource
from peerdrift.core.events import Ints
from peerdrift.core.windows import EARLIEST, LATEST, to_iso
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import TOMBSTONE
from peerdrift.sources.formats.batch import Batch, Format
from peerdrift.sources.formats.detection import named_format
from peerdrift.sources.formats.json_lines import JsonLines, parse_json
from peerdrift.sources.formats.logs.lines import JSON_MARKS, Logs
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.live.kafka import connect
from peerdrift.sources.live.kafka.message_format import MessageFormat, Value, as_text
from peerdrift.sources.live.kafka.payloads import WriterSchema, frame_of
from peerdrift.sources.live.kafka.schemas import SchemaPending, Schemas
from peerdrift.sources.values.years import earliest_month

NEEDS_REGISTRY = "the message is in a Schema Registry's framing: set source.schema_registry"


class SplitMessages(NamedTuple):
    batch: Batch
    offsets: Ints  # of each row's message
    messages: int  # that are done with
    given: int  # rows of the next one, as a message of OTLP holds many


class MessageSplitter:
    """It does only what tells the number of rows or needs the registry, and leaves the parsing."""

    def __init__(self, settings: KafkaSource, fields: Fields) -> None:
        if fields.format == "csv":
            raise UsageError(
                "Messages have no header, so they cannot be CSV. Give [fields] a pattern instead."
            )
        self._year, self._format = fields.year, named_format(fields)
        self._logs = self._format if isinstance(self._format, Logs) else Logs()
        url = settings.schema_registry
        self.schemas = Schemas(url.get_secret_value()) if url else None
        self._found: dict[
            str, dict[bytes, WriterSchema | Unreadable]
        ] = {}  # in this split, by part and frame
        readers = {"$key": self._key, "$headers": _headers, "$timestamp": _timestamp}
        named = {name.partition(".")[0] for name in fields.needed}
        self._envelope = {part: read for part, read in readers.items() if part in named}
        self._names_payload = not named.isdisjoint(("payload", "schema"))
        self._names_key_payload = any(name.startswith("$key.payload") for name in fields.needed)

    def split(
        self, partition: str, messages: Sequence[Message], limit: int, given: int = 0
    ) -> SplitMessages | None:
        """Up to `limit` rows, after those `given`, of the leading messages whose schemas are at hand."""
        self._found = {"key": {}, "value": {}}
        values, envelopes = self._opened(messages)
        if not values:
            return None
        is_plain, count = self._are_plain_json(values), len(values)
        if is_plain and not envelopes:
            return SplitMessages(*self._batch(partition, messages[:count], values, JsonLines()), count, 0)
        owners, values = (list(range(count)), values) if is_plain else self._rows(values, given + limit)
        done = owners[given + limit] if len(owners) > given + limit else owners[-1] + 1
        left = owners[: given + limit].count(done)
        owners, values = owners[given : given + limit], values[given : given + limit]
        rows = list(
            zip(values, map(envelopes.__getitem__, owners) if envelopes else repeat(None), strict=False)
        )
        batch = self._batch(partition, [messages[owner] for owner in owners], rows, self._format_of("value"))
        return SplitMessages(*batch, done, left)

    def _opened(self, messages: Sequence[Message]) -> tuple[list[Value], list[dict[str, Any]]]:
        data = cast(list[bytes], list(map(Message.value, messages)))
        if not (self.schemas or self._envelope) and all(data) and min(data)[0]:  # none is empty or framed
            return list(map(bytes.decode, data, repeat("utf-8"), repeat("surrogateescape"))), []
        values, envelopes = [], []
        with suppress(SchemaPending):
            for message, own in zip(messages, data, strict=True):
                value = self._unframed(message, "value", own) if own else TOMBSTONE
                if self._envelope:
                    envelopes.append({part: read(message) for part, read in self._envelope.items()})
                values.append(value)
        return values, envelopes

    def _are_plain_json(self, values: list[Value]) -> bool:
        if isinstance(self._format, Logs) or set(map(type, values)) != {str}:
            return False
        texts = cast(list[str], values)
        if connect.MARK in (joined := "".join(texts)) and '"schema"' in joined:
            return False
        if self._format:
            return True
        is_log = any(mark.decode() in joined for mark in JSON_MARKS)
        return not is_log and min(texts)[:1] == "{" == max(texts)[:1]

    def _rows(self, values: list[Value], enough: int) -> tuple[list[int], list[Value]]:
        """Each row's message, and the rows: more than `enough` of them, if there are."""
        owners: list[int] = []
        rows: list[Value] = []
        for index, value in enumerate(values):
            if isinstance(value, str) and not isinstance(self._format, JsonLines):
                rows += self._logs.rows_of(value.lstrip("\ufeff"))
            else:
                rows.append(value)
            owners += [index] * (len(rows) - len(owners))
            if len(rows) > enough:
                break
        return owners, rows

    def _batch(
        self, partition: str, messages: Sequence[Message], rows: list[Any], format: Format
    ) -> tuple[Batch, Ints]:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(rows))
        written = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(rows))
        earliest = earliest_month(self._year, written // 1000)
        return Batch(f"{partition}@", offsets.tolist(), rows, format, earliest=earliest), offsets

    def _format_of(self, part: str) -> MessageFormat:
        return MessageFormat(self._logs, self._found[part], self._names_payload)

    def _unframed(self, message: Message, part: str, data: bytes) -> Value:
        """Text, unless it takes a schema to read. `part` is `key` or `value`."""
        header = _raw_headers(message).get(f"__{part}_schema_id") if self.schemas else None
        if not (header or (data[0] == 0 and frame_of(data))):
            return data.decode(errors="surrogateescape")
        frame = frame_of(header or data)
        data = header + data if header else data  # what begins a Protobuf message may be in the header
        if not self.schemas:
            text = data[len(frame) :].decode(errors="surrogateescape")
            return text if isinstance(parse_json(text), dict) else Unreadable(NEEDS_REGISTRY, as_text(data))
        if (schema := self._found[part].get(frame)) is None:
            schema = self._found[part][frame] = self.schemas.find(frame, f"{message.topic()}-{part}")
        if isinstance(schema, Unreadable):
            return Unreadable(schema.reason, as_text(data))
        return data[len(frame) :].decode(errors="surrogateescape") if schema.kind == "JSON" else data

    def _key(self, message: Message) -> Any:
        if not (key := message.key()):
            return None
        value = self._unframed(message, "key", key)
        if value != key.decode(errors="surrogateescape"):
            if not isinstance(value := self._format_of("key").value_of(value), Unreadable):
                return value
        elif key[:1] == b"{" and isinstance(parsed := parse_json(key), dict):
            inner = connect.unwrapped(parsed, self._names_key_payload)
            return None if inner is TOMBSTONE else inner
        return as_text(key)


def _headers(message: Message) -> dict[str, str]:
    return {name: as_text(value) for name, value in _raw_headers(message).items() if value is not None}


def _raw_headers(message: Message) -> dict[str, Any]:
    try:
        return dict(message.headers() or ())
    except (UnicodeError, SystemError):  # confluent-kafka fails on a name that is not UTF-8
        return {}


def _timestamp(message: Message) -> str | None:
    kind, milliseconds = message.timestamp()
    known = kind != TIMESTAMP_NOT_AVAILABLE and max(EARLIEST, 0) <= milliseconds * 1000 <= LATEST
    return to_iso(milliseconds * 1000) if known else None
