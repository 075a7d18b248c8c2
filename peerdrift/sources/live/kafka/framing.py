"""Finding the schema of a key or a value that is in a Schema Registry's framing."""

from collections.abc import Sequence
from typing import Any

from confluent_kafka import Message

from peerdrift.sources.formats.json_lines import parse_json
from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.live.kafka.message_format import Value, WriterSchema, as_text, frame_of
from peerdrift.sources.live.kafka.schemas import Schemas

NEEDS_REGISTRY = "the message is in a Schema Registry's framing: set source.schema_registry"
BAD_HEADER = UnicodeError, SystemError  # confluent-kafka fails on a name that is not UTF-8


class Unframer:
    """For the `key` or the `value` of one topic's next messages. It may raise `SchemaPending`."""

    def __init__(self, schemas: Schemas | None, part: str) -> None:
        self._schemas, self._part, self._header = schemas, part, f"__{part}_schema_id"
        self.found: dict[bytes, WriterSchema] = {}  # by frame

    def unframed(self, message: Message, data: bytes) -> Value | None:
        """None if it has no frame."""
        header = raw_headers(message).get(self._header) if self._schemas else None
        if not (header or (data[0] == 0 and frame_of(data))):
            return None
        frame = frame_of(header or data)
        data = header + data if header else data  # what begins a Protobuf message may be in the header
        if not self._schemas:
            text = data[len(frame) :].decode(errors="surrogateescape")
            return text if isinstance(parse_json(text), dict) else Unreadable(NEEDS_REGISTRY, as_text(data))
        schema = self.found.get(frame) or self._schemas.find(frame, f"{message.topic()}-{self._part}")
        if isinstance(schema, Unreadable):
            return Unreadable(schema.reason, as_text(data))
        self.found[frame] = schema
        return data[len(frame) :].decode(errors="surrogateescape") if schema.kind == "JSON" else data

    def may_be_in_headers(self, messages: Sequence[Message]) -> bool:
        try:
            return bool(self._schemas) and any(map(Message.headers, messages))
        except BAD_HEADER:
            return True


def raw_headers(message: Message) -> dict[str, Any]:
    try:
        return dict(message.headers() or ())
    except BAD_HEADER:
        return {}
