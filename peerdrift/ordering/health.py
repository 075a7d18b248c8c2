"""The alerts about rows that are lost, and about a source that has fallen silent."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from peerdrift.core.alerts import Alert, AlertType
from peerdrift.core.arrays import Bools
from peerdrift.core.windows import Windows, to_iso

STRETCH = 1000  # rows are counted in stretches of this length
SURGE = 100  # rows lost in one stretch
STEADY, STEADY_STRETCHES = 5, 3  # that many lost in each of so many stretches is more than the odd torn line
CALM_STRETCHES = 10  # without such losses, before a steady loss is news again


class Loss(NamedTuple):
    row: int  # at which it became clear
    lost: int
    among: int


@dataclass
class LossMonitor:
    """Finds where a surge or a steady loss begins. Each is told once, however long it lasts."""

    stretch: int = 0
    lost: int = 0  # in that stretch
    last_surge: int = -2 - CALM_STRETCHES
    last_lossy: int = -2 - CALM_STRETCHES
    streak: list[int] = field(default_factory=list)  # the losses of the last lossy stretches in a row
    is_told: bool = False

    def watch(self, first: int, lost: Bools) -> list[Loss]:
        """`lost` begins at the row `first`."""
        return [loss for row in (first + np.flatnonzero(lost)).tolist() if (loss := self._count(row))]

    def _count(self, row: int) -> Loss | None:
        stretch, place = divmod(row, STRETCH)
        if stretch != self.stretch:
            goes_on = self.last_lossy == stretch - 1
            self.streak = [*self.streak, self.lost][1 - STEADY_STRETCHES :] if goes_on else []
            self.stretch, self.lost = stretch, 0
        self.lost += 1
        if self.lost == STEADY:
            self.is_told &= stretch <= self.last_lossy + CALM_STRETCHES
            self.last_lossy = stretch
            if len(self.streak) == STEADY_STRETCHES - 1 and not self.is_told:
                self.is_told = True
                return Loss(row, sum(self.streak) + STEADY, len(self.streak) * STRETCH + place + 1)
        if self.lost == SURGE:
            is_new, self.last_surge, self.is_told = stretch > self.last_surge + 1, stretch, True
            return Loss(row, SURGE, place + 1) if is_new else None
        return None


def rejects_alert(partition: str, loss: Loss, time: int, windows: Windows) -> Alert:
    what = f"of {partition} could not be used: rejects.jsonl has each with its reason."
    return _loss_alert(partition, loss, what, time, windows)


def stragglers_alert(loss: Loss, time: int, windows: Windows) -> Alert:
    what = (
        "came too late for their window, and were scored as records only: "
        "check the producers' clocks, or raise [window] lateness."
    )
    return _loss_alert(None, loss, what, time, windows)


def _loss_alert(partition: str | None, loss: Loss, what: str, time: int, windows: Windows) -> Alert:
    return Alert.create(
        AlertType.REJECTS_SURGED,
        time=time,
        entity=None,
        window_start=windows.around(time).start,
        score=loss.lost / loss.among,
        summary=f"{loss.lost} of the last {loss.among} rows {what}",
        evidence={"partition": partition, "rows": loss.among, "lost": loss.lost},
        identity=[partition, loss.row],
    )


def silence_alert(span: str, now: int, clock: int | None, windows: Windows) -> Alert:
    return Alert.create(
        AlertType.SOURCE_SILENT,
        time=now,
        entity=None,
        window_start=windows.around(now if clock is None else clock).start,
        score=1,
        summary=f"The source has given no row for {span}: check the producers and the connection.",
        evidence={"silent_for": span, "event_clock": None if clock is None else to_iso(clock)},
    )
