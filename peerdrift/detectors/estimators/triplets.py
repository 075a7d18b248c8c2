"""RAMODO's training examples, drawn from a first, rough ranking of the rows, and what they teach."""

import numpy as np

from peerdrift.core.arrays import Bools, Floats, Ints
from peerdrift.detectors.estimators.matrices import Matrix, Rows

LABELLED_SHARE = 0.5  # of the negatives are known outliers, where there are some, as in the paper


def likely_outliers(scores: Floats, alpha: float) -> Bools:
    """By Cantelli's inequality at most 1 / (1 + alpha²) of any scores lie `alpha` deviations above the mean.

    Training needs both kinds, so the oddest row always counts and the least odd never does.

    >>> likely_outliers(np.array([1, 1, 1, 1, 6]), alpha=1.732)  # the mean is 2, and so is the deviation
    array([False, False, False, False,  True])
    """
    likely: Bools = scores >= min(scores.mean() + alpha * scores.std(), scores.max())
    likely[scores.argmin()] = False
    return likely


class Triplets:
    """Draws row numbers. The `labelled` known outliers are numbered after the scored rows."""

    def __init__(self, scores: Floats, alpha: float, labelled: int = 0) -> None:
        likely = likely_outliers(scores, alpha)
        scores = scores - min(scores.min(), 0)  # a detector's scores may be negative
        self._inliers, self._outliers = np.flatnonzero(~likely), np.flatnonzero(likely)
        self._query_chances = _chances(scores[~likely].sum() - scores[~likely])
        self._outlier_chances = _chances(scores[likely])
        self._labelled = len(scores) + np.arange(labelled)
        self.negatives = np.concatenate([self._outliers, self._labelled])

    def draw(self, count: int, query_size: int, random: np.random.Generator) -> Ints:
        """A line for each triplet: an inlier, an outlier, and then the query set."""
        inliers = random.choice(self._inliers, count)
        outliers = random.choice(self._outliers, count, p=self._outlier_chances)
        if len(self._labelled):
            known = random.random(count) < LABELLED_SHARE
            outliers[known] = random.choice(self._labelled, known.sum())
        queries = random.choice(self._inliers, (count, query_size), p=self._query_chances)
        return np.column_stack([inliers, outliers, queries])


def loss_gradients(layer: list[Matrix], pool: Rows, drawn: Ints, margin: float) -> list[Matrix]:
    """Of the mean loss of the triplets `drawn` from `pool`, for the weights and the bias of a ReLU layer.

    With d the squared distance to the nearest query, a loss is max(0, margin + d(inlier) - d(outlier)).
    """
    distinct, places = np.unique(drawn, return_inverse=True)
    (weights, bias), rows, places = layer, pool[distinct], places.reshape(drawn.shape)
    embedded = np.maximum(rows @ weights + bias, 0)
    pairs, queries = places[:, :2], places[:, 2:]
    squares = np.square(embedded[pairs[:, :, None]] - embedded[queries[:, None]]).sum(axis=3)
    inlier, outlier = squares.min(axis=2).T
    has_loss = margin + inlier - outlier > 0
    pairs, nearest = pairs[has_loss], np.take_along_axis(queries, squares.argmin(axis=2), axis=1)[has_loss]
    slopes = 2 * (embedded[pairs] - embedded[nearest]) / len(drawn)
    slopes[:, 1] *= -1  # the outlier's distance lowers the loss
    errors = np.zeros_like(embedded)
    np.add.at(errors, pairs, slopes)
    np.subtract.at(errors, nearest, slopes)
    errors *= embedded > 0
    return [rows.T @ errors, errors.sum(axis=0)]


def _chances(weights: Floats) -> Floats | None:
    """None, which draws evenly, where all weights are zero."""
    return weights / weights.sum() if weights.any() else None
