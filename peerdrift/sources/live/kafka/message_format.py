"""The format of Kafka's rows, where they are more than plain JSON. Any worker can parse them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from peerdrift.sources.formats.batch import Format
from peerdrift.sources.formats.json_lines import parse_json
from peerdrift.sources.formats.logs.lines import LogLine, Logs
from peerdrift.sources.formats.tables import Objects, Unreadable
from peerdrift.sources.live.kafka import connect
from peerdrift.sources.live.kafka.payloads import frame_of, reader_of
from peerdrift.sources.values.plain import plain

Value = str | bytes | LogLine | Unreadable  # text is JSON, and bytes are a frame with its payload
Row = tuple[Value, dict[str, Any] | None]  # with the fields that lie outside the value


@dataclass(frozen=True)
class MessageFormat(Format):
    logs: Logs
    schemas: Mapping[bytes, Any]  # each frame's `WriterSchema`
    names_payload: bool  # the settings' paths begin above Kafka Connect's payload

    def parse(self, rows: Sequence[Row]) -> Objects:
        values = self.logs.values([self.value_of(value) for value, _ in rows])
        values = [connect.unwrapped(value, self.names_payload) for value in values]
        for value, (_, envelope) in zip(values, rows, strict=True):
            if envelope and isinstance(value, dict):
                value.update(envelope)
        return Objects(values)

    def raw(self, row: Row) -> str:
        value, _ = row
        if isinstance(value, str):
            return as_text(value.encode(errors="surrogateescape"))
        if not isinstance(value, bytes):
            return value.raw
        if isinstance(read := self.value_of(value), Unreadable):
            return as_text(value)
        return json.dumps(plain(read), ensure_ascii=False, separators=(",", ":"))

    def value_of(self, value: Value) -> Any:
        if not isinstance(value, bytes):
            return parse_json(value) if isinstance(value, str) else value
        frame = frame_of(value)
        return reader_of(self.schemas[frame])(value[len(frame) :])


def as_text(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode(errors="backslashreplace")
