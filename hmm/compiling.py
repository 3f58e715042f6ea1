"""The decorator of every compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[_Function], _Function]:
    """As ``numba.njit``, for a function that releases the GIL and is cached on disk."""

    def compile_when_called(function: _Function) -> _Function:
        dispatcher = numba.njit(cache=True, nogil=True, **options)(function)
        if hasattr(FunctionCache, "_load_overload"):  # a numba without it is only slower to start
            dispatcher._cache = _QuickCache(function)
        return cast(_Function, dispatcher)

    return compile_when_called


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code with numba's runtime alone.

    numba would first import all that its compiler might need, SciPy's linear algebra included,
    which is a third of a short command's time. It still does so if it has to compile.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except OSError:
            return super().load_overload(signature, context)
