"""How the inner loops are compiled, and when what was compiled is out of date."""

import re
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from streamsep\.?([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. The options let loops vectorise and threads run side by side."""
    # numba's cache watches only a kernel's own file, yet holds the kernels and constants that it took from others.
    # The cache's files are named after the function, so the name is made to change with those too.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename)):08x}"
    compiler = _compiler(function)
    try:
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # numba found no writable folder, as in a container without a home
        return cast(Function, compiler()(function))


def subroutine(function: Function) -> Function:
    """A kernel that only other kernels call. It is compiled into them, and cached with them, which is quicker."""
    return cast(Function, _compiler(function)(no_cpython_wrapper=True, forceinline=True)(function))


def _compiler(function: Callable[..., object]) -> Callable[..., Any]:
    # Counting references to arrays takes time to compile, and only a kernel that makes arrays needs it.
    allocates = not {"empty", "zeros"}.isdisjoint(function.__code__.co_names)
    return partial(numba.njit, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)


@cache
def _checksum(module: Path) -> int:
    """Of a module's source, and that of all the package's modules that it imports, however indirectly."""
    source = module.read_bytes() if module.is_file() else b""
    checksum = zlib.crc32(source)
    for parent, names in _IMPORT.findall(source):
        home = _PACKAGE.joinpath(*parent.decode().split("."))
        for imported in [home / name for name in re.findall(r"\w+", names.decode())] if home.is_dir() else [home]:
            checksum = zlib.crc32(_checksum(imported.with_suffix(".py")).to_bytes(4), checksum)
    return checksum
