"""Rows of numbers, dense or sparse, and the bounds within which their distances cannot overflow."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Matrix = NDArray[np.floating[Any]]
Rows: TypeAlias = Matrix | csr_array

# Clipped ten thousand times below the root of the largest float, 25 million squares still add up.
LIMITS = {kind: float(np.sqrt(np.finfo(kind).max)) / 1e4 for kind in (np.float32, np.float64)}


def bounded(values: Matrix, precision: type[np.floating[Any]]) -> Matrix:
    """A contiguous copy within ±1.8e15 in float32, or ±1.3e150 in float64."""
    limit = precision(LIMITS[precision])
    copy: Matrix = values.clip(-limit, limit, np.empty(values.shape, precision))
    return copy


def bounded_sparse(rows: csr_array, precision: type[np.floating[Any]]) -> csr_array:
    return csr_array((bounded(rows.data, precision), rows.indices, rows.indptr), rows.shape, copy=True)
