"""Sp: a row is as odd as it is far from a handful of random rows."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy.sparse import csr_array, issparse

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.matrices import Matrix, Rows, bounded_sparse
from peerdrift.detectors.estimators.model import OutlierModel
from peerdrift.detectors.estimators.neighbours import Neighbours

BLOCK_ROWS = 256  # their distances to all members stay in the processor's cache


@dataclass(eq=False)
class SpModel(OutlierModel):
    """The mean, over `n_estimators` random subsamples of `max_samples` rows, of the distance to the nearest.

    A small subsample seldom holds an outlier, so outliers cannot hide each other. Input may be sparse.
    This is the detector of Pang, Cao, Chen and Liu, KDD 2018, definition 1.

    >>> from peerdrift.detectors import Sp
    >>> Sp(max_samples=2).fit([[1], [1], [1]]).decision_function([[1], [4]])
    array([0., 3.])
    """

    n_estimators: PositiveInt = 50
    _: KW_ONLY
    max_samples: PositiveInt = 8
    random_state: NonNegativeInt | None = 0

    @property
    def takes_sparse(self) -> bool:
        return True

    def caveats(self) -> list[str]:
        if len(self.decision_scores_) > self.max_samples:
            return []
        return [f"Too few rows for subsamples of {self.max_samples}: each holds all rows, so they score 0."]

    def score_rows(self, rows: Rows) -> Floats:
        scores = np.empty(rows.shape[0])
        for start in range(0, len(scores), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            scores[block] = self._mean_nearest(self._squares(rows[block]))
        return scores

    def _learn(self, rows: Rows, outliers: Rows | None) -> Floats:
        random = np.random.default_rng(self.random_state)
        count = rows.shape[0]
        size = min(self.max_samples, count)
        drawn = np.column_stack([random.choice(count, size, replace=False) for _ in range(self.n_estimators)])
        members = rows[drawn.ravel()]
        self.members_: Neighbours | csr_array = members if issparse(members) else Neighbours(members)
        return self.score_rows(rows)

    def _squares(self, rows: Rows) -> Matrix:
        if isinstance(self.members_, Neighbours):
            return self.members_.squares(rows.toarray() if isinstance(rows, csr_array) else rows)
        return _sparse_squares(
            bounded_sparse(csr_array(rows), np.float64), bounded_sparse(self.members_, np.float64)
        )

    def _mean_nearest(self, squares: Matrix) -> Floats:
        nearest = squares.reshape(len(squares), -1, self.n_estimators).min(axis=1)
        return np.asarray(np.sqrt(nearest).mean(axis=1, dtype=np.float64))


def _sparse_squares(rows: csr_array, members: csr_array) -> Matrix:
    """A sparse product works row by row, so it too is the same in any batch."""
    own, theirs = (part.power(2) @ np.ones(part.shape[1]) for part in (rows, members))
    return np.asarray(np.maximum(own[:, None] + theirs - 2 * (rows @ members.T).toarray(), 0))
