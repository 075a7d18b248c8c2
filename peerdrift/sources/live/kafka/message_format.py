"""The format of Kafka's rows, where they are more than plain JSON. Any worker can parse them.

A Schema Registry's frame names the schema: a zero byte and its id in four bytes, or a one and its GUID in
sixteen. The first kind usually leads the data, and the second is in a header of the message.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, cast

from peerdrift.sources.formats.batch import Format
from peerdrift.sources.formats.json_lines import parse_json
from peerdrift.sources.formats.logs.lines import LogLine, Logs
from peerdrift.sources.formats.tables import Objects, Unreadable
from peerdrift.sources.live.kafka import debezium
from peerdrift.sources.live.kafka.avro import avro_reader
from peerdrift.sources.values.plain import plain

FRAME_BYTES = {b"\0": 5, b"\1": 17}  # by the first
MOST_SCHEMAS = 1000  # that are remembered

Value = str | bytes | LogLine | Unreadable  # text is JSON, and bytes are a frame with its payload
Row = tuple[Value, dict[str, Any] | None]  # with its envelope


class WriterSchema(NamedTuple):
    kind: str
    texts: tuple[tuple[str, str], ...]  # its own, after those that it refers to, each with its name


@dataclass(frozen=True)
class MessageFormat(Format):
    logs: Logs
    schemas: Mapping[bytes, WriterSchema]  # by frame
    names_payload: bool  # the settings' paths begin above Kafka Connect's payload

    def parse(self, rows: Sequence[Row]) -> Objects:
        values, envelopes = zip(*rows, strict=True)
        parsed = [debezium.unwrapped(value, self.names_payload) for value in self._parsed(values)]
        for value, envelope in zip(parsed, envelopes, strict=True):
            if envelope and isinstance(value, dict):
                value.update(envelope)
        return Objects(parsed)

    def raw(self, row: Row) -> str:
        value, _ = row
        if isinstance(value, str):
            return as_text(value.encode(errors="surrogateescape"))
        if not isinstance(value, bytes):
            return value.raw
        if isinstance(read := value_of(value, self.schemas), Unreadable):
            return as_text(value)
        return json.dumps(plain(read), ensure_ascii=False, separators=(",", ":"))

    def _parsed(self, values: Sequence[Value]) -> list[Any]:
        if len(self.schemas) == 1 and set(map(type, values)) == {bytes}:  # the same, with less work for each
            [(frame, schema)] = self.schemas.items()
            read, start = _reader(schema), len(frame)
            return [read(value[start:]) for value in cast(Sequence[bytes], values)]
        return self.logs.values([value_of(value, self.schemas) for value in values])


def frame_of(data: bytes) -> bytes:
    """The frame with which it begins, or nothing."""
    size = FRAME_BYTES.get(data[:1], 0)
    return data[:size] if len(data) >= size else b""


def value_of(value: Value, schemas: Mapping[bytes, WriterSchema]) -> Any:
    if not isinstance(value, bytes):
        return parse_json(value) if isinstance(value, str) else value
    frame = frame_of(value)
    return _reader(schemas[frame])(value[len(frame) :])


def as_text(data: bytes | str) -> str:
    return data if isinstance(data, str) else data.decode(errors="backslashreplace")


@lru_cache(MOST_SCHEMAS)
def _reader(schema: WriterSchema) -> Callable[[bytes], Any]:
    """It gives a payload's value, or `Unreadable`."""
    if schema.kind == "AVRO":
        return avro_reader(dict(schema.texts))
    if schema.kind == "PROTOBUF":
        from peerdrift.sources.live.kafka.protobuf import protobuf_reader  # it is slow to import

        return protobuf_reader(dict(schema.texts))
    return lambda _: Unreadable(f"unknown kind of schema: {schema.kind}")
