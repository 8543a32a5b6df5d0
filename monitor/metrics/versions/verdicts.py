"""Whether a version is better or worse than its baseline."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.catalogue import CATALOGUE
from monitor.catalogue.entry import MODEL_PREFIX
from monitor.config import ModelConfig
from monitor.config.kinds import Kind, compared_kinds
from monitor.core.columns import Array
from monitor.core.snapshot import Sample
from monitor.metrics import intervals, ratings
from monitor.metrics.chosen import per_model
from monitor.metrics.metric import Measured, columns_of, where
from monitor.metrics.samples import to_samples
from monitor.metrics.versions import sequential
from monitor.metrics.versions.dating import Lifetime
from monitor.metrics.versions.matchup import Gap

VERDICT = "model_verdict"


class Standing(NamedTuple):
    """One verdict, with what an incident needs to tell of it."""

    labels: Mapping[str, str]  # `metric`, `version`, `against` and those of the kind
    worse: bool
    direction: int  # 1 if higher is better, and otherwise -1
    value: float  # of the version, over what was compared
    normal: float  # of its baseline
    lifetime: Lifetime
    # When a test of the metric's standing first passed, if the pairs show that. It takes some work.
    since: Callable[[Callable[["Standing"], bool]], int | None] = lambda test: None


@per_model
def directions(model: ModelConfig, kind: Kind) -> Mapping[str, int]:
    """The metrics that have a verdict, each with 1 if higher is better and -1 if lower is."""
    found = {}
    for name in (metric.name for metric in model.spec.metrics(kind.base)):
        better = CATALOGUE[name].better
        if kind.base in model.outcome_names:
            judged = ratings.MEAN if model.is_rating(kind.base) else "model_outcome_rate"
            better = model.outcome(kind.base).better if name == judged else None
        if better and CATALOGUE[name].headline and model.metrics.exports(name):
            found[name] = 1 if better == "higher" else -1
    return found


def judge(
    model: ModelConfig,
    kind: Kind,
    gaps: Mapping[str, Gap],
    pairs: float,
    effects: Sequence[Mapping[str, Array]],
) -> dict[str, Array]:
    """1, -1 or 0 for each column of each gap's last row.

    `effects` are those of each uneven mix of slices, and a verdict must hold without any one of
    them. The chance of an error is shared by all the metrics, label ages and outcomes.
    """
    if not (judged := directions(model, kind)):
        return {}
    kinds = sum(bool(directions(model, other)) for other in compared_kinds(model))
    places = columns_of({name: gaps[name].measured for name in judged})
    fair = [[gaps[n].less(own.get(n, np.array(np.nan))) for n in judged] for own in effects]
    lasts = [_last_rows(own) for own in fair or [[gaps[name] for name in judged]]]
    signs = np.array([sequential.signs(own, pairs, kinds * len(own.base)) for own in lasts])
    agreed = signs[0] * (signs == signs[0]).all(0)
    return {name: direction * agreed[places[name]] for name, direction in judged.items()}


def _last_rows(gaps: Sequence[Gap]) -> Gap:
    """Their last rows end to end, so that one test covers all the metrics."""
    fields = zip(*((*intervals.ends(g.measured), g.freedom, g.base) for g in gaps), strict=True)
    value, lower, upper, freedom, base = (np.concatenate([a[-1] for a in own]) for own in fields)
    return Gap(Measured(value, lower, upper), freedom, base)


def verdict_samples(
    verdicts: Mapping[str, Array], gaps: Mapping[str, Gap], labels: Mapping[str, str]
) -> Iterator[Sample]:
    for name, signs in verdicts.items():
        value, _, _, columns = gaps[name].measured
        found = Measured(where(np.isfinite(value[-1:]), signs), labels=columns)
        about = {**labels, "metric": name.removeprefix(MODEL_PREFIX)}
        yield from to_samples(VERDICT, found, [about], np.ones(1, np.bool_), bool)


def standings(
    better: Mapping[str, int],
    verdicts: Mapping[str, Array],
    gaps: Mapping[str, Gap],
    labels: Mapping[str, str],
    lifetime: Lifetime,
) -> Iterator[Standing]:
    """One for each metric. Of several averages or cut-offs, it is about the first that is worse."""
    for name, signs in verdicts.items():
        if len(signs):
            at = -1, int((signs < 0).argmax())
            gap, base = float(gaps[name].measured.value[at]), float(gaps[name].base[at])
            about = {"metric": name.removeprefix(MODEL_PREFIX), **labels}
            del about["model"]
            if np.isfinite(gap):
                yield Standing(
                    about, bool(signs.min() < 0), better[name], base + gap, base, lifetime
                )
