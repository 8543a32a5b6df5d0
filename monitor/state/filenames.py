"""How parts and stored files are named. A file that matches no pattern here is left alone."""

import re
import secrets
from collections.abc import Iterable
from urllib.parse import quote, unquote

SHARDS = "shards"
REPORTER = "reporter"  # stored like a shard: what a cluster keeps once for the whole stream
PACK = ".pack"  # many small parts
SEALED = ".sealed"  # one large part, to be mapped
SUSPECT = ".suspect"  # an empty note beside a sealed file that failed a check

_MANIFEST = re.compile(r"\d{12}\.checkpoint")
_NUMBERED = re.compile(r"(\d{12})(\.checkpoint|-[0-9a-f]{16}\.(pack|sealed))(\.[.\w]+)?")


def model_folder(model: str) -> str:
    """What the names of a model's parts start with."""
    return f"models/{quote(model, safe='')}"


def model_of(part: str) -> str | None:
    match = re.match("models/([^/]+)/", part)
    return unquote(match[1]) if match else None


def manifest_name(number: int) -> str:
    return f"{number:012}.checkpoint"


def manifest_numbers(names: Iterable[str]) -> list[int]:
    """Newest first."""
    return sorted((int(name[:12]) for name in names if _MANIFEST.fullmatch(name)), reverse=True)


def data_name(number: int, kind: str) -> str:
    """A name that no other attempt at this checkpoint, by any process, will use."""
    return f"{number:012}-{secrets.token_hex(8)}{kind}"


def numbered(names: Iterable[str]) -> dict[str, int]:
    """The checkpoint that each file was written for."""
    return {name: int(match[1]) for name in names if (match := _NUMBERED.fullmatch(name))}
