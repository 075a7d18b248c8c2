"""LOF: a row is odd if it lies in a thinner place than its neighbours do."""

from peerdrift.detectors.estimators.graph import (
    GraphDetector,
    Layer,
    edge_length,
    largest,
    mean,
    neighbour_value,
    reach,
)
from peerdrift.detectors.estimators.neighbours import Matrix

LEAST_REACH = 1e-10  # keeps the density of identical rows finite; scikit-learn adds the same


class LOF(GraphDetector):
    """The local outlier factor: the neighbours' mean density over the row's own, so about 1 for an inlier.

    >>> LOF(n_neighbors=1).fit([[0], [1], [2], [10]]).decision_scores_.round(6)
    array([1., 1., 1., 8.])
    """

    def __init__(self, n_neighbors: int = 20, *, contamination: float = 0.1) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination

    def _layers(self) -> list[Layer]:
        radius = Layer(edge_length, largest)
        density = Layer(reach, mean, _density)
        factor = Layer(neighbour_value, mean, _factor)
        return [radius, density, factor]


def _density(_radius: Matrix, mean_reach: Matrix) -> Matrix:
    return 1 / (mean_reach + LEAST_REACH)


def _factor(own_density: Matrix, their_density: Matrix) -> Matrix:
    return their_density / own_density
