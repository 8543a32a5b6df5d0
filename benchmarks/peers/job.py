"""What every peer is told, and the messages' shapes. Fields that no metric needs are skipped."""

import gc
import json
import os
import sys
import uuid
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import msgspec

_OWN_FIELDS: dict[str, tuple[tuple[str, Any], tuple[str, Any]]] = {
    "binary": (("score", float), ("label", int)),
    "multiclass": (("probabilities", list[float]), ("label", str)),
    "regression": (("prediction", float), ("label", float)),
    "ranking": (("items", list[str]), ("item", str)),
}


def start() -> Any:
    gc.disable()  # nothing here makes cycles, and collecting would walk the join's dicts
    return SimpleNamespace(**json.loads(sys.argv[1]))


def finish(answers: dict[str, float]) -> NoReturn:
    """Print and leave at once, so that no peer is charged for taking itself apart."""
    print(json.dumps(answers), flush=True)
    os._exit(0)


def decoders(job: Any, features: Sequence[tuple[str, Any]] = ()) -> dict[str, Any]:
    """A msgspec decoder for each stream. `features` are further fields of a prediction."""
    own, answer = _OWN_FIELDS[job.task]
    model = [("model", str)] * (job.models > 1)
    fields = {
        "predictions": [("version", str), ("country", str), own, *model, *features],
        "feedback": [answer],
        "sale": [("value", float)],
    }
    return {
        stream: msgspec.json.Decoder(msgspec.defstruct(stream, [("id", str), *rest], gc=False))
        for stream, rest in fields.items()
    }


def librdkafka(job: Any) -> dict[str, str]:
    return {
        "bootstrap.servers": job.broker,
        "group.id": f"bench-{uuid.uuid4().hex}",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": "false",
        "enable.auto.offset.store": "false",
        "enable.metrics.push": "false",
        "fetch.queue.backoff.ms": "10",  # by default a full queue stops fetching for a second
        "queued.min.messages": "20000",  # a short queue stays in the CPU's cache
    }
