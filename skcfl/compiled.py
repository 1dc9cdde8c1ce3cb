"""Functions that numba compiles, without the cost of importing numba until one is called."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any


class Kernel:
    """A function that is compiled at its first call, and cached where a cache can be written."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        functools.update_wrapper(self, function)
        # numba looks for these two names when it inlines one kernel into another.
        self.py_func, self.targetoptions = function, options

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._compiled(*arguments, **keywords)

    def __reduce__(self) -> str:
        return self.py_func.__qualname__

    @functools.cached_property
    def _compiled(self) -> Any:
        from numba import njit

        compiled = njit(nogil=True, **self.targetoptions)(self.py_func)
        with contextlib.suppress(RuntimeError, AttributeError):  # no folder to write to, or no JIT
            compiled.enable_caching()
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """What lets another kernel call this one."""
        return self._compiled._numba_type_


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """``@kernel`` or ``@kernel(fastmath=True)``: ``numba.njit``, cached and without the GIL."""
    if function is None:
        return functools.partial(kernel, **options)
    return Kernel(function, options)
