"""Teaches the alerts what is normal, from the files under `reference`."""

import hashlib
import itertools
import logging

from monitor.alerts import AlertEvaluator, Steps
from monitor.config import Config, ModelConfig
from monitor.config.alerts import ReferenceConfig
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.records import encode_record
from monitor.core.times import FOREVER
from monitor.engine import Counting
from monitor.replay.inputs import Files, assign_files, fit_to_files, open_inputs, without_time
from monitor.replay.player import Player

log = logging.getLogger(__name__)

# The settings that can make other events of the same files.
_READING = (
    *("predictions", "feedback", "threshold", "decisions", "classes"),
    *("default_label_where", "shadow"),
)


def learn_reference(config: Config, model: ModelConfig, evaluator: AlertEvaluator | None) -> None:
    """Learning closes incidents and undoes `accept`, so it is done only when the inputs change.

    The evaluator's fingerprint is FILES:SETTINGS:INPUTS, a digest of each. Stored state may have
    only the first, and is then taken to fit the settings.
    """
    if evaluator is None or model.reference is None:
        return
    files = _digest_files(model, model.reference)
    settings = _digest(repr([getattr(model, key) for key in _READING]).encode())
    known = (evaluator.fingerprint or "").split(":")
    if known[:2] == [files, settings]:
        return
    try:
        steps, pairs = _read(config, *_fitted(model, model.reference))
    except MonitorError as error:
        if known[0] != files:
            raise
        log.warning("model %r keeps the reference that it learned, since %s", model.name, error)
        return
    learned = _digest(b"".join(encode_record(steps.to_record())))
    fingerprint = f"{files}:{settings}:{learned}"
    if known[0] == files and known[2:] in ([], [learned]):
        evaluator.fingerprint = fingerprint
    else:
        evaluator.learn_reference(steps, fingerprint)
        log.info("model %r: learned the reference from %d pairs", model.name, pairs)


def require_reference_files(model: ModelConfig) -> None:
    """Refuse what a first start would, short of reading the files."""
    if model.reference and model.alerts.enabled:
        for path in model.reference.paths:
            if not path.is_file():
                raise ConfigError(f"model {model.name!r}: the reference {path} is not a file")
        _fitted(model, model.reference)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_files(model: ModelConfig, reference: ReferenceConfig) -> str:
    digest = hashlib.sha256(repr((model.segments, model.features, model.k)).encode())
    try:
        for path in reference.paths:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    except OSError as error:
        raise ConfigError(f"cannot read the reference {error.filename}: {error.strerror}") from None
    return digest.hexdigest()


def _fitted(model: ModelConfig, reference: ReferenceConfig) -> tuple[ModelConfig, Files]:
    files = Files(reference.predictions, reference.feedback or ())
    model = fit_to_files(model.model_copy(update={"outcomes": [], "sample": 1.0}), files)
    try:
        assign_files(model, files)
    except ConfigError as error:
        raise ConfigError(f"`reference`: {error}") from None
    return model, files


def _read(config: Config, model: ModelConfig, files: Files) -> tuple[Steps, int]:
    """The alert inputs in the files, and how many pairs they are from."""
    inputs = open_inputs(config, model, files)
    model = without_time(model, [name for s in inputs if not s.timed for name in s.streams])
    player = Player(counting := Counting(model), config.checkpoint.memory)
    player.add(itertools.chain(*inputs))
    player.finish(complete=False)  # a label that the files could not hold yet is not a negative
    steps, _ = counting.take_alert_inputs(FOREVER)
    pairs = max(counts["matched"] for counts in counting.ledger.counts.values())
    if steps is None or not (pairs or model.unlabelled):
        raise ConfigError(f"the reference of model {model.name!r} has no labelled prediction")
    return steps, pairs
