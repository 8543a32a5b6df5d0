"""From a joined history to the sample that is searched."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitor.archive import tables
from monitor.config import ModelConfig
from monitor.core.columns import Array, Categories, ClassLists, Columns, concatenate, select
from monitor.core.errors import MonitorError
from monitor.core.events import ORIGINAL, VERSION, Changes
from monitor.core.times import format_instant
from monitor.decode.names import spell
from monitor.explain import vectors
from monitor.explain.bins import BEFORE, DURING, Binned, bin_field
from monitor.explain.causes import FEWEST_PAIRS
from monitor.explain.evidence import Scale
from monitor.explain.faults import broken_groups
from monitor.explain.losses import Output, PairLoss, Subject
from monitor.explain.question import Question
from monitor.explain.search import Candidate, Sample
from monitor.explain.standin import judge
from monitor.explain.steadying import steadied
from monitor.replay.pairs import TIME, Joined, Originals
from monitor.replay.pairs_file import label_series

_LABEL, _LIVE, _OUTPUT, _WEIGHT = "label", "live", "output", "weight"
_FEW_PAIRS = 2_000_000  # with more, a cause shows without `steadied`
_FEW_TO_EXPLAIN = 200_000  # and with more of these, without a stand-in
_TAUGHT = 30_000  # normal pairs that are enough for a stand-in


def field_names(model: ModelConfig) -> list[str]:
    return list(dict.fromkeys([*model.segment_fields, VERSION, *model.features]))


def kept_columns(
    model: ModelConfig, question: Question, subject: Subject, pairs: Changes
) -> Columns:
    times = pairs.times if question.by_label_time else pairs.columns["predicted_at"]
    measures = {loss.name: loss.measure for loss in subject.losses}
    if subject.output:
        measures[_OUTPUT] = subject.output.measure
    kept = {name: measure(pairs.columns).astype(np.float32) for name, measure in measures.items()}
    if _WEIGHT in pairs.columns:
        kept[_WEIGHT] = pairs.columns[_WEIGHT].astype(np.float32)
    if model.shadow:
        kept[_LIVE] = _live(model, question, pairs.columns[VERSION])
    if isinstance(pairs.columns.get(_LABEL), np.ndarray | Categories | ClassLists):
        kept[_LABEL] = pairs.columns[_LABEL]
    return {TIME: times.copy(), **kept}


def _live(model: ModelConfig, question: Question, versions: Categories) -> Array:
    """A mask without the shadows, unless the question names them."""
    shadows = () if VERSION in dict(question.where) else model.shadow
    hidden = {spell(name) for name in shadows if name != question.series.get(VERSION)}
    return np.asarray(
        np.array([spell(name) not in hidden for name in versions.names])[versions.codes]
    )


class Gathered(NamedTuple):
    """The pairs of both periods, in order of time."""

    joined: Joined
    places: Array  # in `joined`
    times: Array
    normal: int  # how many are in the normal period
    fields: Sequence[Binned]

    def usable(self, losses: Sequence[PairLoss]) -> list[PairLoss]:
        """Those that enough pairs of both periods have. Raises MonitorError if there is none."""
        counts = [
            [int(period.sum()) for period in np.split(self._counted(loss), [self.normal])]
            for loss in losses
        ]
        best = int(np.argmax([min(own) for own in counts]))
        before, during = counts[best]
        _require_enough(before, during, self.times[self.normal], losses[best].metric)
        return [loss for loss, own in zip(losses, counts, strict=True) if min(own) >= FEWEST_PAIRS]

    def samples(self, loss: PairLoss) -> Iterator[tuple[PairLoss, Sample, Array]]:
        """The pairs that have this loss, on each scale that is worth a search, and their places."""
        known = self._counted(loss)
        rows: Any = slice(None) if known.all() else np.flatnonzero(known)
        normal, places, columns = (
            int(known[: self.normal].sum()),
            self.places[rows],
            self.joined.columns,
        )
        losses, weights = columns[loss.name][places], None
        if loss.floating:  # measure it from the best usual value
            best = float(np.quantile(losses[:normal], 0.01, method="lower"))
            losses, loss = losses - best, loss._replace(origin=loss.value(best))
        if _WEIGHT in columns:
            weights = columns[_WEIGHT][places]
            weights /= weights.mean(dtype=np.float64)
        fields, times = [field[rows] for field in self.fields], self.times[rows]
        sample = Sample(fields, times, losses, Scale.of(losses, normal), normal, weights)
        yield loss, sample, places
        if weights is not None:  # counting pairs alike is surer, unless the fault is in heavy ones
            yield loss, sample._replace(scale=sample.scale.weighted(weights)), places
        if loss.sized and len(losses) <= _FEW_PAIRS:
            scale = Scale.of(steadied(losses, columns[_OUTPUT][places], times, normal), normal)
            yield loss, sample._replace(scale=scale), places

    def broken(self, output: Output | None) -> list[Candidate]:
        """The groups whose outputs are not what they used to be, and are worse for it."""
        if not (output and self.fields) or len(self.places) - self.normal > _FEW_TO_EXPLAIN:
            return []
        outputs, labels = (self.joined.columns[name] for name in (_OUTPUT, _LABEL))
        rows = np.flatnonzero(np.isfinite(outputs)[self.places])
        normal = int(rows.searchsorted(self.normal))
        if min(normal, len(rows) - normal) < FEWEST_PAIRS:
            return []
        taught = np.sort(np.random.default_rng(0).choice(normal, min(normal, _TAUGHT), False))
        rows, normal = np.concatenate([rows[taught], rows[normal:]]), len(taught)
        fields, times, places = [f[rows] for f in self.fields], self.times[rows], self.places[rows]
        numbers = outputs[places].astype(np.float64), labels[places].astype(np.float64)
        judged = judge(fields, times, *numbers, normal, output.is_score)
        return broken_groups(fields, times, normal, judged)

    def _counted(self, loss: PairLoss) -> Array:
        columns = self.joined.columns
        return np.asarray(np.isfinite(columns[loss.name]) & (columns.get(_WEIGHT, 1) > 0))[
            self.places
        ]

    def examples(self, places: Array) -> list[dict[str, Any]]:
        """These pairs' fields as they were sent, with their labels."""
        joined = self.joined
        found: dict[int, dict[str, Any]] = {}
        wanted = joined.rows[places]
        for rows, columns in joined.predictions:
            if len(own := np.flatnonzero((wanted >= rows.start) & (wanted < rows.stop))):
                columns = select(columns, wanted[own] - rows.start)
                shapes = tables.shapes_by_field(columns)
                table = tables.to_table(columns[TIME], shapes, tables.commonest_types([shapes]))
                table = table.with_columns(timestamp=pl.Series(columns[TIME])).drop(tables.MISFITS)
                if _LABEL in joined.columns:
                    labels = joined.columns[_LABEL][places[own]]
                    table = table.with_columns(label=label_series(joined.model, labels))
                found |= dict(zip(own.tolist(), table.to_dicts(), strict=True))
        return [found[number] for number in range(len(places))]


