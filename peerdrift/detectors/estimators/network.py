"""Small fully connected networks: trained by torch, and run without it, one row at a time."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from peerdrift.detectors.estimators.detector import Rows
from peerdrift.detectors.estimators.neighbours import Matrix, bounded

if TYPE_CHECKING:
    from torch import Tensor

# Adam's constants, as its authors recommend them.
BETAS = (0.9, 0.999)
EPSILON = 1e-8


def affine(rows: Rows, weights: Matrix, bias: Matrix) -> Matrix:
    """`rows @ weights + bias` in float32, summed in column order so that the batch does not matter."""
    if isinstance(rows, csr_array):
        narrow = csr_array((bounded(rows.data, np.float32), rows.indices, rows.indptr), rows.shape)
        return np.asarray(narrow @ weights + bias)
    sums = np.zeros((len(rows), len(bias)), np.float32)
    _add_products(bounded(rows, np.float32), weights, sums)
    return sums + bias


@njit(cache=True, nogil=True)
def _add_products(rows: Matrix, weights: Matrix, sums: Matrix) -> None:
    for row in range(len(rows)):
        for column in range(len(weights)):
            value = rows[row, column]
            for unit in range(weights.shape[1]):
                sums[row, unit] += value * weights[column, unit]


def descend(
    arrays: list[Matrix],
    loss: Callable[[list["Tensor"]], "Tensor"],
    steps: int,
    learning_rate: float,
    weight_decay: float = 0.0,
) -> Iterator[int]:
    """Lower `loss` by Adam, changing `arrays` in place. Between steps the caller may read or adjust them.

    It calls Adam as a function, because building `torch.optim.Adam` imports torch's compiler.
    """
    import torch
    from torch.optim.adam import adam

    parameters = [torch.from_numpy(array).requires_grad_() for array in arrays]
    means, variances = ([torch.zeros_like(parameter) for parameter in parameters] for _ in BETAS)
    counts = [torch.zeros(()) for _ in parameters]
    for step in range(steps):
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss(parameters), parameters)]
        adam(
            parameters,
            gradients,
            means,
            variances,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=BETAS[0],
            beta2=BETAS[1],
            lr=learning_rate,
            weight_decay=weight_decay,
            eps=EPSILON,
            maximize=False,
        )
        yield step
