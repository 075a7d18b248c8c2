"""Small fully connected networks: a layer whose result ignores the rest of the batch, and Adam."""

from collections.abc import Callable, Iterator

import numpy as np

from peerdrift.detectors.estimators.matrices import Matrix
from peerdrift.detectors.kernels import kernel_with

# Adam's constants, as its authors recommend them.
MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8


def affine(rows: Matrix, weights: Matrix, bias: Matrix) -> Matrix:
    """`rows @ weights + bias` for float32, summed row by row so that the batch does not matter."""
    sums = np.empty((len(rows), len(bias)), np.float32)
    _dot_products(rows, np.ascontiguousarray(weights.T), bias, sums)
    return sums


@kernel_with(fastmath={"reassoc"})
def _dot_products(rows: Matrix, units: Matrix, bias: Matrix, sums: Matrix) -> None:
    """The compiler may reorder a sum to vectorise it. It does so once, and alike for every row."""
    for row in range(len(rows)):
        for unit in range(len(units)):
            total = bias[unit]
            for column in range(units.shape[1]):
                total += rows[row, column] * units[unit, column]
            sums[row, unit] = total


def descend(
    arrays: list[Matrix],
    gradients: Callable[[], list[Matrix]],
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> Iterator[int]:
    """Lower a loss by Adam, changing `arrays` in place. Between steps the caller may read or adjust them."""
    moments = [(np.zeros_like(array), np.zeros_like(array)) for array in arrays]
    for step in range(1, steps + 1):
        rate, correction = learning_rate / (1 - MEAN_DECAY**step), 1 - SQUARE_DECAY**step
        for array, gradient, (mean, square) in zip(arrays, gradients(), moments, strict=True):
            decayed = gradient + weight_decay * array
            mean += (1 - MEAN_DECAY) * (decayed - mean)
            square += (1 - SQUARE_DECAY) * (decayed * decayed - square)
            array -= rate * mean / (np.sqrt(square / correction) + EPSILON)
        yield step
