"""Cumulative counters become their differences, before any detector sees them."""

import math
from dataclasses import replace

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import State
from peerdrift.core.events import Events

MOST_SERIES = 250_000  # past it, the entity that has been silent longest starts again


class Counters:
    """A reading has no difference if it is its entity's first, follows a reset, or comes out of order."""

    def __init__(self, fields: Fields, state: State | None = None) -> None:
        self._fields = fields
        self._columns = [fields.numbers.index(name) for name in fields.counters]
        self._last: dict[str, list[float]] = {}  # of each series: the time, and then each counter
        if state:
            self._last = dict(zip(state["series"].tolist(), state["last"].tolist(), strict=True))

    def differences(self, events: Events) -> Events:
        if not self._columns:
            return events
        owners = [
            events.texts(name).firsts().tolist()
            for name in (self._fields.partition_by, self._fields.entity)
            if name
        ]
        series = map("\0".join, zip(*owners, strict=True)) if owners else [""] * len(events)
        readings, numbers = events.numbers[:, self._columns].tolist(), events.numbers.copy()
        steps = [self._step(*row) for row in zip(series, events.time.tolist(), readings, strict=True)]
        numbers[:, self._columns] = steps
        return replace(events, numbers=numbers)

    def state(self) -> State:
        return {"series": np.array(list(self._last), object), "last": np.array(list(self._last.values()))}

    def _step(self, series: str, time: int, readings: list[float]) -> list[float]:
        unknown = [math.nan] * len(readings)
        last_time, *before = self._last.pop(series, None) or [time, *unknown]
        if len(self._last) >= MOST_SERIES:
            del self._last[next(iter(self._last))]
        pairs = list(zip(before, readings, strict=True))
        if time < last_time:
            has_grown = any(new > old for old, new in pairs)  # then it was the last stamp that was wrong
            self._last[series] = [float(time), *readings] if has_grown else [last_time, *before]
            return unknown
        self._last[series] = [float(time), *(old if math.isnan(new) else new for old, new in pairs)]
        return [new - old if 0 <= new - old < math.inf else math.nan for old, new in pairs]
