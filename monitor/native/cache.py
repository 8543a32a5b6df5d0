"""The cache of compiled kernels."""

import contextlib
from typing import Any

from numba.core.caching import FunctionCache


class QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing the whole compiler and SciPy, as Numba would.

    That is a third of the time to start. It rests on internals, so Numba's version is pinned.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs only a compilation next time
            super().save_overload(signature, compiled)
