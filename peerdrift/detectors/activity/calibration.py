"""One scale for all signals: each model's surprise, checked against how often the stream produces it."""

import math
from statistics import median

import numpy as np

from peerdrift.core.arrays import Floats, Ints, State
from peerdrift.core.windows import DAY
from peerdrift.detectors.activity.parameters import Parameters, for_kernels
from peerdrift.detectors.activity.signals import Family, Signal
from peerdrift.detectors.kernels import Array, inlined, row_kernel

# The histogram of a signal's surprises has 32 bins to each doubling, so a bin is the first bits of a float.
BINS, SHIFT, ONE = 320, 18, int(np.float32(1).view(np.int32))
EDGES = (ONE + (np.arange(BINS, dtype=np.int32) << SHIFT)).view(np.float32) - 1
FEWEST_ABOVE = np.array([[15], [4]])  # each quantile, so that one incident does not hide the next
KNEE, SLOPE, TAIL_SLOPE, LIFT = range(4)  # the rows of the signals' lines
AT_ONCE = 1024  # entities, so that their scores stay in the processor's cache


class Calibration:
    """A true surprise of s is passed once in exp(s) times. Two past quantiles correct a signal toward that.

    The upper one, the knee, says where the tail begins, and their distance by how much it is too long. A tail
    that is too short is trusted only as far as it has been seen: a signal then scores by its rank.
    """

    def __init__(self, signals: list[Signal], parameters: Parameters, state: State | None) -> None:
        self._parameters, self._constants, lifts = parameters, for_kernels(parameters), dict(parameters.lifts)
        self._families = np.array([signal.family for signal in signals], np.int64)
        is_absence = self._families[:, None] == Family.ABSENCE
        self._shares = np.where(is_absence, parameters.far_tail, parameters.bulk).T
        self._lines = np.zeros((4, len(signals)), np.float32)
        self._lines[LIFT] = [lifts.get(signal.name, 0) for signal in signals]
        # In a small stream, a few huge amounts would otherwise make the next one ordinary.
        is_amount = [signal.family == Family.SIZE or signal.name == "sum high" for signal in signals]
        self._ceilings = np.where(is_amount, parameters.limit, np.inf)
        self._is_rare = np.array([signal.name == "rare" for signal in signals])
        self._powers = np.array([parameters.mix_stretch if each.name == "mix" else 1 for each in signals])
        self._sizes: list[float] = state["sizes"] if state else []  # of recent windows, in entities a day
        self._chances: float = state["chances"] if state else 1  # windows a day in which an entity is judged
        # How many of a signal's surprises were in each bin or a higher one.
        self._from_here: Array = state["from_here"] if state else np.zeros((len(signals), BINS), np.float32)
        self._fit()

    def scores(self, surprise: Array, first: int = 0) -> Array:
        """The columns are those of the signals from `first` on. A score never falls as a surprise rises."""
        scores = np.empty_like(surprise)
        _score(scores, surprise, first, self._lines, self._from_here, *self._scale, self._constants)
        return scores

    def combine(self, scores: Array) -> Array:
        """The strongest signal, with support from the strongest of each other family."""
        totals, best = np.empty(len(scores), np.float32), np.zeros((len(Family), len(scores)), np.float32)
        _combine(totals, best, scores, self._families, self._constants)
        return totals

    def totals(self, surprise: Array, factors: Array | None = None, cohorts: Ints | None = None) -> Array:
        """Each entity's combined score, after division by the `factors` of its cohort."""
        totals = np.empty(len(surprise), np.float32)
        for start in range(0, len(surprise), AT_ONCE):
            rows = slice(start, start + AT_ONCE)
            scores = self.scores(surprise[rows])
            if factors is not None and cohorts is not None:
                scores /= factors.take(cohorts[rows], axis=0)
            totals[rows] = self.combine(scores)
        return totals

    def surprise_at(self, score: float) -> Array:
        """For each signal, the highest edge of a bin that does not pass the score."""
        if score not in self._edges_below:
            scores = self.scores(np.repeat(EDGES[:, None], len(self._families), axis=1))
            self._edges_below[score] = EDGES[(scores <= score).sum(axis=0) - 1]
        return self._edges_below[score]

    def histogram(self, surprise: Array, factors: Array, cohorts: Ints) -> Array:
        counts = np.zeros(self._from_here.shape, np.int32)
        _count(counts, surprise, factors, cohorts, self._ceilings)
        return counts

    def learn(self, counts: Array, size: int, known: int, length: int) -> None:
        """`counts` is the histogram of `size` of the `known` entities, in a window of this length."""
        parameters = self._parameters
        self._sizes = [*self._sizes, size * max(DAY / length, 1)][-parameters.memory :]
        self._chances = median(self._sizes) * min(len(self._sizes) * length / DAY, 1) / known
        kept = 1 - min(min(length / DAY, 1) / parameters.memory, size / parameters.most_scores)
        self._from_here = kept * self._from_here + counts[:, ::-1].cumsum(axis=1)[:, ::-1].astype(np.float32)
        self._fit()

    def state(self) -> State:
        return {"from_here": self._from_here, "sizes": self._sizes, "chances": self._chances}

    def _fit(self) -> None:
        parameters, from_here = self._parameters, self._from_here
        totals = from_here[:, 0].astype(float)
        # Most windows have no new value at all, so a rarity is compared with those of the windows that do.
        shares = self._shares * np.where(self._is_rare, (from_here[:, 1] + 1) / (totals + 1), 1)
        shares = np.maximum(FEWEST_ABOVE / (totals + 1), shares)
        shares = np.minimum(shares, np.array(parameters.bulk)[:, None])
        low, knee = EDGES[(from_here[:, 1:] > (shares * totals).astype(np.float32)[..., None]).sum(axis=2)]
        due_low, due_knee = -np.log(shares)
        powers = self._powers * totals / (totals + parameters.stretch_prior)
        stretch = np.maximum((knee - low) / (due_knee - due_low), 1) ** powers
        knee = np.maximum(knee, parameters.chance)  # a signal that is nearly always 0 needs some size too
        trust = np.where(totals >= parameters.fewest_scores, 1, 0.5)
        self._lines[:LIFT] = knee, trust * due_knee / knee, trust / stretch
        size = median(self._sizes or [1])
        # A small stream has fewer chances to err. A large one must err no more in short windows than in days.
        fewer = min(max(parameters.busy / size, 1), 20) / max(min(size / parameters.large, self._chances), 1)
        boost = parameters.limit / (parameters.limit - math.log(fewer))
        first, last = (math.log(each * max(size / parameters.large, 1)) for each in parameters.ranks)
        self._scale = boost, first, parameters.limit / (last - first)
        self._edges_below: dict[float, Array] = {}


