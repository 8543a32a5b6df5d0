"""Finds the files that a path, a folder or a pattern stands for."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from monitor.core.errors import ConfigError
from monitor.core.tables import Wanted
from monitor.sources.files.header import match_columns

STANDARD_INPUT = "-"
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def find_files(paths: Sequence[str | Path]) -> list[str]:
    """The files in order, those of a folder or a pattern by name. Raises `ConfigError` for none.

    As in Spark, a folder's files and subfolders whose names start with `_` or `.` are left out.
    """
    found: list[str] = []
    for path in map(str, paths):
        literal = path == STANDARD_INPUT or os.path.lexists(path) or glob.escape(path) == path
        matches = [path] if literal else sorted(glob.glob(path, recursive=True))  # noqa: PTH207
        # `**` matches a folder and also what is in it.
        files = dict.fromkeys(file for match in matches for file in _files_in(match))
        if not files:
            raise ConfigError(f"cannot read {path}: no file is there")
        found += files
    return found


def partitions_of(file: str, wanted: Wanted | None = None) -> dict[str, str | None]:
    """The columns that Hive keeps in the names of folders: all, or those that are `wanted`.

    >>> partitions_of("out/version=1.10/city=New%20York/part-0.parquet")
    {'version': '1.10', 'city': 'New York'}
    """
    pairs = (folder.split("=", 1) for folder in Path(file).parent.parts if "=" in folder)
    found = {unquote(k): None if text == _NULL_PARTITION else unquote(text) for k, text in pairs}
    if not (found and wanted):
        return found
    texts, places = (
        list(found.values()),
        match_columns(file, list(found), wanted._replace(required=())),
    )
    return {column: texts[at] for column, at in places.items() if column in wanted.roles}


def _files_in(path: str) -> Iterator[str]:
    if path == STANDARD_INPUT or not Path(path).is_dir():
        yield path
        return
    try:
        entries = sorted(Path(path).iterdir())
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    for entry in entries:
        if kind := _TABLE_LOGS.get(entry.name):
            problem = "whose folder also holds replaced and deleted rows"
            raise ConfigError(f"{path} is a {kind} table, {problem}; export it as Parquet")
    for entry in entries:
        hidden = entry.name.startswith(".") or (entry.name[0] == "_" and "=" not in entry.name)
        if not hidden and not (entry.is_symlink() and entry.is_dir()):  # a link could make a loop
            yield from _files_in(str(entry))