def without_labels(joined: Joined, question: Question) -> Joined:
    """Every prediction, as if it were a pair."""
    times = [np.empty(0, np.int64), *(np.array(own[TIME]) for _, own in joined.predictions)]
    columns = {TIME: np.concatenate(times)}
    if joined.model.shadow and (versions := _texts(joined.predictions, VERSION)):
        columns[_LIVE] = _live(joined.model, question, versions)
    return joined._replace(rows=np.arange(joined.predictions.rows), columns=columns)


def labelled(joined: Joined, question: Question) -> int:
    """How many pairs the period with fewer of them has."""
    times = joined.columns.get(TIME, np.empty(0, np.int64))
    periods = times < question.start, (times >= question.start) & (times < question.end)
    return min(int(np.count_nonzero(own & joined.columns.get(_LIVE, True))) for own in periods)


def gather(joined: Joined, question: Question, outputs: Sequence[str] = ()) -> Gathered:
    """The `outputs` become fields too. Raises MonitorError if either period has too few pairs."""
    times = joined.columns.get(TIME, np.empty(0, np.int64))
    wanted = (times < question.end) & joined.columns.get(_LIVE, True)
    healthy = wanted.copy()
    for start, end in question.abnormal:
        healthy &= (times < start) | (times >= min(end, question.start))
    if np.count_nonzero(healthy & (times < question.start)) >= FEWEST_PAIRS:
        wanted = healthy
    places = np.flatnonzero(wanted)
    times = times if wanted.all() else times[places]
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        places, times = places[order], times[order]
    normal = int(times.searchsorted(question.start))
    _require_enough(normal, len(times) - normal, question.start)

    # Fields are binned in the order they were read, where only their codes need to be moved.
    rows, periods = joined.rows[places], np.zeros(joined.predictions.rows, np.uint8)
    periods[rows[:normal]], periods[rows[normal:]] = BEFORE, DURING
    numbers = np.empty(len(periods))
    fields = [
        bin_field(name, *_values(joined.predictions, name, periods, numbers), periods)[rows]
        for name in dict.fromkeys([*field_names(joined.model), *outputs])
    ]
    varying = [field for field in fields if np.count_nonzero(field.counts) > 1]
    return Gathered(joined, places, times, normal, varying)


def absent(joined: Joined) -> list[str]:
    """The fields to search that no prediction has, as when a name is mistyped."""
    kept = {name.split(".", 2)[-1] for name in joined.predictions.names}
    return [name for name in field_names(joined.model) if name not in {*kept, VERSION}]


def uncompared(joined: Joined, names: Sequence[str]) -> list[str]:
    """Those of the fields that hold lists or maps, whose contents no condition describes."""
    kept = joined.predictions.names
    return [n for n in names if {f"{ORIGINAL}list.{n}", f"{ORIGINAL}map.{n}"} & kept]


def _values(
    originals: Originals, name: str, periods: Array, out: Array
) -> tuple[Array | None, Categories | None]:
    """One field's numbers, which are written to `out`, and its text."""
    texts = _texts(originals, name)
    if vectors.occur(originals, name):
        texts = vectors.described(originals, name, periods, texts)
    if (number := f"{ORIGINAL}number.{name}") not in originals.names:
        return None, texts
    for own, columns in originals:
        out[own] = columns.get(number, np.nan)
    return out, texts


def _texts(originals: Originals, name: str) -> Categories | None:
    if (text := f"{ORIGINAL}text.{name}") not in originals.names:
        return None
    found = (c.get(text) or Categories.constant("", own.stop - own.start) for own, c in originals)
    whole: Categories = concatenate([Categories(own.codes.copy(), own.names) for own in found])
    return whole


def _require_enough(before: int, during: int, start: int, metric: str | None = None) -> None:
    if min(before, during) < FEWEST_PAIRS:
        pairs = f"pairs that count towards {metric}" if metric else "predictions"
        raise MonitorError(
            f"there are {during:,} {pairs} in the time from {format_instant(start)} UTC, and "
            f"{before:,} before it; each needs at least {FEWEST_PAIRS}"
        )
