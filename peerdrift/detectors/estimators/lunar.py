"""LUNAR: a neighbour graph whose aggregate is learned."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache, partial
from math import log
from typing import Any, Literal, Self

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from peerdrift.core.arrays import Floats
from peerdrift.detectors.estimators import aggregator
from peerdrift.detectors.estimators.graph import GraphLayer, GraphModel, edge_length
from peerdrift.detectors.estimators.matrices import Matrix, bounded
from peerdrift.detectors.estimators.model import Share
from peerdrift.detectors.estimators.negatives import make_negatives
from peerdrift.detectors.estimators.network import affine, descend

PUBLISHED = {
    "n_neighbors": 100,
    "hidden": (256, 256, 256),
    "monotone": False,
    "scaling": "minmax",
    "max_samples": None,
    "validation_share": 0.15,
    "learning_rate": 0.001,
    "weight_decay": 0.1,
}
LOG_FLOOR = 0.1  # of the usual distance: identical rows must not reach minus infinity
WARM_SHARE = 0.25  # of `steps` is enough for a network that fitted similar rows before
LABELLED_SHARE = 0.25  # of the negatives: a few labels count, and unseen kinds of outlier still do
TAIL_SLOPE = 0.1  # small beside the log-odds, and far above their rounding


@dataclass(eq=False)
class LUNARModel(GraphModel):
    """A network reads a row's k sorted neighbour distances, and learns to tell real rows from made-up ones.

    Goodge, Hooi, Ng and Ng, "LUNAR: Unifying Local Outlier Detection Methods via Graph Neural Networks",
    AAAI 2022. `LUNAR.as_published()` has the paper's settings, which need clean training rows.

    hidden: the sizes of the tanh layers.
    monotone: read log-distances through non-negative weights, so that farther is never more normal, and
        train on cross-entropy. Otherwise read plain distances and train on squared error, as published.
    scaling: how columns are made comparable; None if they already are.
    negatives, epsilon, box: which outliers are made up; see `make_negatives`.
    max_samples: train on at most this many rows, and as many negatives. The others still are neighbours.
    validation_share: hold out this share of the rows, and keep the step that ranks them best. They are
        nobody's neighbours, or that step would be one that spots a negative by its origin.
    warm_start: `fit` continues from the last network, for a quarter of the `steps`.

    >>> import numpy as np
    >>> from peerdrift.detectors import LUNAR
    >>> rows = np.random.default_rng(0).normal(size=(200, 2))
    >>> LUNAR().fit(rows).predict([[0, 0], [6, 6]])
    array([0, 1])
    """

    n_neighbors: PositiveInt = 20
    _: KW_ONLY
    hidden: Sequence[PositiveInt] = (32,)
    monotone: bool = True
    scaling: Literal["standard", "minmax"] | None = "standard"
    negatives: Literal["mixed", "uniform", "subspace"] = "mixed"
    epsilon: PositiveFloat = 0.1
    box: Sequence[float] = (-0.1, 1.1)
    max_samples: PositiveInt | None = 512
    validation_share: Share = 0.0
    steps: PositiveInt = 200
    learning_rate: PositiveFloat = 0.003
    weight_decay: NonNegativeFloat = 0.1
    warm_start: bool = False
    random_state: NonNegativeInt | None = 0

    @classmethod
    def as_published(cls, **changes: Any) -> Self:
        return cls(**{**PUBLISHED, **changes})

    def score_rows(self, rows: Matrix) -> Floats:
        return self.score_distances(self.neighbours_.distances(self._scaled(rows), self.n_neighbors_))

    def score_distances(self, distances: Matrix) -> Floats:
        """Score rows from their `n_neighbors_` sorted distances to the scaled training rows."""
        messages = self._messages(distances)
        odds = aggregator.log_odds(self.network_, messages)
        # tanh levels off, which would give all far rows one score.
        tail = affine(messages, *_tail(self.n_neighbors_))[:, 0] if self.monotone else 0
        return np.add(odds, tail, dtype=np.float64)

    def _layers(self) -> list[GraphLayer]:
        return [GraphLayer(edge_length, self.score_distances)]

    def _learn(self, rows: Matrix, outliers: Matrix | None) -> Floats:
        random = np.random.default_rng(self.random_state)
        order = random.permutation(len(rows))
        held_count = min(int(len(rows) * self.validation_share), len(rows) - 2)
        held, kept = order[:held_count], np.sort(order[held_count:])
        self.centre_, self.spread_ = _scale(bounded(rows[kept], np.float64), self.scaling)
        edges = self._connect(self._scaled(rows[kept]))
        normal = edges.distances[np.searchsorted(kept, order[held_count:][: self.max_samples])]
        odd = self.neighbours_.distances(self._negatives(len(normal), outliers, random), self.n_neighbors_)
        self.usual_distance_ = float(normal.mean() or odd.mean() or 1)
        validation = self._validation(self._scaled(rows[held]), random) if held_count else None
        self._train(self._messages(np.vstack([normal, odd])), validation, random)
        scores = np.empty(len(rows))
        scores[kept] = self._propagate(edges)
        scores[held] = self.score_rows(rows[held])
        return scores

    def _scaled(self, rows: Matrix) -> Matrix:
        if self.scaling is None:
            return rows if rows.dtype == np.float32 else bounded(rows, np.float32)
        with np.errstate(over="ignore"):  # infinity is clipped like any other huge value
            return bounded((rows - self.centre_) / self.spread_, np.float32)

    def _messages(self, distances: Matrix) -> Matrix:
        distances = np.ascontiguousarray(distances, np.float32)
        if not self.monotone:
            return distances
        # Not the logarithm of a quotient, which could overflow.
        messages: Matrix = np.log(distances + LOG_FLOOR * self.usual_distance_) - log(self.usual_distance_)
        return messages

    def _negatives(self, count: int, outliers: Matrix | None, random: np.random.Generator) -> Matrix:
        negatives = make_negatives(
            self.neighbours_.reference, count, self.negatives, self.epsilon, self.box, random
        )
        if outliers is not None:
            places = random.permutation(count)[: int(count * LABELLED_SHARE)]
            negatives[places] = self._scaled(random.choice(outliers, len(places)))
        return negatives

    def _validation(self, held: Matrix, random: np.random.Generator) -> Matrix:
        negatives = make_negatives(held, len(held), self.negatives, self.epsilon, self.box, random)
        return self._messages(self.neighbours_.distances(np.vstack([held, negatives]), self.n_neighbors_))

    def _train(self, messages: Matrix, validation: Matrix | None, random: np.random.Generator) -> None:
        network, steps = self._starting_point(random)
        labels = aggregator.labels_of(messages)
        gradients = partial(aggregator.gradients, network, messages, labels, squared=not self.monotone)
        self.network_, best = network, 0.0
        for _ in descend(network, gradients, steps, self.learning_rate, self.weight_decay):
            if self.monotone:
                aggregator.keep_monotone(network)
            if validation is not None and (auc := aggregator.auc(network, validation)) >= best:
                self.network_, best = [array.copy() for array in network], auc

    def _starting_point(self, random: np.random.Generator) -> tuple[list[Matrix], int]:
        fresh = aggregator.new_network([self.n_neighbors_, *self.hidden, 1], self.monotone, random)
        last = getattr(self, "network_", []) if self.warm_start else []
        if [array.shape for array in last] == [array.shape for array in fresh]:
            return [array.copy("F") for array in last], int(np.ceil(self.steps * WARM_SHARE))
        return fresh, self.steps


@cache
def _tail(neighbours: int) -> tuple[Matrix, Matrix]:
    """A linear unit that gives a small share of the mean message."""
    return np.full((neighbours, 1), TAIL_SLOPE / neighbours, np.float32), np.zeros(1, np.float32)


def _scale(rows: Matrix, scaling: str | None) -> tuple[Matrix, Matrix]:
    """Each column's centre and spread. A constant column keeps its unit."""
    span = np.ptp(rows, axis=0)
    centre, spread = (
        (rows.min(axis=0), span) if scaling == "minmax" else (rows.mean(axis=0), rows.std(axis=0))
    )
    return centre, np.where((span > 0) & (spread > 0), spread, 1)
