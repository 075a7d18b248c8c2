"""The kernels of the amounts, each of which goes once through the entities.

The logarithm of each amount follows Student's t around the entity's own mean. It has one variance above that
mean and one below, each shrunk toward everybody's, to which the noise of a small sample is added.
"""

import math
from typing import Any

import numpy as np

from peerdrift.core.arrays import Floats, Ints
from peerdrift.detectors.activity.parameters import Parameters
from peerdrift.detectors.activity.signals import grains, student_surprise
from peerdrift.detectors.activity.tally import COUNT, LEVEL, SPREAD, SUM
from peerdrift.detectors.hash_table import row_type
from peerdrift.detectors.kernels import Array, inlined, row_kernel

TALLY = -1  # the kind of an amount that counts something; the others are `SUM` to `SPREAD`
NOTHING = 0.5  # the count of an absent entity, which has no logarithm
FLAT = 1e-4  # the spread of a number that does not change, for the same reason
FEWEST_FOR_SPREAD = 5
TINY = 1e-9

OWN = np.dtype([("mean", "f4"), ("above", "f4"), ("below", "f4"), ("seen", "u1")])  # an entity's amount
AMOUNT = row_type(
    i8="kind readings low",  # the column of its readings in the totals, and its low side's signal, if any
    f8="floor centre between above below",  # everybody's mean, and the variances between and within entities
    bool="judges_new judges_known",  # whether enough has been seen for that
)
Arrays = tuple[Array, Floats, Array, Array, Array]  # two of the tally, two of the roster, and the amounts


@inlined
def _log_of(kind: int, total: float, readings: float) -> float:
    """NaN where there are too few readings."""
    if readings < (FEWEST_FOR_SPREAD if kind == SPREAD else 1):
        return math.nan
    if kind == TALLY:
        return math.log(max(total, NOTHING))
    if kind == SUM:  # the arcsinh of its size, so that a sum of debits grows too
        return math.log(abs(total) + math.sqrt(total * total + 1))
    return math.log(math.sqrt(total / (readings - 1)) + FLAT) if kind == SPREAD else total


@inlined
def _shrunk(variance: float, seen: int, pooled: float, parameters: Parameters) -> float:
    """An entity that is noisier than the others is believed sooner, since that can only make it quieter."""
    weight = max(seen - 1.0, 0.0)
    own = max(variance, 0.0) * weight
    shrunk = (own + parameters.prior * pooled) / (weight + parameters.prior)
    return max(shrunk, own / (weight + parameters.noisy_prior))


@inlined
def _variance(
    own: Any, amount: Any, is_above: bool, noise: float, shape: float, parameters: Parameters
) -> Any:
    """A new entity has everybody's. The mean is uncertain too, and its first window may have been a part."""
    variance, pooled = (own.above, amount.above) if is_above else (own.below, amount.below)
    within, seen = shape * _shrunk(variance, own.seen, pooled, parameters), min(own.seen, parameters.memory)
    if not seen:
        return max(within, amount.between) + noise + amount.floor
    return within * (1 + 1 / seen) + amount.between / (1 + seen) ** 3 + noise + amount.floor


@inlined
def _sample(kind: int, log: float, mean: float, readings: float, count: tuple[float, float]) -> Any:
    """The noise that is added to a variance, and the shape that it is multiplied by.

    A count has Poisson's noise, as has a sum. The variance of a level or a spread falls with the readings.
    """
    noise, day_effect = count
    if kind >= LEVEL:
        return 0.0, 1 / readings + day_effect
    return (math.exp(-(log + mean) / 2) if kind == TALLY else noise if kind == SUM else 0.0), 1.0


@inlined
def _mean(own: Any, amount: Any) -> Any:
    return own.mean if own.seen else amount.centre


@inlined
def _count_terms(count: float, mean: float, parameters: Parameters) -> tuple[float, float]:
    """The count's noise, and the part of a level's shape that more readings do not remove."""
    usual = math.exp(mean)
    return 1 / math.sqrt(max(count, NOTHING) * usual), parameters.day_effect / usual


@row_kernel
def expect_counts(rows: Array, owns: Array, amounts: Array, parameters: Parameters) -> None:
    for now in rows:
        own = owns[now.place, COUNT]
        now.usual = math.exp(own.mean) if now.place else 0.0
        now.variance = _shrunk(own.above, own.seen, amounts[COUNT].above, parameters)


