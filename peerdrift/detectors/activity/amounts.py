"""How much an entity does: its counts, and the sum, largest value, level and spread of each number."""

import math

import numpy as np

from peerdrift.config.fields import Fields
from peerdrift.core.arrays import Bools, Floats, Ints, State
from peerdrift.detectors.activity import moments
from peerdrift.detectors.activity.moments import AMOUNT, FEWEST_FOR_SPREAD, TALLY, TINY
from peerdrift.detectors.activity.parameters import Parameters, for_kernels
from peerdrift.detectors.activity.roster import Roster
from peerdrift.detectors.activity.signals import Family, Figures, Signal
from peerdrift.detectors.activity.tally import COUNT, LARGEST, LEVEL, RATE, SPREAD, SUM, Tally, stretch_of
from peerdrift.detectors.kernels import Array
from peerdrift.detectors.shards import GRAIN

WELL_KNOWN = 100  # windows of known entities, from which their pooled variance is believed
PERCENT = 100
POWERS = 64  # of two, up to 1, among which a number's unit is chosen


def amount_signals(fields: Fields) -> list[Signal]:
    """The high side of each amount, in the order of a tally's totals, and then the low sides."""
    amounts = [Signal("count", Family.VOLUME), Signal("rate", Family.VOLUME)]
    amounts += [Signal("distinct", Family.VOLUME, field) for field in fields.attributes]
    for field in fields.numbers:
        amounts += [Signal("sum", Family.VOLUME, field)]
        amounts += [Signal(name, Family.SIZE, field) for name in ("largest", "level", "spread")]
    falling = [
        Signal("count", Family.ABSENCE),
        *(each for each in amounts if each.name in ("level", "spread")),
    ]
    sides = ("high", amounts), ("low", falling)
    return [signal._replace(name=f"{signal.name} {side}") for side, signals in sides for signal in signals]


