"""Payloads in a Schema Registry's framing, and the schemas by which any worker can read them.

A frame names the schema: a zero byte and its id in four bytes, or a one and its GUID in sixteen. The first
kind usually leads the data, and the second is in a header of the message.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from peerdrift.sources.formats.tables import Unreadable

FRAME_BYTES = {b"\0": 5, b"\1": 17}  # by the first
MOST_SCHEMAS = 1000  # that are remembered


class WriterSchema(NamedTuple):
    kind: str
    texts: tuple[tuple[str, str], ...]  # its own, after those that it refers to, each with its name


def frame_of(data: bytes) -> bytes:
    """The frame with which it begins, or nothing."""
    size = FRAME_BYTES.get(data[:1], 0)
    return data[:size] if len(data) >= size else b""


@lru_cache(MOST_SCHEMAS)
def reader_of(schema: WriterSchema) -> Callable[[bytes], Any]:
    """It gives a payload's value, or `Unreadable`."""
    from peerdrift.sources.live.kafka.avro import avro_reader

    if schema.kind == "AVRO":
        return avro_reader(dict(schema.texts))
    if schema.kind == "PROTOBUF":
        from peerdrift.sources.live.kafka.protobuf import protobuf_reader

        return protobuf_reader(dict(schema.texts))
    return lambda _: Unreadable(f"unknown kind of schema: {schema.kind}")
