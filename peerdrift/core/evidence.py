"""The events behind a finding, as they are stored with its alert."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from peerdrift.core.alerts import Alert
from peerdrift.core.arrays import Floats
from peerdrift.core.events import WHOLE_ROW, Events
from peerdrift.core.windows import to_iso

MOST_EVENTS = 20


def with_events(alert: Alert, events: Events, weights: Floats) -> Alert:
    """The highest weight comes first, and among equals the latest. A negative weight leaves one out."""
    rows = np.lexsort((np.arange(len(events)), weights))[::-1][:MOST_EVENTS]
    listed = [plain_event(events, row) for row in rows.tolist() if weights[row] >= 0]
    return replace(alert, evidence=alert.evidence | {"events": listed})


def plain_event(events: Events, row: int) -> dict[str, Any]:
    """All of an event's fields, with its position and time. Missing values are left out."""
    found = _values(events, row, sorted(events.columns))
    values = {name: value for name, value in found.items() if value is not None}
    values = orjson.loads(values.pop(WHOLE_ROW, "{}")) | values
    own = {"position": events.position(row), "time": to_iso(events.time[row])}
    return own | {f"field.{name}" if name in own else name: value for name, value in values.items()}


def to_record(events: Events, row: int) -> dict[str, Any]:
    """The fields by which a record is judged."""
    return _values(events, row, filter(None, (events.roles.entity, *events.roles.attributes)))


def _values(events: Events, row: int, texts: Iterable[str]) -> dict[str, Any]:
    """Those texts and the numbers. A missing value is None, and only a cell with several values is a list."""
    cells = {name: events.texts(name).cell(row) for name in texts}
    values: dict[str, Any] = {
        name: cell if cell[1:] else next(iter(cell), None) for name, cell in cells.items()
    }
    numbers = zip(events.roles.numbers, events.numbers[row].tolist(), strict=True)
    return values | {name: None if math.isnan(number) else number for name, number in numbers}
