"""DBSCAN as a detector: an outlier is a row that belongs to no cluster."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.graph import GraphLayer, GraphModel, edge_length, largest, reach, smallest
from peerdrift.detectors.estimators.matrices import Matrix


@dataclass(eq=False)
class DBSCANModel(GraphModel):
    """The least radius at which a row is a core row or within reach of one.

    A core row has `min_samples` rows, itself included, within the radius. So a score above `eps` is
    exactly what DBSCAN calls noise. With no `eps`, `contamination` sets the threshold.

    >>> from peerdrift.detectors import DBSCAN
    >>> detector = DBSCAN(eps=1.5, min_samples=3).fit([[0], [1], [2], [10]])
    >>> detector.decision_scores_, detector.labels_
    (array([1., 1., 1., 8.]), array([0, 0, 0, 1]))
    """

    eps: PositiveFloat | None = None
    _: KW_ONLY
    min_samples: Annotated[int, Field(ge=2)] = 5

    @property
    def n_neighbors(self) -> int:  # type: ignore[override]  # read-only here
        return self.min_samples - 1

    def _layers(self) -> list[GraphLayer]:
        core_radius = GraphLayer(edge_length, largest)
        nearest_core = GraphLayer(reach, smallest, np.minimum)
        return [core_radius, nearest_core]

    def _learn(self, rows: Matrix, outliers: Matrix | None) -> Floats:
        if self.eps is not None and len(rows) < self.min_samples:
            raise ValueError(f"{len(rows)} rows cannot hold a cluster of min_samples={self.min_samples}")
        return super()._learn(rows, outliers)

    def _threshold(self) -> float:
        return super()._threshold() if self.eps is None else float(self.eps)
