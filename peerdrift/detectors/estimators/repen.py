"""REPEN: RAMODO with Sp as its detector."""

from peerdrift.detectors.estimators.detector import Detector
from peerdrift.detectors.estimators.ramodo import RAMODO
from peerdrift.detectors.estimators.sp import Sp


class REPEN(RAMODO):
    """Sp in a learned space of `n_components` columns. It pays on wide rows, which may be sparse.

    `n_estimators` and `max_samples` are Sp's, and the other parameters are RAMODO's.

    >>> import numpy as np
    >>> rows = np.random.default_rng(0).normal(size=(300, 100))
    >>> rows[7, :10] += 8
    >>> int(REPEN().fit(rows).decision_scores_.argmax())
    7
    """

    def __init__(
        self,
        n_components: int = 20,
        *,
        n_estimators: int = 50,
        max_samples: int = 8,
        alpha: float = 1.732,
        query_size: int = 1,
        margin: float = 1.0,
        focus: bool = True,
        steps: int = 100,
        batch_size: int = 256,
        learning_rate: float = 0.001,
        contamination: float = 0.1,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.alpha = alpha
        self.query_size = query_size
        self.margin = margin
        self.focus = focus
        self.steps = steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.contamination = contamination
        self.random_state = random_state

    def _new_detector(self) -> Detector:
        return Sp(self.n_estimators, max_samples=self.max_samples, random_state=self.random_state)
