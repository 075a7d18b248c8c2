"""The score from which a drift alerts by default. It is a working rule, and promises no rate of false alerts.

Ordinary scores are taken to fall off exponentially. The limit is where the recent scores outnumber that tail
by far, as in the Benjamini-Hochberg procedure.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from peerdrift.core.arrays import Floats
from peerdrift.detectors.drift.parameters import DriftParameters

MOST_SCORES = 20_000  # of earlier windows


@dataclass(frozen=True, slots=True)
class DriftLimit:
    score: float = np.inf
    recent: Floats = field(default_factory=lambda: np.empty(0))  # the latest scores first

    def after(self, scores: Floats, tuning: DriftParameters) -> Self:
        """The limit of a window with these scores. The first are kept, so their order must be fair."""
        if not len(scores):
            return self
        kept = min(MOST_SCORES, tuning.memory * len(scores))
        recent = np.concatenate([scores, self.recent])[: max(kept, len(scores))]
        ordered, shares = np.sort(recent), np.array([0.5, 1 - tuning.body, 1 - tuning.tail])
        middle, body, start = ordered[(shares * (len(recent) - 1)).astype(int)]
        scale = (start - body) / np.log(tuning.body / tuning.tail)
        body_now = np.interp(shares[1] * (len(scores) - 1), np.arange(len(scores)), np.sort(scores))
        start += max(body_now - body, 0)  # a window may be odd for everybody

        highest = ordered[::-1][: int(tuning.tail * len(recent)) + 1]
        allowed = tuning.false_share * np.arange(1, len(highest) + 1)
        needed = start + scale * np.log(tuning.tail * len(recent) / allowed)
        floors = tuning.lowest, -tuning.clearness * middle, tuning.few_entities / np.sqrt(len(scores))
        score = max(needed[highest >= needed].min(initial=needed[0]), *floors)
        return type(self)(float(score), recent[:kept].copy())

    def excess(self, scores: Floats) -> Floats:
        """Log odds are a surprise already, and odds below even are none."""
        return np.fmax(scores, 0) / self.score