class AmountModel:
    def __init__(self, fields: Fields, parameters: Parameters, roster: Roster, state: State | None) -> None:
        self._parameters, self._constants, self._roster = parameters, for_kernels(parameters), roster
        self._counts, numbers = 2 + len(fields.attributes), len(fields.numbers)
        self._amounts = amounts = np.zeros(self._counts + 4 * numbers, AMOUNT)
        amounts["kind"] = kinds = np.array([TALLY] * self._counts + [SUM, LARGEST, LEVEL, SPREAD] * numbers)
        amounts["readings"][self._counts :] = len(amounts) + np.arange(4 * numbers) // 4
        falling = [COUNT, *np.flatnonzero(kinds >= LEVEL)]
        amounts["low"][falling] = len(amounts) + np.arange(len(falling))
        self._of_signal = [*range(len(amounts)), *falling]
        is_size = (kinds == LARGEST) | (kinds == LEVEL)
        amounts["floor"] = np.where(is_size, parameters.level_noise, parameters.volume_noise) ** 2
        self._ceiling = np.where(np.arange(len(amounts)) <= RATE, parameters.most_noise**2, np.inf)
        # What each number is divided by, or 0 until that is known. A logarithm needs it to be above 1.
        self.units: Floats = state["units"] if state else np.zeros(numbers)
        self._active: float = state["active"] if state else 0.0  # entities in a busy window of late
        self._sums: Floats = state["sums"] if state else np.zeros((len(amounts), 6))  # see `learn_amounts`
        self._fit()

    def recall(self, now: Array) -> None:
        moments.expect_counts(now, self._roster["amounts"], self._amounts, self._constants)

    def measure(
        self, surprise: Array, slots: Ints, tally: Tally, is_whole: bool, least: Array | None
    ) -> None:
        """A surprise up to its signal's `least` may be given as 0, which spares most of the work."""
        amounts, parameters, slight = self._amounts, self._parameters, np.zeros(len(self._amounts))
        if least is not None:
            # A surprise is at most two thirds of a squared deviation, and a variance at least the prior's.
            prior = parameters.prior / (parameters.prior + parameters.memory)
            low = np.where(amounts["kind"] < LEVEL, np.inf, least[amounts["low"]])
            least = np.minimum(least[: len(amounts)], low)
            slight = 1.5 * least * prior * np.minimum(amounts["above"], amounts["below"])
        moments.measure_amounts(surprise, slots, self._arrays(tally), is_whole, 0.0, slight, self._constants)

    def excuse(self, surprise: Array, slots: Ints, tally: Tally, pace: float) -> None:
        """Measure the count of a whole window again, at everybody's pace."""
        arrays = *self._arrays(tally)[:-1], self._amounts[: COUNT + 1]
        moments.measure_amounts(surprise, slots, arrays, True, -math.log(pace), np.zeros(1), self._constants)

    def explain(self, signal: int, slot: int, tally: Tally) -> Figures:
        at, now = self._of_signal[signal], tally.now[slot]
        amount, own = self._amounts[at], self._roster["amounts"][now["place"], at]
        observed = self.observe(signal, np.array([slot]), tally)[0]
        mean = float(own["mean"] if own["seen"] else amount["centre"])
        usual = self._unit(at, tally) * (np.exp(mean) if amount["kind"] in (TALLY, SPREAD) else np.sinh(mean))
        stretches = {COUNT: stretch_of(now), RATE: (int(observed), tally.slice)} if at <= RATE else {}
        stretch = stretches.get(at, (now["count"], now["last"] - now["first"]))
        usual = np.copysign(usual, observed) if amount["kind"] == SUM else usual
        return Figures(observed, usual, None, stretch)

    def observe(self, signal: int, slots: Ints, tally: Tally) -> Floats:
        """The amount as users know it, or NaN where a number has too few readings."""
        at, totals = self._of_signal[signal], tally.entities["totals"]
        kind = self._amounts[at]["kind"]
        observed: Floats = totals[slots, at]
        readings = totals[slots, self._amounts[at]["readings"]]
        if kind == SPREAD:
            return np.sqrt(observed / np.where(readings >= FEWEST_FOR_SPREAD, readings - 1, np.nan))
        observed = self._unit(at, tally) * (observed if kind <= SUM else np.sinh(observed))
        return np.where((readings > 0) | (kind == TALLY), observed, np.nan)

    def survey(self, tally: Tally) -> State:
        """Histograms of the entities' shares of their usual counts, and of the numbers that have no unit."""
        now = tally.now
        is_regular = now["usual"] >= 4  # a smaller count is often 0 by chance
        shares = PERCENT * np.minimum(now["count"][is_regular] / now["usual"][is_regular], 1)
        powers = np.zeros((len(self.units), POWERS), np.int32)
        for field in np.flatnonzero(self.units == 0):
            sizes = tally.entities["totals"][:, self._counts + 4 * field + LARGEST]
            halvings = 1 - np.frexp(np.sinh(sizes[sizes != 0]))[1]
            powers[field] = np.bincount(np.minimum(np.maximum(halvings, 0), POWERS - 1), minlength=POWERS)
        return {"shares": np.bincount(np.ceil(shares).astype(int), minlength=PERCENT + 1), "powers": powers}

    def pace(self, survey: State, active: int) -> float:
        """The median entity's share of its usual count, or the share of entities that came, up to 1."""
        shares, enough = [1.0], self._parameters.fewest_peers
        if survey["shares"].sum() >= enough:
            shares.append(_median(survey["shares"]) / PERCENT)
        if self._active >= enough:
            shares.append(active / self._active)
        return 1.0 if min(shares) > 0.9 else max(min(shares), 0.01)  # a slight fall excuses nothing

    def learn(self, tally: Tally, survey: State, is_suspect: Bools, is_whole: bool, pace: float) -> Ints:
        """It gives this shard's part for `absorb`. A unit comes from the first values that are not 0."""
        is_unread, self.units = np.zeros(len(self._amounts), bool), self.units.copy()
        for field in np.flatnonzero(survey["powers"].any(axis=1)):
            halvings = _median(survey["powers"][field])
            self.units[field] = 0.5 ** (halvings + 2) if halvings else 1
            is_unread[self._counts + 4 * field :][:4] = halvings > 0
        sums, what = np.zeros(self._sums.shape, np.int64), (is_unread, is_whole, -math.log(pace))
        moments.learn_amounts(sums, is_suspect, self._arrays(tally), *what, self._constants)
        return sums

    def absorb(self, sums: Ints, active: int) -> None:
        kept = 1 - 1 / self._parameters.memory
        self._active, self._sums = max(kept * self._active, float(active)), kept * self._sums + GRAIN * sums
        self._fit()

    def state(self) -> State:
        return {"units": self.units, "active": self._active, "sums": self._sums}

    def _arrays(self, tally: Tally) -> moments.Arrays:
        return tally.now, tally.entities["totals"], self._roster.rows, self._roster["amounts"], self._amounts

    def _unit(self, at: int, tally: Tally) -> float:
        return 1.0 if self._amounts[at]["kind"] in (TALLY, SPREAD) else tally.units[(at - self._counts) // 4]

    def _fit(self) -> None:
        amounts, sums, seen, known = self._amounts, self._sums.T, self._sums[:, 0], self._sums[:, 3]
        amounts["judges_new"], amounts["judges_known"] = seen > 0, known > 0
        amounts["centre"], square = sums[1:3] / np.maximum(seen, TINY)
        amounts["between"] = np.minimum(np.maximum(square - amounts["centre"] ** 2, 0), self._ceiling)
        pooled = np.maximum(sums[4:] / np.maximum(known, TINY), 0)
        amounts["above"], amounts["below"] = np.minimum(pooled, self._ceiling * (1 + known / WELL_KNOWN))


def _median(histogram: Array) -> int:
    below = histogram.cumsum()
    return int(below.searchsorted(below[-1] / 2))
