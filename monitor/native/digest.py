"""A digest of the package's source, which is what compiled code is kept under."""

import contextlib
import os
from pathlib import Path

import xxhash

_PACKAGE = str(Path(__file__).parents[1])


def package_digest() -> str:
    """Of every Python file's name and content, as they are on disk now."""
    digest = xxhash.xxh3_64()
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in sorted(f"{folder}/{name}" for name in names if name.endswith(".py")):
            with contextlib.suppress(OSError):  # an editor's lock is a link to nothing
                name = os.fsencode(path.removeprefix(_PACKAGE))
                digest.update(b"%s\0%s\0" % (name, Path(path).read_bytes()))
    return digest.hexdigest()
