"""Cutting messages into rows, which any worker can then parse."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from confluent_kafka import Message

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Ints
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import TOMBSTONE
from peerdrift.sources.formats.batch import Batch, Format
from peerdrift.sources.formats.detection import named_format
from peerdrift.sources.formats.json_lines import JsonLines
from peerdrift.sources.formats.lines import Lines
from peerdrift.sources.formats.logs.lines import JSON_MARKS, Logs
from peerdrift.sources.live.kafka import debezium
from peerdrift.sources.live.kafka.envelope import Envelope
from peerdrift.sources.live.kafka.framing import Unframer
from peerdrift.sources.live.kafka.message_format import MessageFormat, Value, frame_of
from peerdrift.sources.live.kafka.schemas import SchemaPending, Schemas
from peerdrift.sources.values.years import earliest_month


class SplitMessages(NamedTuple):
    batch: Batch
    offsets: Ints  # of each row's message
    messages: int  # that are done with
    given: int  # rows of the next one, as a message of OTLP holds many


class MessageSplitter:
    def __init__(self, fields: Fields, schemas: Schemas | None) -> None:
        if fields.format == "csv":
            raise UsageError(
                "Messages have no header, so they cannot be CSV. Give [fields] a pattern instead."
            )
        self._year, self._needed, self._schemas = fields.year, fields.needed, schemas
        self._format = named_format(fields)
        self._logs = self._format if isinstance(self._format, Logs) else Logs()
        self._names_payload = any(name.partition(".")[0] in ("payload", "schema") for name in self._needed)

    def split(
        self, partition: str, messages: Sequence[Message], limit: int, given: int = 0
    ) -> SplitMessages | None:
        """Up to `limit` rows, after those `given`, of the leading messages whose schemas are at hand."""
        unframer = Unframer(self._schemas, "value")
        values, envelopes, is_plain = self._opened(messages, unframer)
        if not (count := len(values)):
            return None
        if is_plain and not envelopes:
            return SplitMessages(*self._batch(partition, messages[:count], values, JsonLines()), count, 0)
        owners = list(range(count))
        if str in set(map(type, values)) and not (is_plain or isinstance(self._format, JsonLines)):
            owners, values = self._lines(values, given + limit)
        done = owners[given + limit] if len(owners) > given + limit else owners[-1] + 1
        left = owners[: given + limit].count(done)
        owners, values = owners[given : given + limit], values[given : given + limit]
        rows = zip(values, map(envelopes.__getitem__, owners) if envelopes else repeat(None), strict=False)
        format = MessageFormat(self._logs, unframer.found, self._names_payload)
        batch, offsets = self._batch(partition, [messages[owner] for owner in owners], list(rows), format)
        return SplitMessages(batch, offsets, done, left)

    def _opened(
        self, messages: Sequence[Message], unframer: Unframer
    ) -> tuple[Sequence[Value], list[Any], bool]:
        """Their values, their envelopes if those are needed, and whether all are plain JSON."""
        data = cast(list[bytes], list(map(Message.value, messages)))
        envelope = Envelope(self._needed, Unframer(self._schemas, "key"))
        values: list[Value] = []
        envelopes = []
        with suppress(SchemaPending):
            # Most topics have no schema or one, and then no line of Python need run for each message.
            if all(data) and not (envelope or unframer.may_be_in_headers(messages)):
                if texts := self._plain_json(data):
                    return texts, [], True
                frame = frame_of(first := data[0])
                is_alike = min(data).startswith(frame) and max(data).startswith(frame)
                if is_alike and isinstance(unframer.unframed(messages[0], first), bytes):
                    return data, [], False
            for message, own in zip(messages, data, strict=True):
                value = unframer.unframed(message, own) if own else TOMBSTONE
                envelopes += [envelope.read(message)] if envelope else []
                values.append(own.decode(errors="surrogateescape") if value is None else value)
        data = [value.encode(errors="surrogateescape") for value in values if isinstance(value, str)]
        return values, envelopes, len(data) == len(values) and bool(self._plain_json(data))

    def _plain_json(self, data: list[bytes]) -> Sequence[str] | None:
        """Their texts, if each is an object that is neither a log's nor wrapped by Kafka Connect."""
        block = b"\n".join([*data, b""])
        lines = Lines(block, np.append(0, np.cumsum(np.fromiter(map(len, data), np.int64) + 1)))
        if (
            isinstance(self._format, Logs)
            or (lines.bytes_at(0) != ord("{")).any()
            or debezium.may_be_in(block)
        ):
            return None
        if not self._format and any(mark in block for mark in JSON_MARKS):
            return None
        return (
            lines
            if block.count(b"\n") == len(data)
            else [own.decode(errors="surrogateescape") for own in data]
        )

    def _lines(self, values: Sequence[Value], enough: int) -> tuple[list[int], list[Value]]:
        """Each row's message, and the rows: more than `enough` of them, if there are."""
        owners: list[int] = []
        rows: list[Value] = []
        for index, value in enumerate(values):
            if isinstance(value, str):
                rows += self._logs.rows_of(value.lstrip("\ufeff"))
            else:
                rows.append(value)
            owners += [index] * (len(rows) - len(owners))
            if len(rows) > enough:
                break
        return owners, rows

    def _batch(
        self, partition: str, messages: Sequence[Message], rows: Sequence[Any], format: Format
    ) -> tuple[Batch, Ints]:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(rows))
        written = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(rows))
        earliest = earliest_month(self._year, written // 1000)
        return Batch(f"{partition}@", offsets, rows, format, earliest=earliest), offsets
