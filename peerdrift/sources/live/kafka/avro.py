"""Avro to Python's values."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import fastavro
import orjson
from fastavro.read import LOGICAL_READERS

from peerdrift.sources.formats.tables import Unreadable
from peerdrift.sources.values.plain import plain

LENIENT = "or-underlying"  # a logical type of our own, so that fastavro stays as it is for other programs


def avro_reader(schemas: Mapping[str, str]) -> Callable[[bytes], Any]:
    """For the last of these schemas, which may use the types of those before it."""
    texts = list(schemas.values())
    try:
        parsed = [_parsed([_lenient(orjson.loads(text)) for text in texts])]
    except Exception as error:  # fastavro lets through whatever a bad schema causes
        unreadable = Unreadable(f"not a valid Avro schema: {error!r}")
        return lambda _: unreadable
    with suppress(Exception):  # its own logical types are faster
        parsed.insert(0, _parsed(list(map(orjson.loads, texts))))
    # Only bytes and decimals need another form, and looking for them takes as long as the reading.
    return partial(_read, parsed, any('"bytes"' in text or '"fixed"' in text for text in texts))


def _parsed(schemas: Sequence[Any]) -> Any:
    """fastavro keeps named types only for a record. One around the schema changes no byte of a message."""
    named: dict[str, Any] = {}
    whole = {
        "type": "record",
        "name": "peerdrift_message",
        "fields": [{"name": "value", "type": schemas[-1]}],
    }
    # A registry takes defaults of the wrong type, and reading with the writer's schema uses none.
    return [
        fastavro.parse_schema(each, named, _ignore_default_error=True) for each in (*schemas[:-1], whole)
    ][-1]


def _lenient(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_lenient, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: _lenient(part) for key, part in schema.items()}
    return (
        inner | {"logicalType": LENIENT, "meant": schema["logicalType"]} if "logicalType" in schema else inner
    )


def _logical_or_underlying(value: Any, schema: Any, _: Any) -> Any:
    """The specification asks for the underlying type where a logical one is invalid."""
    with suppress(Exception):
        if schema["meant"] != "decimal" or 0 <= schema.get("scale", 0) <= schema["precision"]:
            return LOGICAL_READERS[f"{schema['type']}-{schema['meant']}"](value, schema, None)
    return value


for underlying in ("int", "long", "string", "bytes", "fixed"):
    LOGICAL_READERS[f"{underlying}-{LENIENT}"] = _logical_or_underlying


def _read(schemas: Sequence[Any], has_bytes: bool, payload: bytes) -> Any:
    for schema in schemas:
        try:
            whole: Any = fastavro.schemaless_reader(io.BytesIO(payload), schema, None)
            value = whole["value"]
            return plain(value, lambda data: base64.b64encode(data).decode()) if has_bytes else value
        except Exception as error:  # or the bad bytes
            unreadable = Unreadable(f"not valid Avro: {error!r}")
    return unreadable
