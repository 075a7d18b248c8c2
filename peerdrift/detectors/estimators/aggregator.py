"""LUNAR's learned aggregate: a tanh network from a row's k messages to the log-odds that it is an outlier.

A network is a list of arrays: the first layer's weights and bias, then the second's, and so on.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.estimators.network import affine

Layer = Callable[[Matrix, Matrix, Matrix], Matrix]  # from rows, weights and bias


def new_network(sizes: list[int], monotone: bool, random: np.random.Generator) -> list[Matrix]:
    """A monotone unit starts near the mean of its inputs, and any other with small weights of either sign."""
    arrays = []
    for inputs, units in pairwise(sizes):
        bound = 1 / float(np.sqrt(inputs))
        low, high, bias = (0.0, 2 / inputs, 1.0) if monotone else (-bound, bound, bound)
        arrays += [random.uniform(low, high, (inputs, units)), random.uniform(-bias, bias, units)]
    return [array.astype(np.float32, "F") for array in arrays]  # `affine` reads a unit's weights in a row


def keep_monotone(network: list[Matrix]) -> None:
    """With no negative weight, farther from a neighbour is never more normal."""
    for weights in network[::2]:
        np.maximum(weights, 0, out=weights)


def log_odds(network: list[Matrix], messages: Matrix) -> Matrix:
    return _forward(network, messages, affine)[-1][:, 0]


def gradients(network: list[Matrix], messages: Matrix, labels: Matrix, *, squared: bool) -> list[Matrix]:
    """Of the summed cross-entropy, or squared error, by backpropagation."""
    *inputs, odds = _forward(network, messages, _product)
    chances = (1 + np.tanh(odds / 2)) / 2
    errors = (chances - labels[:, None]) * (2 * chances * (1 - chances) if squared else 1)
    found: list[Matrix] = []
    for values, weights in zip(inputs[::-1], network[-2::-2], strict=True):
        found[:0] = values.T @ errors, np.ones(len(errors), np.float32) @ errors
        if values is not messages:
            errors = np.dot(errors, weights.T) * (1 - values * values)
    return found


def labels_of(messages: Matrix) -> Matrix:
    """The first half of a set of examples comes from real rows, and the second from negatives."""
    return np.repeat(np.array([0, 1], np.float32), len(messages) // 2)


def auc(network: list[Matrix], messages: Matrix) -> float:
    """How well the network ranks held-out examples."""
    from sklearn.metrics import roc_auc_score

    return float(roc_auc_score(labels_of(messages), _forward(network, messages, _product)[-1]))


def _forward(network: list[Matrix], messages: Matrix, layer: Layer) -> list[Matrix]:
    """Each layer's input, and then the log-odds."""
    values = [messages]
    for first in range(0, len(network) - 2, 2):
        values.append(np.tanh(layer(values[-1], network[first], network[first + 1])))
    return [*values, layer(values[-1], network[-2], network[-1])]


def _product(rows: Matrix, weights: Matrix, bias: Matrix) -> Matrix:
    """Faster than `affine` on large layers. Its last bits depend on the batch, which training may."""
    return rows @ weights + bias
