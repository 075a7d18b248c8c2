"""How the detectors' inner loops are compiled.

Numba's cache misses a change to what a kernel calls in another file, so touch the kernel's file too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """It is cached on disk, lets other threads run, and divides by 0 as numpy does."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    return cast(Function, compiler(function))


def kernel_with(**options: Any) -> Callable[[Function], Function]:
    return partial(kernel, **options)
