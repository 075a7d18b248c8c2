"""Kafka Connect's JSON, as Debezium writes it by default: each row is `{"schema": ..., "payload": ...}`."""

import base64
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from peerdrift.sources.decoder import TOMBSTONE
from peerdrift.sources.values.plain import plain

DECIMAL = "org.apache.kafka.connect.data.Decimal"


def may_be_in(data: bytes) -> bool:
    return b'"payload"' in data and b'"schema"' in data


def unwrapped(row: Any, in_place: bool) -> Any:
    """With `in_place` the payload stays under its key, for settings that name it there.

    >>> price = {"field": "price", "name": DECIMAL, "parameters": {"scale": "2"}}
    >>> unwrapped({"schema": {"type": "struct", "fields": [price]}, "payload": {"price": "BOI="}}, False)
    {'price': 12.5}
    """
    if not (isinstance(row, dict) and len(row) == 2 and row.keys() == {"schema", "payload"}):
        return row
    schema, payload = row["schema"], row["payload"]
    if not (schema is None or (isinstance(schema, dict) and "type" in schema)):
        return row
    if payload is None:
        return TOMBSTONE
    payload = _decoded(payload, schema)
    return row | {"payload": payload} if in_place else payload


def _decoded(value: Any, schema: Any) -> Any:
    """A value that does not fit its schema stays as it is."""
    with suppress(AttributeError, KeyError, TypeError, ValueError, ArithmeticError, RecursionError):
        match schema.get("name"), schema.get("type"):
            case name, _ if name == DECIMAL:
                return _decimal(value, schema["parameters"]["scale"])
            case "io.debezium.data.VariableScaleDecimal", _:
                return _decimal(value["value"], value["scale"])
            case "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date", _:
                return (date(1970, 1, 1) + timedelta(days=value)).isoformat()
            case _, "struct":
                members = {member["field"]: member for member in schema["fields"]}
                return {key: _decoded(item, members.get(key, {})) for key, item in value.items()}
            case _, "array" if isinstance(value, list):
                return [_decoded(item, schema["items"]) for item in value]
    return value


def _decimal(digits: str, scale: Any) -> Any:
    """The scale is bounded, as a huge one would take long to work out."""
    whole = int.from_bytes(base64.b64decode(digits, validate=True), signed=True)
    return plain(Decimal(f"{whole}e{-max(-1000, int(scale))}"))
