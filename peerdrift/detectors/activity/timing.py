"""When an entity is active: its hours and weekdays, its waking from an absence, and its silence."""

import calendar
import math
from functools import cache
from typing import Any

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.core.windows import DAY, SECOND
from peerdrift.detectors.activity.parameters import Parameters, for_kernels
from peerdrift.detectors.activity.roster import Roster
from peerdrift.detectors.activity.signals import Family, Figures, Signal, damped
from peerdrift.detectors.activity.tally import HOURS, WEEKDAYS, Tally
from peerdrift.detectors.kernels import Array, inlined, row_kernel

TIME_SIGNALS = [Signal(name, Family.TIME) for name in ("hour", "weekday", "waking")]
TIME_SIGNALS.append(Signal("silence", Family.ABSENCE))
AT_HOUR, ON_WEEKDAY, WAKING, SILENCE = range(4)
LABELS = [*(f"{hour:02}:00" for hour in range(HOURS)), *calendar.day_name]  # of the columns of `clock`
PER_DOUBLING = 4  # the surprise of a silence that is twice as long as any before

Arrays = tuple[Array, Array, Array, Array]  # the rows and the clocks, of the tally and of the roster


class TimeModel:
    def __init__(self, parameters: Parameters, roster: Roster) -> None:
        self._parameters, self._constants, self._roster = parameters, for_kernels(parameters), roster

    def measure(self, surprise: Array, first: int, slots: Ints, tally: Tally) -> None:
        """Its signals begin at the column `first`."""
        _measure_times(surprise, first, slots, self._arrays(tally), tally.length, self._constants)
        surprise[:, first + SILENCE] = self.silence(slots, tally, tally.latest)

    def silence(self, slots: Ints, tally: Tally, until: int) -> Array:
        surprise, span = np.empty(len(slots), np.float32), (until, tally.slice, _horizon(tally))
        _measure_silences(surprise, slots, self._arrays(tally), span, self._constants)
        return surprise

    def explain(self, signal: int, slot: int, tally: Tally) -> Figures:
        now, clock = tally.now[slot], tally.entities["clock"]
        past, habits = self._roster.rows[now["place"]], self._roster["clock"]
        if signal in (WAKING, SILENCE):
            away = now["first"] - past["last"] if signal == WAKING else _silence(now, past, tally.latest)
            return Figures(away / SECOND, float(past["pause"]) / SECOND or None)
        at = _oddest(clock, slot, habits, now["place"], signal == AT_HOUR, self._constants)[1]
        habit = habits[now["place"], :HOURS]
        hours = np.roll(np.arange(HOURS), -habit.argmin())
        hours = hours[habit[hours] >= habit.max() / 2]
        usual = f"{LABELS[hours[0]]} to {LABELS[(hours[-1] + 1) % HOURS]}" if signal == AT_HOUR else None
        return Figures(clock[slot, at], usual, LABELS[at])

    def learn(self, tally: Tally, weights: Floats) -> Bools:
        """It tells for each slot whether the entity is missed if it sends nothing in the next window."""
        is_watched, parameters = np.zeros(len(weights), bool), self._parameters
        faded = 0.5 ** (tally.length / parameters.half_life(tally.length))
        span = tally.window.end, tally.length, _horizon(tally)
        blur = _blur(parameters.hour_blur)
        _learn_times(is_watched, weights, self._arrays(tally), blur, faded, span, self._constants)
        return is_watched

    def _arrays(self, tally: Tally) -> Arrays:
        return tally.now, tally.entities["clock"], self._roster.rows, self._roster["clock"]


def _horizon(tally: Tally) -> int:
    """A silence counts up to this length. A longer one may be a first weekend, and shows as a low count."""
    return max(tally.length, DAY) // 2


@cache
def _blur(hours: float) -> Array:
    """How much a use at each hour adds to the habit of each hour."""
    apart = np.abs((np.arange(HOURS)[:, None] - np.arange(HOURS) + 12) % HOURS - 12)
    blur = np.exp(-apart / hours)
    return np.asarray(blur / blur[0].sum(), np.float32)


