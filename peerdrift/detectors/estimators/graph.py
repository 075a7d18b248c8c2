"""Local outlier methods as message passing on the graph that joins each row to its k nearest neighbours.

This is the unifying view of Goodge, Hooi, Ng and Ng, "LUNAR: Unifying Local Outlier Detection Methods via
Graph Neural Networks", AAAI 2022. KNN, LOF, DBSCAN and LUNAR differ only in their layers.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.estimators.model import OutlierModel
from peerdrift.detectors.estimators.neighbours import Nearest, Neighbours


def edge_length(lengths: Matrix, _theirs: Matrix) -> Matrix:
    return lengths


def neighbour_value(_lengths: Matrix, theirs: Matrix) -> Matrix:
    return theirs


def reach(lengths: Matrix, theirs: Matrix) -> Matrix:
    """An edge is no shorter than the radius of the neighbourhood that it comes from."""
    return np.maximum(lengths, theirs)


def largest(messages: Matrix) -> Matrix:
    return np.asarray(messages.max(axis=1))


def smallest(messages: Matrix) -> Matrix:
    return np.asarray(messages.min(axis=1))


def mean(messages: Matrix) -> Matrix:
    return np.asarray(messages.mean(axis=1, dtype=np.float64))


def replace(_own: Matrix, gathered: Matrix) -> Matrix:
    return gathered


class GraphLayer(NamedTuple):
    """One round, which gives each row a new value from the values of the round before."""

    message: Callable[[Matrix, Matrix], Matrix]  # from each edge's length and its neighbour's value
    aggregate: Callable[[Matrix], Matrix]  # from a row's k messages, nearest first
    update: Callable[[Matrix, Matrix], Matrix] = replace  # from the row's own value and that aggregate

    def apply(self, edges: Nearest, own: Matrix, reference_values: Matrix) -> Matrix:
        messages = self.message(edges.distances, reference_values[edges.indices])
        return self.update(own, self.aggregate(messages))


class GraphModel(OutlierModel):
    """Edges lead from reference rows only, so scoring a row changes no other row's score.

    A training row is not its own neighbour. With fewer other rows than `n_neighbors`, all of them are used.
    """

    n_neighbors: int

    def score_rows(self, rows: Matrix) -> Floats:
        edges = self.neighbours_.search(rows, self.n_neighbors_)
        values: Matrix = np.zeros(len(edges.distances))
        for layer, reference_values in zip(self._layers(), self.reference_values_, strict=True):
            values = layer.apply(edges, values, reference_values)
        return values.astype(np.float64)

    def caveats(self) -> list[str]:
        if self.n_neighbors_ == self.n_neighbors:
            return []
        return [f"Too few rows for {self.n_neighbors} neighbours, so each row has {self.n_neighbors_}."]

    @abstractmethod
    def _layers(self) -> list[GraphLayer]: ...

    def _learn(self, rows: Matrix, outliers: Matrix | None) -> Floats:
        return self._propagate(self._connect(rows))

    def _connect(self, rows: Matrix) -> Nearest:
        self.neighbours_ = Neighbours(rows)
        self.n_neighbors_ = min(self.n_neighbors, len(rows) - 1)
        return self.neighbours_.among_themselves(self.n_neighbors_)

    def _propagate(self, edges: Nearest) -> Floats:
        """Run the layers among the reference rows, and keep what they send in each."""
        values: Matrix = np.zeros(len(edges.distances))
        self.reference_values_: list[Matrix] = []
        for layer in self._layers():
            self.reference_values_.append(values)
            values = layer.apply(edges, values, values)
        return values.astype(np.float64)
