"""Machine operations that Numba's public API lacks. They can be called only inside kernels."""

import importlib
from collections.abc import Callable
from typing import Any

from monitor.native.compiled import Deferred


def _intrinsic(name: str) -> Any:
    return Deferred(lambda: getattr(importlib.import_module("monitor.native.llvm"), name))


# `prefetch(array, flat_index)` starts loading an element that is needed soon.
prefetch: Callable[[Any, Any], None] = _intrinsic("prefetch")
# `bytes_at(text, at, size)` is up to 8 of those bytes as a little-endian word.
bytes_at: Callable[[Any, Any, Any], Any] = _intrinsic("bytes_at")
# `copy_bytes(target, at, source, start, size)` is several times as fast as a loop or a slice.
copy_bytes: Callable[[Any, Any, Any, Any, Any], None] = _intrinsic("copy_bytes")
# `trailing_zeros(word)` counts the zero bits below the lowest one.
trailing_zeros: Callable[[Any], Any] = _intrinsic("trailing_zeros")
# `leading_zeros(word)` counts those above the highest one.
leading_zeros: Callable[[Any], Any] = _intrinsic("leading_zeros")
