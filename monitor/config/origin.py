"""Which files a config was read from, and which of their models could not be used."""

import glob
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

Stamps = dict[Path, tuple[int, ...] | None]


class Refusal(NamedTuple):
    cause: str
    file: Path
    labels: Mapping[str, str] = {}  # as far as they could be read, so that its team is told
    # Without a name to go by, the refusal is listed under the file's, and covers all its models.
    named: bool = True


@dataclass
class Origin:
    path: Path = Path("monitor.yaml")
    patterns: list[str] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # by model
    refused: dict[str, Refusal] = field(default_factory=dict)  # by model
    stamps: Stamps = field(default_factory=dict)  # of each file, from just before it was read

    def matches(self, pattern: str) -> list[Path]:
        """Hidden files are left out, such as editors' copies and a ConfigMap's old folders."""
        folder = self.path.parent
        if not glob.has_magic(pattern):  # so that a missing file is reported
            return [folder / pattern]
        found = (folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
        return sorted(path for path in found if path != self.path and not path.is_dir())

    def current_stamps(self) -> Stamps:
        """Differs from `stamps` once a file has changed, come or gone."""
        matches = (path for pattern in self.patterns for path in self.matches(pattern))
        return stamps_of({*self.stamps, *matches})


def stamps_of(paths: Iterable[Path]) -> Stamps:
    return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> tuple[int, ...] | None:
    """Follows links, since Kubernetes updates a ConfigMap by pointing one at a new folder."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
