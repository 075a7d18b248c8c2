"""How the detectors' inner loops are compiled.

Numba's cache misses a change to what a kernel calls in another file, so touch the kernel's file too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Counting references would take most of a look-up's time. Numba describes `_nrt` under `register_jitable`.
ON_ROWS: dict[str, Any] = {"forceinline": True, "_nrt": False}


def kernel(function: Function, **options: Any) -> Function:
    """It is cached on disk, lets other threads run, and divides by 0 as numpy does."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    return partial(kernel, **options)


def vector_kernel(function: Function) -> Function:
    """It may add up a row's terms in another order, which is the same for every row."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def row_kernel(function: Function) -> Function:
    """For work on the rows of hash tables. It must allocate nothing."""
    return kernel(function, **ON_ROWS)


def inlined(function: Function) -> Function:
    """A part of row kernels, which compiles faster than one. Python runs it uncompiled."""
    return register_jitable(error_model="numpy", **ON_ROWS)(function)
