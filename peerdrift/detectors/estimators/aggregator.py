"""LUNAR's learned aggregate: a tanh network from a row's k messages to the log-odds that it is an outlier.

A network is a list of arrays: the first layer's weights and bias, then the second's, and so on.
"""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from peerdrift.detectors.estimators.neighbours import Matrix
from peerdrift.detectors.estimators.network import affine

if TYPE_CHECKING:
    from torch import Tensor


def new_network(sizes: list[int], monotone: bool, random: np.random.Generator) -> list[Matrix]:
    """A monotone unit starts near the mean of its inputs, and any other as torch's `Linear` does."""
    arrays = []
    for inputs, units in pairwise(sizes):
        bound = 1 / float(np.sqrt(inputs))
        low, high, bias = (0.0, 2 / inputs, 1.0) if monotone else (-bound, bound, bound)
        arrays += [random.uniform(low, high, (inputs, units)), random.uniform(-bias, bias, units)]
    return [array.astype(np.float32) for array in arrays]


def keep_monotone(network: list[Matrix]) -> None:
    """With no negative weight, farther from a neighbour is never more normal."""
    for weights in network[::2]:
        np.maximum(weights, 0, out=weights)


def log_odds(network: list[Matrix], messages: Matrix) -> Matrix:
    values = affine(messages, *network[:2])
    for weights, bias in zip(network[2::2], network[3::2], strict=True):
        values = affine(np.tanh(values), weights, bias)
    return values[:, 0]


def trainable_log_odds(network: list["Tensor"], messages: "Tensor") -> "Tensor":
    """The same function in torch."""
    values = network[1].addmm(messages, network[0])
    for weights, bias in zip(network[2::2], network[3::2], strict=True):
        values = bias.addmm(values.tanh(), weights)
    return values.squeeze(1)


def auc(network: list[Matrix], messages: Matrix, labels: Matrix) -> float:
    """How well the network ranks held-out examples."""
    import torch
    from sklearn.metrics import roc_auc_score

    odds = trainable_log_odds([torch.from_numpy(array) for array in network], torch.from_numpy(messages))
    return float(roc_auc_score(labels, odds.numpy()))
