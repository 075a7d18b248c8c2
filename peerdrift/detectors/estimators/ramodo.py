"""RAMODO: learn a small representation in which a given detector ranks well."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from pydantic import InstanceOf, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.sparse import csr_array, vstack

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.focus import column_gains
from peerdrift.detectors.estimators.matrices import Matrix, Rows, bounded, bounded_sparse
from peerdrift.detectors.estimators.model import OutlierModel
from peerdrift.detectors.estimators.network import affine, descend
from peerdrift.detectors.estimators.triplets import Triplets, loss_gradients


@dataclass(eq=False)
class RAMODOModel(OutlierModel):
    """`detector` picks likely outliers, one ReLU layer learns to set them apart, and it scores again there.

    Pang, Cao, Chen and Liu, "Learning Representations of Ultrahigh-dimensional Data for Random
    Distance-based Outlier Detection", KDD 2018. With d the squared distance to the nearest row of a query
    set of inliers, the loss of a triplet is max(0, margin + d(inlier) - d(outlier)).

    n_components: the width of the representation, which `transform` returns.
    alpha: rows this many standard deviations above the mean score are the likely outliers.
    query_size: the rows in each triplet's query set.
    margin: in units of the mean variance of a column, so that the scale of the data does not matter.
    focus: give more weight to columns in which the likely outliers stand out; see `column_gains`. The paper
        has no such step.

    >>> import numpy as np
    >>> from peerdrift.detectors import KNN, RAMODO
    >>> rows = np.random.default_rng(0).normal(size=(200, 50))
    >>> RAMODO(KNN(), n_components=5).fit(rows).transform(rows).shape
    (200, 5)
    """

    detector: InstanceOf[OutlierModel]
    n_components: PositiveInt = 20
    _: KW_ONLY
    alpha: NonNegativeFloat = 1.732
    query_size: PositiveInt = 1
    margin: PositiveFloat = 1.0
    focus: bool = True
    steps: PositiveInt = 100
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.001
    random_state: NonNegativeInt | None = 0

    @property
    def takes_sparse(self) -> bool:
        return self._new_detector().takes_sparse

    def transform_rows(self, rows: Rows) -> Matrix:
        if isinstance(rows, csr_array):  # a sparse product works row by row
            return np.asarray(bounded_sparse(rows, np.float32) @ self.weights_ + self.bias_).clip(min=0)
        return np.maximum(affine(bounded(rows, np.float32), self.weights_, self.bias_), 0)

    def score_rows(self, rows: Rows) -> Floats:
        return self.detector_.score_rows(self.transform_rows(rows))

    def caveats(self) -> list[str]:
        return self.detector_.caveats()

    def _new_detector(self) -> OutlierModel:
        return replace(self.detector)

    def _learn(self, rows: Rows, outliers: Rows | None) -> Floats:
        random = np.random.default_rng(self.random_state)
        scores = self._new_detector().fit_rows(rows).decision_scores_
        triplets = Triplets(scores, self.alpha, 0 if outliers is None else outliers.shape[0])
        pool, centre, unit = _standardised(rows, outliers)
        gains = column_gains(pool, triplets.negatives) if self.focus else np.ones(pool.shape[1], np.float32)
        focused = csr_array(pool * gains) if isinstance(pool, csr_array) else pool * gains
        weights, bias = self._train(focused, triplets, random)
        self.weights_ = (weights * gains[:, None] / unit).astype(np.float32)
        self.bias_ = (bias - centre @ self.weights_).astype(np.float32)
        self.detector_ = self._new_detector().fit_rows(self.transform_rows(rows))
        return self.detector_.decision_scores_

    def _train(self, pool: Rows, triplets: Triplets, random: np.random.Generator) -> list[Matrix]:
        bound = np.sqrt(6 / (pool.shape[1] + self.n_components))  # Glorot's start, as in the authors' code
        weights = random.uniform(-bound, bound, (pool.shape[1], self.n_components)).astype(np.float32)
        layer: list[Matrix] = [weights, np.zeros(self.n_components, np.float32)]

        def gradients() -> list[Matrix]:
            drawn = triplets.draw(self.batch_size, self.query_size, random)
            return loss_gradients(layer, pool, drawn, self.margin)

        for _ in descend(layer, gradients, self.steps, self.learning_rate):
            pass
        return layer


def _standardised(rows: Rows, outliers: Rows | None) -> tuple[Rows, Floats, float]:
    """All training rows with a mean column variance of 1, and the centre and unit that did it.

    One unit for all columns keeps their weights in a distance. Sparse rows are not centred.
    """
    if isinstance(rows, csr_array):
        parts = [rows] if outliers is None else [rows, csr_array(outliers)]
        pool = bounded_sparse(vstack(parts, "csr"), np.float32).astype(np.float64)
        unit = float(np.sqrt(pool.power(2).mean())) or 1.0
        return (pool / unit).astype(np.float32), np.zeros(rows.shape[1]), unit
    extra = [] if outliers is None else [csr_array(outliers).toarray()]
    dense = bounded(np.vstack([rows, *extra]), np.float32)
    centre = dense.mean(axis=0, dtype=np.float64)
    dense -= centre
    unit = float(dense.std(dtype=np.float64)) or 1.0
    return dense / unit, centre, unit
