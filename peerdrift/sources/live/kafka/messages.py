"""Cutting messages into rows, which any worker can then parse."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple, cast

import numpy as np
from confluent_kafka import Message

from peerdrift.config.fields import Fields
from peerdrift.core.events import Ints
from peerdrift.errors import UsageError
from peerdrift.sources.decoder import TOMBSTONE
from peerdrift.sources.formats.batch import Batch, Format
from peerdrift.sources.formats.detection import named_format
from peerdrift.sources.formats.json_lines import JsonLines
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
        values, envelopes = self._opened(messages, unframer)
        if not values:
            return None
        types, count = set(map(type, values)), len(values)
        is_plain = types == {str} and self._are_plain_json(cast(list[str], values))
        if is_plain and not envelopes:
            return SplitMessages(*self._batch(partition, messages[:count], values, JsonLines()), count, 0)
        owners = list(range(count))
        if str in types and not (is_plain or isinstance(self._format, JsonLines)):
            owners, values = self._lines(values, given + limit)
        done = owners[given + limit] if len(owners) > given + limit else owners[-1] + 1
        left = owners[: given + limit].count(done)
        owners, values = owners[given : given + limit], values[given : given + limit]
        rows = zip(values, map(envelopes.__getitem__, owners) if envelopes else repeat(None), strict=False)
        format = MessageFormat(self._logs, unframer.found, self._names_payload)
        batch, offsets = self._batch(partition, [messages[owner] for owner in owners], list(rows), format)
        return SplitMessages(batch, offsets, done, left)

    def _opened(self, messages: Sequence[Message], unframer: Unframer) -> tuple[list[Value], list[Any]]:
        """Their values, and their envelopes if those are needed."""
        data = cast(list[bytes], list(map(Message.value, messages)))
        envelope = Envelope(self._needed, Unframer(self._schemas, "key"))
        values: list[Value] = []
        envelopes = []
        with suppress(SchemaPending):
            # Most topics have no schema or one, and then no line of Python need run for each message.
            if all(data) and not (envelope or unframer.may_be_in_headers(messages)):
                if (least := min(data))[0]:
                    return list(map(bytes.decode, data, repeat("utf-8"), repeat("surrogateescape"))), []
                if max(data).startswith(frame_of(least)) and unframer.unframed(messages[0], least) is least:
                    return list(data), []
            for message, own in zip(messages, data, strict=True):
                value = unframer.unframed(message, own) if own else TOMBSTONE
                envelopes += [envelope.read(message)] if envelope else []
                values.append(own.decode(errors="surrogateescape") if value is None else value)
        return values, envelopes

    def _are_plain_json(self, texts: list[str]) -> bool:
        if isinstance(self._format, Logs):
            return False
        if debezium.MARK in (joined := "".join(texts)) and '"schema"' in joined:
            return False
        if self._format:
            return True
        is_log = any(mark.decode() in joined for mark in JSON_MARKS)
        return not is_log and min(texts)[:1] == "{" == max(texts)[:1]

    def _lines(self, values: list[Value], enough: int) -> tuple[list[int], list[Value]]:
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
        self, partition: str, messages: Sequence[Message], rows: list[Any], format: Format
    ) -> tuple[Batch, Ints]:
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(rows))
        written = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(rows))
        earliest = earliest_month(self._year, written // 1000)
        return Batch(f"{partition}@", offsets.tolist(), rows, format, earliest=earliest), offsets
