"""Decides which models run, and with which settings. A model that fails is set aside alone."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from monitor.config import Config, ModelConfig
from monitor.config.origin import Stamps
from monitor.core.errors import ConfigError, MonitorError
from monitor.core.snapshot import ModelProblem
from monitor.decode import Decoder
from monitor.live.roster import Roster
from monitor.metrics.custom import CustomMetrics
from monitor.replay.reference import require_reference_files

log = logging.getLogger(__name__)

Vet = Callable[[ModelConfig, ModelConfig | None], None]


class _Accepted(NamedTuple):
    model: ModelConfig
    stamps: Stamps  # of the files that it names


def require_startable(config: Config, model: ModelConfig, from_files: bool = False) -> None:
    """Raise what starting the model would, short of reading its state and its reference."""
    CustomMetrics(model)
    Decoder(config, [(model, *stream) for stream in model.streams], from_files=from_files)
    require_reference_files(model)


class Fleet:
    """A model runs in every attached roster with the same settings, or in none.

    `vet` may refuse a reloaded model by raising. It gets the settings in force, if there are any.
    """

    def __init__(self, config: Config, vet: Vet | None = None) -> None:
        """Raises ConfigError if no model can start."""
        self.config = config  # with the models that run, and their last good settings
        self._rosters: list[Roster[Any]] = []
        self._accepted: dict[str, _Accepted] = {}
        self._files = dict(config.origin.files)
        self._causes: dict[str, str] = {}
        self._labels: dict[str, Mapping[str, str]] = {}
        self._logged: dict[str, str] = {}
        self._vet: Vet | None = None  # a first start has nothing to compare with
        self._update(config)
        self._require_some()
        self._vet = vet

    @property
    def models(self) -> dict[str, ModelConfig]:
        """Those that run. An unchanged model is the same object from one reload to the next."""
        return {name: accepted.model for name, accepted in self._accepted.items()}

    def attach(self, roster: Roster[Any]) -> None:
        """Start the models from the roster's stored state. Raises ConfigError if none can."""
        for name, model in self.models.items():
            try:
                roster.install(name, roster.prepare(model))
            except Exception as error:
                self._causes[name] = _cause(name, error)
                self._stop(name)
        self._rosters.append(roster)
        self._require_some()
        self._settle()
        for name in sorted(roster.dormant.keys() - self._causes.keys()):
            log.warning("model %r is not in the config; its state stays until it is reset", name)

    def detach(self, roster: Roster[Any]) -> None:
        self._rosters.remove(roster)

    def reload(self, wanted: Config) -> None:
        """Start, change and stop models. Those that were set aside are tried again."""
        before = self.models
        self._update(wanted)
        self._settle()
        for name, model in self.models.items():
            if before.get(name) is not model:
                log.info("model %r %s", name, "has changed" if name in before else "has started")
        for name in sorted(before.keys() - self._accepted.keys()):
            log.info("model %r has left the config; its state stays until it is reset", name)

    def problems(self, topics: Mapping[str, str]) -> dict[str, ModelProblem]:
        """Of each model that has one, given why some topics cannot be read."""
        found = {
            name: ModelProblem("change" if name in self._accepted else "start", cause, labels)
            for name, cause in self._causes.items()
            for labels in [self._labels.get(name, {})]
        }
        for name, model in self.models.items() if topics else ():
            own = {str(stream.topic) for _, stream in model.streams}
            if causes := sorted({topics[topic] for topic in own & topics.keys()}):
                refused = [found[name].text] if name in found else []
                found[name] = ModelProblem("topic", "; ".join([*causes, *refused]), model.labels)
        return found

    def why_idle(self, topics: Mapping[str, str]) -> list[str]:
        """The topics' problems, if they leave no model that can be read."""
        own = ({stream.topic for _, stream in model.streams} for model in self.config.models)
        return sorted(set(topics.values())) if all(each & topics.keys() for each in own) else []

    def _update(self, wanted: Config) -> None:
        origin, self._causes = wanted.origin, {}
        named = origin.files.keys() | origin.refused.keys()
        for name, refusal in origin.refused.items():
            # The models that an unreadable file had are not taken to have been removed.
            had = [n for n, file in self._files.items() if file == refusal.file and n not in named]
            self._causes |= dict.fromkeys([name] if refusal.named else had or [name], refusal.cause)
            self._labels[name] = refusal.labels or self._labels.get(name, {})
        for model in wanted.models:
            self._labels[model.name] = model.labels
            stamps = {path: origin.stamps.get(path) for path in model.named_files}
            if self._accepted.get(model.name) != (model, stamps):
                try:
                    self._start(model)
                except Exception as error:
                    self._causes[model.name] = _cause(model.name, error)
                else:
                    self._accepted[model.name] = _Accepted(model, stamps)
        kept = {model.name for model in wanted.models} | self._causes.keys()
        for name in self._accepted.keys() - kept:
            self._stop(name)
        self._files = {n: file for n, file in (self._files | origin.files).items() if n in kept}
        self._labels = {name: labels for name, labels in self._labels.items() if name in kept}
        self.config = self.config.with_models(self.models.values())

    def _start(self, model: ModelConfig) -> None:
        self.config.require_runnable(model)
        require_startable(self.config, model)
        before = self._accepted.get(model.name)
        if self._vet:
            self._vet(model, before.model if before else None)
        prepared = [roster.prepare(model) for roster in self._rosters]
        for roster, running in zip(self._rosters, prepared, strict=True):
            roster.install(model.name, running)

    def _stop(self, name: str) -> None:
        del self._accepted[name]
        for roster in self._rosters:
            roster.stop(name)

    def _require_some(self) -> None:
        if not self._accepted:
            raise ConfigError("; ".join(dict.fromkeys(self._causes.values())))

    def _settle(self) -> None:
        self.config = self.config.with_models(self.models.values())
        for name, cause in self._causes.items():
            if self._logged.get(name) != cause:
                fate = "keeps its last good settings" if name in self._accepted else "is set aside"
                log.error("model %r %s: %s", name, fate, cause)
        self._logged = dict(self._causes)


def _cause(model: str, error: Exception) -> str:
    if isinstance(error, MonitorError):
        return str(error)
    log.error("model %r failed to start", model, exc_info=error)
    return f"model {model!r} failed to start with {type(error).__name__}; the log has details"
