"""Thread, allocator and GC settings for the commands. The Python API does not apply them."""

import atexit
import ctypes
import functools
import gc
import importlib
import os
import platform
import threading
import time

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for them
_FIRST_COLLECTION, _LATER_COLLECTIONS = 600_000, 100_000  # after this many new objects
_TRIM_SECONDS = 5
_BUSY_SHARE, _BUSY_PERIODS = 0.1, 12

stopped_cleanly = threading.Event()  # the service has closed all that it opened


@functools.cache
def tune_process() -> None:
    # Batches are modest, so thread pools cost more CPU than they save.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault(
        "NUMPY_MADVISE_HUGEPAGE", "0"
    )  # zeroing huge pages costs more than it saves
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would look in every package
    # Imports make some 400,000 objects and almost no garbage, so the first collection waits.
    gc.set_threshold(_FIRST_COLLECTION)
    gc.callbacks.append(lambda *_: gc.set_threshold(_LATER_COLLECTIONS))
    atexit.register(_exit_quickly)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory for the next batch, to avoid page faults. A thread returns it later.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_ARENA_MAX, 1)  # or each thread would keep freed memory of its own
        threading.Thread(target=_trim_now_and_then, args=(libc,), daemon=True).start()


def import_http_server() -> None:
    """aiohttp would parse every trusted certificate twice, for a client that is never used."""
    trusted = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        if trusted is not None:
            os.environ["SSL_CERT_FILE"] = trusted


def _exit_quickly() -> None:
    """Freeing every object only costs time. Threads have ended by now, and later handlers run."""
    gc.freeze()
    if stopped_cleanly.is_set():
        print(end="", flush=True)  # what a user's metric may have printed
        os._exit(0)


def _trim_now_and_then(libc: ctypes.CDLL) -> None:
    """Return free memory to the system: every 5 s when idle, and once a minute under load."""
    while True:
        for _ in range(_BUSY_PERIODS):
            before = time.process_time()
            time.sleep(_TRIM_SECONDS)
            if time.process_time() - before < _BUSY_SHARE * _TRIM_SECONDS:
                break
        libc.malloc_trim(0)
