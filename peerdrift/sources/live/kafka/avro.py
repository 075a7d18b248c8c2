"""Avro to JSON."""

import base64
import io
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import fastavro
import orjson

from peerdrift.sources.tables import Unreadable

ToJson = Callable[[bytes], bytes | Unreadable]


def avro_reader(schemas: Sequence[str]) -> ToJson:
    """For the last of these schemas, which may use the types of those before it."""
    named: dict[str, Any] = {}
    try:
        # A registry takes defaults of the wrong type, and reading with the writer's schema uses none.
        parsed = [
            fastavro.parse_schema(orjson.loads(text), named, _ignore_default_error=True) for text in schemas
        ]
    except Exception as error:  # fastavro lets through whatever a bad schema causes
        unreadable = Unreadable(f"not a valid Avro schema: {error!r}")
        return lambda _: unreadable
    return partial(_to_json, parsed[-1])


def _to_json(schema: Any, payload: bytes) -> bytes | Unreadable:
    try:
        return orjson.dumps(fastavro.schemaless_reader(io.BytesIO(payload), schema, None), default=_plain)
    except Exception as error:  # or the bad bytes
        return Unreadable(f"not valid Avro: {error!r}")


def _plain(value: Decimal | bytes) -> int | float | str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if value != value.to_integral_value():
        return float(value)
    return int(value) if abs(value) < 2**63 else str(int(value))  # as floats, two long ids would be one
