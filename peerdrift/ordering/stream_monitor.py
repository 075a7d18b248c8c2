"""Watching the ordered stream for fields that stop coming, and for rows that keep missing their windows."""

import logging
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import Bools, State
from peerdrift.core.events import UNNAMED
from peerdrift.core.windows import DAY, Windows
from peerdrift.ordering.health import LossMonitor, stragglers_alert
from peerdrift.ordering.reorder_buffer import Scheduled
from peerdrift.ordering.watermark import NEVER

STEP = 250  # rows between two checks of the fields
# A field is missing when all three hold, so that neither a sparse field nor one that comes in bursts is.
LEAST_GAP = 500  # rows without it
LEAST_EXPECTED = 50  # values that they should have had, at its earlier rate
TIMES_LONGEST = 3  # its longest earlier gap
PATIENCE = 1000  # rows, after which a field that has never had a value is probably misspelt

log = logging.getLogger(__name__)


class StreamMonitor:
    def __init__(self, windows: Windows) -> None:
        self._windows, self._rows = windows, 0
        self._stragglers = LossMonitor()
        self._told_of_stragglers = NEVER  # they come at every window's edge, so once a day is enough
        self._begin([])

    def watch(self, rows: Scheduled, missed: Bools) -> list[tuple[int, Alert]]:
        """The alerts, each with the number of these rows that come before it."""
        alerts = [*self._watch_stragglers(rows, missed), *self._watch_fields(rows)]
        self._rows += len(rows)
        return sorted(alerts, key=lambda pair: pair[0])

    def state(self) -> State:
        return {
            "counts": [self._rows, self._told_of_stragglers, self._began],
            "stragglers": asdict(self._stragglers),
            "names": self._names,
            "fields": self._fields,
        }

    def restore(self, state: State) -> None:
        self._rows, self._told_of_stragglers, self._began = state["counts"]
        self._stragglers = LossMonitor(**state["stragglers"])
        self._names, self._fields = state["names"], np.array(state["fields"])

    def _begin(self, names: list[str]) -> None:
        self._names, self._began = names, self._rows
        # For each field: its values, those since the last check, its gap, its longest gap, and whether told.
        self._fields = np.zeros((5, len(names)), np.int64)

    def _watch_stragglers(self, rows: Scheduled, missed: Bools) -> Iterator[tuple[int, Alert]]:
        for loss in self._stragglers.watch(self._rows, missed):
            time = int(rows.at[place := loss.row - self._rows])
            if abs(time - self._told_of_stragglers) >= DAY:
                self._told_of_stragglers = time
                yield place + 1, stragglers_alert(loss, time, self._windows)

    def _watch_fields(self, rows: Scheduled) -> Iterator[tuple[int, Alert]]:
        events = rows.events
        if events.roles.entity.startswith(UNNAMED):
            return
        texts = list(dict.fromkeys(filter(None, events.roles.texts)))
        if (names := [*texts, *events.roles.numbers]) != self._names:
            self._begin(names)
        has_value = np.vstack([*(events.texts(n).lengths > 0 for n in texts), ~np.isnan(events.numbers.T)])
        values, fresh, gap, longest, is_told = self._fields
        ends = range(STEP - self._rows % STEP, len(rows) + 1, STEP)
        if has_value.all() and not gap.any():  # then one check comes to the same as many
            ends = ends[-1:]
        starts = [0, *(end for end in ends if end < len(rows))]
        for step, counts in enumerate(np.add.reduceat(has_value, starts, 1, np.int64).T):
            fresh += counts
            if step == len(ends):
                break
            came = fresh > 0
            longest[:] = np.where(came, np.maximum(longest, gap), longest)
            gap[:], is_told[came] = np.where(came, 0, gap + STEP), False
            values += fresh
            fresh[:] = 0
            if not came.all():
                for field in np.flatnonzero((values == 0) & (gap == PATIENCE)):
                    log.warning(
                        "none of %d events has had the field %r; check its name", PATIENCE, names[field]
                    )
                share = values / np.maximum(self._rows + ends[step] - self._began - gap, 1)
                is_long = (gap >= LEAST_GAP) & (gap > TIMES_LONGEST * longest)
                for field in np.flatnonzero(is_long & (gap * share >= LEAST_EXPECTED) & (is_told == 0)):
                    is_told[field], time = True, int(rows.at[ends[step] - 1])
                    yield ends[step], self._missing(names[field], int(gap[field]), int(values[field]), time)

    def _missing(self, name: str, gap: int, values: int, time: int) -> Alert:
        return Alert.create(
            AlertType.FIELD_MISSING,
            time=time,
            entity=None,
            window_start=self._windows.around(time).start,
            score=1,
            summary=f"None of the last {gap} rows had a usable value of {name}, though earlier rows did: "
            "check whether the field was renamed or has changed its type.",
            evidence={"field": name, "rows": gap, "earlier_values": values},
            identity=name,
        )
