"""KNN: a row is as odd as its neighbours are far."""

from typing import Any, ClassVar, Literal

from sklearn.utils._param_validation import StrOptions

from peerdrift.detectors.estimators.graph import GraphDetector, Layer, edge_length, largest, mean

AGGREGATES = {"largest": largest, "mean": mean}


class KNN(GraphDetector):
    """The distance to the k-th nearest neighbour, or with `method="mean"` the mean distance to all k.

    >>> KNN(n_neighbors=2).fit([[0], [1], [2], [10]]).decision_scores_
    array([2., 1., 2., 9.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **GraphDetector._parameter_constraints,
        "method": [StrOptions(set(AGGREGATES))],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        method: Literal["largest", "mean"] = "largest",
        contamination: float = 0.1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.method = method
        self.contamination = contamination

    def _layers(self) -> list[Layer]:
        return [Layer(edge_length, AGGREGATES[self.method])]
