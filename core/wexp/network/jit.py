"""How kernels are compiled and cached."""

import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Multiplies may fuse with adds, but nothing is reordered, and NaN and infinity keep their meaning.
# Kernels allocate nothing, so they need no reference counting.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

# Numba's cache misses edits to a callee in another file, so these sources go into each key.
_CALLEES = (
    "jit",
    "simd",
    "activations",
    "products",
    "passes",
    "losses",
    "minibatch",
    "kernels",
    "draws",
)
_STAMP = zlib.crc32(b"".join(Path(__file__).with_stem(name).read_bytes() for name in _CALLEES))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's, but a load does not first set up the whole compiler, which takes half a second."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile an entry point that Python calls: cached on disk, and without the GIL."""
    function.__qualname__ += f"_{_STAMP:08x}"
    options = {**_OPTIONS, "nogil": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError):  # No folder is writable.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, **_OPTIONS, **wrappers))


def inlined(function: Function) -> Function:
    """Compile a few lines that belong inside their caller's loop."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, forceinline=True, **_OPTIONS, **wrappers))


def on_compile(callback: Callable[[], None]) -> None:
    """Call `callback` whenever something has to be compiled because the cache lacks it."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            callback()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())


class _CompilerTime(threading.local):
    seconds = 0.0
    depth = 0


_compiler_time = _CompilerTime()


class _CompilerTimer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        _compiler_time.depth += 1
        if _compiler_time.depth == 1:
            _compiler_time.seconds -= time.perf_counter()

    def on_end(self, _: object) -> None:
        _compiler_time.depth -= 1
        if _compiler_time.depth == 0:
            _compiler_time.seconds += time.perf_counter()


event.register("numba:compiler_lock", _CompilerTimer())


def clock() -> float:
    """Seconds on a clock that stands still while kernels compile, which no budget should pay."""
    return time.perf_counter() - _compiler_time.seconds