@inlined
def _bin(surprise: float) -> int:
    """That of the lowest edge that is not below it."""
    bits = int(np.float32(1 + surprise).view(np.int32))
    return min(((bits - ONE - 1) >> SHIFT) + 1, BINS - 1)


@row_kernel
def _score(
    scores: Array,
    surprise: Array,
    first: int,
    lines: Array,
    from_here: Array,
    boost: float,
    first_rank: float,
    per_rank: float,
    parameters: Parameters,
) -> None:
    knees, lifts = lines[KNEE, first:], lines[LIFT, first:]
    slopes, tail_slopes = lines[SLOPE, first:], lines[TAIL_SLOPE, first:]
    for row in range(len(surprise)):
        for at in range(surprise.shape[1]):
            value = surprise[row, at]
            tail = max(value - knees[at], np.float32(0))
            scores[row, at] = np.float32(boost) * (slopes[at] * (value - tail) + tail_slopes[at] * tail)
    for at in range(surprise.shape[1]):
        for row in range(len(surprise) if lifts[at] else 0):
            if surprise[row, at] > parameters.chance:
                # A somewhat lower surprise is ranked, or every record high of a large stream would alert.
                higher = from_here[first + at, _bin(surprise[row, at] / parameters.rank_margin)]
                higher = max(higher - parameters.accomplices, 0.0)
                seldom = math.log((from_here[first + at, 0] + 0.5) / (higher + 0.5))
                rank = min(per_rank * (seldom - first_rank), lifts[at] * surprise[row, at])
                scores[row, at] = max(scores[row, at], boost * rank)


@row_kernel
def _combine(totals: Array, best: Array, scores: Array, families: Ints, parameters: Parameters) -> None:
    for at in range(len(families)):
        own = best[families[at]]
        for row in range(len(scores)):
            own[row] = scores[row, at] if scores[row, at] > own[row] else own[row]
    for row in range(len(scores)):
        strongest, support = 0.0, 0.0
        for score in best[:, row]:
            strongest, support = max(strongest, score), support + max(score - parameters.chance, 0.0)
        totals[row] = strongest + parameters.support * (support - max(strongest - parameters.chance, 0.0))


@row_kernel
def _count(counts: Array, surprise: Array, factors: Array, cohorts: Ints, ceilings: Floats) -> None:
    for row in range(len(surprise)):
        for at in range(len(ceilings)):
            if surprise[row, at] >= 0:
                counts[at, _bin(min(surprise[row, at] / factors[cohorts[row], at], ceilings[at]))] += 1