@inlined
def _is_settled(past: Any, parameters: Parameters) -> Any:
    """It has been through most of a day and a night."""
    return past.last - past.first >= 0.9 * DAY and past.windows >= parameters.warm_up


@inlined
def _silence(now: Any, past: Any, until: int) -> Any:
    """The longest in the window. It ends with the stream's latest event, so the end of the input is none."""
    return max(until - (now["last"] if now["count"] else past["last"]), now["pause"])


@row_kernel
def _oddest(clock: Array, slot: int, habits: Array, place: int, is_hour: bool, parameters: Parameters) -> Any:
    """The highest log-odds that an hour's or a weekday's events come at random, not by habit, and where."""
    first, size = (0, HOURS) if is_hour else (HOURS, WEEKDAYS)
    total, highest, oddest = 1.0, 0.0, first
    for at in range(first, first + size):
        total += habits[place, at]
    for at in range(first, first + size):
        if clock[slot, at] and total > size * habits[place, at] + 1:
            sessions = damped(clock[slot, at], parameters) if is_hour else 1.0  # a weekday counts once
            odds = sessions * math.log(total / (size * habits[place, at] + 1))
            if odds > highest:
                highest, oddest = odds, at
    return highest, oddest


@row_kernel
def _measure_times(
    surprise: Array, first: int, slots: Ints, arrays: Arrays, length: int, parameters: Parameters
) -> None:
    rows, clock, pasts, habits = arrays
    for row in range(len(slots)):
        now = rows[slots[row]]
        place, past = now.place, pasts[now.place]
        age = past.last - past.first if now.count else 0
        for signal, cycle in ((AT_HOUR, DAY), (ON_WEEKDAY, 7 * DAY)):
            surprise[row, first + signal] = math.nan
            if age >= 2 * cycle:
                odds, _ = _oddest(clock, slots[row], habits, place, cycle == DAY, parameters)
                surprise[row, first + signal] = odds
        surprise[row, first + WAKING] = math.nan
        if now.count and past.windows > 1:
            # Somebody who comes once in a period misses n of them with a probability of exp(-n).
            period = max((age + 2 * length) / past.windows, length, DAY)  # a night away is no absence
            surprise[row, first + WAKING] = max((now.first - past.last) / period - 1, 0.0)


@row_kernel
def _measure_silences(
    surprise: Array, slots: Ints, arrays: Arrays, span: tuple[int, int, int], parameters: Parameters
) -> None:
    (rows, _, pasts, _), (until, least, most) = arrays, span
    for row in range(len(slots)):
        now = rows[slots[row]]
        past = pasts[now.place]
        surprise[row] = math.nan
        if _is_settled(past, parameters):
            times = min(_silence(now, past, until), most) / max(past.pause, least)
            surprise[row] = PER_DOUBLING * math.log2(times) if times > 1 else 0.0


@row_kernel
def _learn_times(
    is_watched: Bools,
    weights: Floats,
    arrays: Arrays,
    blur: Array,
    faded: float,
    span: tuple[int, int, int],
    parameters: Parameters,
) -> None:
    (rows, clock, pasts, habits), (end, length, horizon) = arrays, span
    for slot in range(1, len(rows)):
        now = rows[slot]
        past = pasts[now.place]
        for at in range(HOURS + WEEKDAYS):
            if clock[slot, at] and at < HOURS:
                sessions = np.float32(weights[slot] * damped(clock[slot, at], parameters))
                for hour in range(HOURS):
                    habits[now.place, hour] += sessions * blur[at, hour]
            elif clock[slot, at]:
                habits[now.place, at] += weights[slot]
        pause = float(max(now.pause, now.first - past.last if now.count and past.windows else 0))
        if _is_settled(past, parameters):
            pause = min(pause, 2 * past.pause)  # one outage is no habit
        past.pause = max(past.pause * faded, pause)
        if now.count:
            past.first, past.last = past.first if past.windows else now.first, now.last
            past.windows += 1
            past.taught += weights[slot]
        # It was in this window, or it reports steadily.
        is_steady = _is_settled(past, parameters) and 4 * past.pause <= horizon
        is_watched[slot] = past.windows > 1 and end - past.last <= max(length, horizon * is_steady)
