"""How the inner loops are compiled."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The options let loops vectorise and threads run side by side."""
    compiler = partial(numba.njit, nogil=True, fastmath=True, error_model="numpy")
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # numba found no writable folder, as in a container without a home
        return cast(Function, compiler()(function))