@row_kernel
def measure_amounts(
    surprise: Array,
    slots: Ints,
    arrays: Arrays,
    is_whole: bool,
    fall: float,
    slight: Floats,
    parameters: Parameters,
) -> None:
    """Until the window is whole, a count can be high but not low, and a spread is not known.

    `fall` is the logarithm by which everybody has slowed down. A step with a `slight` square counts as none.
    """
    rows, totals, pasts, owns, amounts = arrays
    for row in range(len(slots)):
        slot = slots[row]
        count, place = rows[slot].count, rows[slot].place
        usual = _mean(owns[place, COUNT], amounts[COUNT])
        terms, missing = _count_terms(count, usual, parameters), max(1 - count / math.exp(usual), 0.0)
        freedom = min(pasts[place].windows, parameters.memory) + parameters.freedom
        for at in range(len(amounts)):
            amount, own = amounts[at], owns[place, at]
            kind, readings = amount.kind, totals[slot, amount.readings] if at else 1.0
            is_judged = amount.judges_known if own.seen else amount.judges_new
            is_judged &= is_whole or kind != SPREAD
            log = _log_of(kind, totals[slot, at], readings) if is_judged else math.nan
            mean = _mean(own, amount)
            step, has_low = log - mean, amount.low > 0
            high = low = 0 * step
            if at == COUNT and not (is_whole and pasts[place].windows >= parameters.warm_up):
                low, has_low = math.nan, False
            if (abs(step) if has_low else step) * abs(step) * (readings if kind >= LEVEL else 1) > slight[at]:
                noise, shape = _sample(kind, log, mean, readings, terms)
                if at == COUNT and step < 0:  # when everybody slows down, not all do so alike
                    step, noise = min(step + fall, 0.0), noise + (fall / 2) ** 2
                elif kind == LEVEL and missing and not is_whole:
                    # A part of a window may be a part of a daily cycle, and so as far off as one reading.
                    noise += missing * math.exp(2 * _mean(owns[place, at + 1], amounts[at + 1]))
                variance = _variance(own, amount, step > 0, noise, shape, parameters)
                # A few readings have the long tails of a single one.
                tails = min(freedom, 2 + readings) if kind >= LEVEL else freedom
                value = student_surprise(step**2 / variance, tails)
                high, low = (value, low) if step > 0 else (high, value)
            surprise[row, at] = high
            if amount.low:
                surprise[row, amount.low] = low


@row_kernel
def learn_amounts(
    sums: Ints,
    is_suspect: Array,
    arrays: Arrays,
    is_unread: Array,
    is_whole: bool,
    fall: float,
    parameters: Parameters,
) -> None:
    """A fall that everybody shares, such as a weekend's, teaches little.

    `sums` gets for each amount the count, sum and squares of everybody's, and the count and two variances of
    the known entities.
    """
    (rows, totals, pasts, owns, amounts), memory = arrays, parameters.memory
    for slot in range(1, len(rows)):
        count, place = rows[slot].count, rows[slot].place
        terms = _count_terms(count, _mean(owns[place, COUNT], amounts[COUNT]), parameters)
        share = min((count + TINY) / (rows[slot].usual + TINY), 1.0)  # a few records say little of the sizes
        for at in range(len(amounts)):
            amount, own = amounts[at], owns[place, at]
            kind, readings = amount.kind, totals[slot, amount.readings] if at else 1.0
            log, mean, is_volume = _log_of(kind, totals[slot, at], readings), _mean(own, amount), kind <= SUM
            if np.isnan(log) or is_unread[at] or (is_volume and not is_whole and pasts[place].windows):
                continue
            heft, step, shared = 1.0 if is_volume else share, log - mean, 0.0
            if own.seen:
                noise, shape = _sample(kind, log, mean, readings, terms)
                shared = min(max(-step, 0.0), fall) * is_volume
                step += shared
                if is_suspect[slot]:
                    variance = _variance(own, amount, step > 0, noise, shape, parameters)
                    most = parameters.suspect_step * math.sqrt(variance)
                    step = min(max(step, -most), most)
                square, pull = 2 * step**2 * own.seen / (own.seen + 1), heft / min(own.seen, memory)
                above, below = (square * (step > 0) - noise) / shape, (square * (step < 0) - noise) / shape
                own.above += pull * (above - own.above)
                own.below += pull * (below - own.below)
                if count and not is_suspect[slot]:  # or each incident would hide the next
                    sums[at, 3] += grains(1.0)
                    sums[at, 4] += grains(above)
                    sums[at, 5] += grains(below)
            if count:
                own.seen = min(own.seen + 1, memory + 1)
                own.mean = mean + heft * (step - shared / memory) / min(own.seen, memory)
                sums[at, 0] += grains(1.0)
                sums[at, 1] += grains(mean + step)
                sums[at, 2] += grains((mean + step) ** 2)
