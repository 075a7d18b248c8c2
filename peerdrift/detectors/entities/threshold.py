"""The score from which a drift alerts. It is a working rule, and promises no rate of false alerts.

A score has to stand out from the tail of ordinary scores, and be a fair part of what true moves score.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from peerdrift.events import Floats, State

BODY, TAIL = 0.75, 0.95  # ordinary scores are taken to fall off exponentially through these quantiles
FEWEST_SCORES = 500  # a window with fewer borrows the latest earlier ones
SURGE = (
    1.0  # the quantiles may exceed their usual level by this, so that many drifters cannot hide each other
)
LEAST_SCALE = 0.2  # of the tail, for data so regular that nearly all scores are equal
MEMORY = 16  # windows over which standing out is judged
LEVEL = 0.6  # of the Benjamini-Hochberg step; lenient, because the trial moves hold the line as well
CAUTION = 4  # until there are about this many discoveries, the level is far stricter
TRIAL_QUANTILE, TRIAL_SHARE = 0.75, 0.38
LOWEST, HIGHEST_FLOOR = (
    0.3,
    5.0,
)  # odds near even never alert; odds of 150 to 1 need no comparison with trials


@dataclass(slots=True)
class Threshold:
    """The lists have one item for each recent window."""

    latest: Floats = field(default_factory=lambda: np.empty(0))
    quantiles: list[Floats] = field(default_factory=list)
    tails: list[Floats] = field(default_factory=list)  # the tail probabilities of the high scores
    counts: list[int] = field(default_factory=list)

    def advance(self, scores: Floats, trials: Floats) -> float:
        """Take in a window's scores, at least one, and give its threshold."""
        start, scale = self._fit_tail(scores)
        high = scores[scores > max(start, LOWEST)]
        self.tails = [*self.tails, (1 - TAIL) * np.exp((start - high) / scale)][-MEMORY:]
        self.counts = [*self.counts, len(scores)][-MEMORY:]

        ranked = np.sort(np.concatenate([[1.0], *self.tails]))
        ranks = np.arange(1, len(ranked) + 1)
        limits = LEVEL * ranks / sum(self.counts) * (ranks / (ranks + CAUTION)) ** 2
        stands_out = start + scale * np.log((1 - TAIL) / limits[ranked <= limits].max(initial=limits[0]))
        floor = min(TRIAL_SHARE * np.quantile(trials, TRIAL_QUANTILE), HIGHEST_FLOOR)
        return float(max(stands_out, floor, LOWEST))

    def _fit_tail(self, scores: Floats) -> tuple[float, float]:
        sample = np.concatenate([scores, self.latest])[: max(len(scores), FEWEST_SCORES)]
        self.latest = sample[np.linspace(0, len(sample) - 1, min(len(sample), FEWEST_SCORES)).astype(int)]
        found = np.quantile(sample, [BODY, TAIL], method="lower")
        body, tail = np.minimum(found, np.median(self.quantiles, axis=0) + SURGE) if self.quantiles else found
        self.quantiles = [*self.quantiles, found][-MEMORY:]
        return tail, max((tail - body) / np.log((1 - BODY) / (1 - TAIL)), LEAST_SCALE)

    def state(self) -> State:
        return {
            "latest": self.latest,
            "quantiles": self.quantiles,
            "tails": self.tails,
            "counts": self.counts,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)
