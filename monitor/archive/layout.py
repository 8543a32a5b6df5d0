"""Where things are in the archive.

MODEL/STREAM/event_day=2026-03-02/WRITER-000017.parquet
MODEL/_writer-SHARD    the writer whose state fills the folder
MODEL/_types-STREAM-N  the types of the columns, so that every file has the same
"""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from monitor.config import Config
from monitor.state.store import Store, store_at

_EPOCH = date(1970, 1, 1)
_FILE = re.compile(r"[^/]+/event_day=(\d{4}-\d\d-\d\d)/[^/]+\.parquet")


class ArchivedFile(NamedTuple):
    day: int  # since 1970
    name: str  # within the model's store


def open_archive(config: Config) -> Store:
    assert config.archive
    return store_at(config.archive.path, config.checkpoint.s3, "archive")


def folder_name(name: str) -> str:
    """A model's or stream's name, made safe for any file system or bucket.

    >>> folder_name("card_fraud-v1.2"), folder_name("../a b")
    ('card_fraud-v1.2', '!2E.!2Fa!20b')
    """
    return re.sub(
        r"^[._]|[^A-Za-z0-9._-]",
        lambda match: "".join(f"!{byte:02X}" for byte in match[0].encode(errors="surrogatepass")),
        name,
    )


def file_name(stream: str, day: int, stem: str) -> str:
    return f"{folder_name(stream)}/event_day={_EPOCH + timedelta(day)}/{stem}.parquet"


def list_files(store: Store, stream: str | None = None) -> Iterator[ArchivedFile]:
    """The files of one stream or of all. Those of a day and a writer come in the order written."""
    for name in sorted(store.walk("" if stream is None else folder_name(stream))):
        if match := _FILE.fullmatch(name):
            yield ArchivedFile((date.fromisoformat(match[1]) - _EPOCH).days, name)
