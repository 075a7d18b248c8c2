"""LOF: a row is odd if it lies in a thinner place than its neighbours do."""

from dataclasses import dataclass

from pydantic import PositiveInt

from peerdrift.detectors.estimators.graph import (
    GraphLayer,
    GraphModel,
    edge_length,
    largest,
    mean,
    neighbour_value,
    reach,
)
from peerdrift.detectors.estimators.matrices import Matrix

LEAST_REACH = 1e-10  # keeps the density of identical rows finite; scikit-learn adds the same
FACTOR_BESIDE_DUPLICATES = 1e7  # from which scikit-learn warns too


@dataclass(eq=False)
class LOFModel(GraphModel):
    """The local outlier factor: the neighbours' mean density over the row's own, so about 1 for an inlier.

    >>> from peerdrift.detectors import LOF
    >>> LOF(n_neighbors=1).fit([[0], [1], [2], [10]]).decision_scores_.round(6)
    array([1., 1., 1., 8.])
    """

    n_neighbors: PositiveInt = 20

    def caveats(self) -> list[str]:
        caveats = super().caveats()
        radii = self.reference_values_[1]
        if radii.min() == 0 and self.decision_scores_.max() > FACTOR_BESIDE_DUPLICATES:
            caveats.append(
                "Duplicate rows make the rows beside them seem odder than any outlier. "
                "Remove the duplicates, or raise n_neighbors above their number."
            )
        return caveats

    def _layers(self) -> list[GraphLayer]:
        radius = GraphLayer(edge_length, largest)
        density = GraphLayer(reach, mean, _density)
        factor = GraphLayer(neighbour_value, mean, _factor)
        return [radius, density, factor]


def _density(_radius: Matrix, mean_reach: Matrix) -> Matrix:
    return 1 / (mean_reach + LEAST_REACH)


def _factor(own_density: Matrix, their_density: Matrix) -> Matrix:
    return their_density / own_density
