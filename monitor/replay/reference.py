"""Teaches the alerts what is normal, from the files under `reference`."""

import hashlib
import logging

from monitor.alerts import Judge
from monitor.config import Config, ModelConfig
from monitor.core.errors import ConfigError
from monitor.core.events import PREDICTIONS
from monitor.core.reject_log import RejectLog
from monitor.core.times import FOREVER, NEVER
from monitor.engine import Counting
from monitor.replay.inputs import Files, fit_to_files, open_inputs, without_time

log = logging.getLogger(__name__)


def learn_reference(config: Config, model: ModelConfig, judge: Judge | None) -> None:
    """Does nothing when the judge has learned from these files and settings already."""
    if judge is None or model.reference is None:
        return
    predictions, feedback = model.reference.predictions, model.reference.feedback
    files = Files([predictions], [feedback] if feedback else [])
    digest = hashlib.sha256(repr((model.segments, model.features, model.k)).encode())
    try:
        for path in filter(None, (predictions, feedback)):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    except OSError as error:
        raise ConfigError(f"cannot read the reference {error.filename}: {error.strerror}") from None
    if judge.fingerprint == digest.hexdigest():
        return

    model = fit_to_files(model.model_copy(update={"outcomes": [], "sample": 1.0}), files)
    inputs = open_inputs(config, model, files)
    model = without_time(model, [name for s in inputs if not s.timed for name in s.streams])
    counting, rejects, newest = Counting(model), RejectLog(), NEVER
    for source in inputs:
        for stream, batch in source:
            rejects.write(model.name, stream, counting.add(stream, batch), batch.position)
            newest = int(batch.events.times.max(initial=newest))
    rejects.summarise(final=True)
    horizon = counting.join.held.horizon
    counting.advance(newest + horizon if horizon < FOREVER else newest)
    counting.join.finish(complete=True)
    if not (pairs := counting.tally.ledger.counts[PREDICTIONS]["matched"]):
        raise ConfigError(f"the reference of model {model.name!r} has no labelled prediction")
    assert counting.evidence is not None
    judge.learn_reference(counting.evidence.close(FOREVER), digest.hexdigest())
    log.info("model %r: learned the reference from %d pairs", model.name, pairs)
