"""Process-wide settings that suit batches of columns. The Python API leaves its host's alone."""

import ctypes
import gc
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's names for them


def tune_process() -> None:
    # Batches are modest, so thread pools cost more CPU than they save.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # most would be zeroed and never used
    # Imports and parsing make many objects and few cycles.
    gc.set_threshold(100_000)
    # Keep a batch's freed memory for the next one, rather than fault it in again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
