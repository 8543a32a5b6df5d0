"""One monitored model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PlainValidator,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from monitor.catalogue.tasks import load_tasks, task_names
from monitor.config.alerts import AlertsConfig, ReferenceConfig
from monitor.config.base import Duration, Name, Section, Size, as_list, unknown
from monitor.config.labels import ModelLabels
from monitor.config.metrics import MetricsConfig
from monitor.config.segments import Segments, fields_of
from monitor.config.streams import OutcomeConfig, StreamConfig, Where
from monitor.core.columns import LARGEST
from monitor.core.events import FEEDBACK, PAIRS, PREDICTIONS, VERSION, WAITS
from monitor.core.times import DAY, FOREVER, HOUR, SECOND, parse_duration

if TYPE_CHECKING:
    from monitor.tasks.base import TaskSpec

FeatureKind = Literal["auto", "numeric", "categorical", "vector"]

DEFAULT_THRESHOLD = 0.5
OTHER_VERSIONS = "default"  # in a map of thresholds
# The [negative, positive] classes that a binary model reads by default, in any case.
USUAL_CLASSES = (["0", "1"], ["false", "true"], ["no", "yes"])
BINARY_WORDS = {pair[label]: label for label in (0, 1) for pair in USUAL_CLASSES}
_MOST_PAIRS = 1_000_000
_MOST_AGES = 10
_NO_LABELS = "none"


@dataclass(frozen=True, slots=True)
class Window:
    """The last `length` of time, or the newest `pairs`. With neither, everything."""

    label: str
    length: int | None = None
    pairs: int | None = None


ALL = Window("all")


def _window(given: object) -> Window:
    label = str(given).strip()
    if label == ALL.label:
        return ALL
    if label.isdecimal():
        if not 1 <= int(label) <= _MOST_PAIRS:
            raise ValueError(f"a count window holds from 1 to {_MOST_PAIRS:,} pairs")
        return Window(label, pairs=int(label))
    length = parse_duration(given)
    if length < SECOND:
        raise ValueError("a time window is at least 1s long")
    return Window(label, length=length)


def _age(given: object) -> Window:
    if (length := parse_duration(given)) < SECOND:
        raise ValueError("an age is at least 1s")
    return Window(str(given).strip(), length=length)


def _task(name: str) -> str:
    if name not in load_tasks():
        raise unknown("task", name, load_tasks())
    return name


def _feedback(given: object) -> object:
    if isinstance(given, str) and given != _NO_LABELS:
        raise ValueError(f"expected a stream such as {{topic: {given}}}, or {_NO_LABELS}")
    return [] if given == _NO_LABELS else as_list(given)


def _features(given: object) -> object:
    return given if isinstance(given, dict) else dict.fromkeys(map(str, as_list(given)), "auto")


Task = Annotated[
    str, AfterValidator(_task), Field(json_schema_extra=lambda s: s.update(enum=[*task_names()]))
]
Streams = Annotated[
    list[StreamConfig],
    BeforeValidator(as_list, json_schema_input_type=StreamConfig | list[StreamConfig]),
]
Feedback = Annotated[
    list[StreamConfig],
    BeforeValidator(
        _feedback, json_schema_input_type=StreamConfig | list[StreamConfig] | Literal["none"]
    ),
]
Names = Annotated[list[Name], BeforeValidator(as_list, json_schema_input_type=Name | list[Name])]
Shares = Annotated[
    list[Annotated[float, Field(gt=0, lt=1)]],
    BeforeValidator(as_list, json_schema_input_type=float | list[float]),
    Field(max_length=20),
]
Windows = Annotated[
    list[Annotated[Window, PlainValidator(_window)]],
    BeforeValidator(as_list, json_schema_input_type=str | int | list[str | int]),
]
Ages = Annotated[
    list[Annotated[Window, PlainValidator(_age)]],
    BeforeValidator(as_list, json_schema_input_type=str | list[str]),
]


class Costs(Section):
    false_positive: float = Field(ge=0)
    false_negative: float = Field(ge=0)


class Limits(Section):
    slices: int = Field(default=100, ge=1, le=30_000)
    """Slices of one segment. The rest pool in `__other__`."""
    versions: int = Field(default=20, ge=1, le=30_000)
    """Live versions of one model. The rest pool in `__other__`."""
    classes: int = Field(default=1000, ge=2, le=30_000)
    """Classes of one model. An event that would add another is rejected."""
    confusion_classes: PositiveInt = 30
    """Past this many classes, only the commonest confusions are exported."""
    series: PositiveInt = 50_000
    """Series of one model in a scrape. Past that, the most detailed are left out."""
    message_bytes: Size = Size(16 * 2**20)
    """The largest message."""
    depth: PositiveInt = 64
    """The deepest nesting in a message."""
    list_items: PositiveInt = 10_000
    """The longest list in a message."""
    events_per_id: PositiveInt = 10_000
    """Events of one stream that are held for one id. More are rejected."""


def foreign_keys(task: object) -> set[str]:
    """The keys that only other tasks have."""
    tasks = load_tasks().items()
    own = {key for name, spec in tasks if name == task for key in spec.keys}
    return {key for _, spec in tasks for key in spec.keys} - own


class ModelConfig(Section):
    name: Name = Field(min_length=1)
    """The `model` label."""
    task: Task
    labels: ModelLabels = Field(default_factory=dict)
    """Labels for `monitor_model_info` and the model's alerts, such as `team`."""
    predictions: Streams = Field(default_factory=lambda: [StreamConfig()], min_length=1)
    """One stream of predictions, or several."""
    feedback: Feedback = Field(default_factory=list)
    """The labels, or `none` if there are none. Without it, each prediction carries its own."""
    outcomes: list[OutcomeConfig] = Field(default_factory=list)
    """Business streams, attributed to predictions by id."""
    wait: Duration | None = None
    """How far apart a prediction and its feedback may be."""
    grace: Duration | None = None
    """How long an event usually takes to reach Kafka. By default a tenth of `wait`, 5s to 1h."""
    allowed_lateness: Duration = 7 * DAY
    """How long after a wait has ended an event that comes late still corrects the numbers."""
    repeats: Literal["first", "all"] = "first"
    """Whether a repeated id and version is a duplicate, or counts when its time differs."""
    default_label: Name | None = None
    """The label of a prediction that gets no feedback."""
    default_label_where: Where = Field(default_factory=dict)
    """Limits `default_label` to predictions whose fields have these values."""
    windows: Windows = Field(default_factory=lambda: list(map(_window, ("1h", "1d", "7d", 1000))))
    """Durations and numbers of pairs. `all` is always there."""
    segments: Segments = Field(default_factory=list)
    """Fields of the prediction to slice by. A list of fields slices by their combinations."""
    classes: list[Name] | None = None
    """The class names; for a binary model, the negative and then the positive."""
    threshold: float | dict[Name, float] = DEFAULT_THRESHOLD
    """The lowest positive score, or one for each version and a `default` for the others."""
    decisions: dict[Name, Name] = Field(default_factory=dict)
    """The class of each served decision, such as `{approve: 0, review: 1, decline: 1}`."""
    false_positive_rates: Shares = Field(default_factory=list)
    """Where to measure `recall_at_fpr`, such as `[0.001, 0.01]`."""
    top_shares: Shares = Field(default_factory=list)
    """The shares of the highest scores in which to measure precision and recall."""
    fairness: dict[Name, Name] = Field(default_factory=dict)
    """For a segment, the slice that the others are compared with, such as `{sex: male}`."""
    score_type: Literal["probability", "raw"] = "probability"
    """`raw` for margins and logits."""
    shadow: Names = Field(default_factory=list)
    """Versions that are scored but not served."""
    baseline: Name | None = Field(default=None, min_length=1)
    """The version that the others are compared with. By default, the one each began beside."""
    unit: str | None = Field(default=None, min_length=1)
    """The field that names the user or session, if one makes many predictions."""
    ages: Ages = Field(default_factory=list, max_length=_MOST_AGES)
    """Label ages: each prediction also counts when it is this old, with the labels known then."""
    sample: float = Field(default=1.0, gt=0, le=1)
    """The share of ids to keep, the same ones on every stream."""
    k: Annotated[
        list[PositiveInt], BeforeValidator(as_list, json_schema_input_type=int | list[int])
    ] = Field(default_factory=lambda: [10], min_length=1)
    """Cut-offs for ranking metrics."""
    quantiles: dict[Annotated[float, Field(gt=0, lt=1)], Name] = Field(
        default_factory=dict, max_length=99
    )
    """The field of the prediction that holds each quantile, such as `{0.1: p10, 0.9: p90}`."""
    naive: Name | None = None
    """The field of the prediction that holds a naive forecast to beat."""
    costs: Costs | None = None
    """What each kind of mistake costs."""
    features: Annotated[
        dict[str, FeatureKind],
        BeforeValidator(_features, json_schema_input_type=list[str] | dict[str, FeatureKind]),
    ] = Field(default_factory=dict)
    """Fields of the prediction to watch for breaks and drift: a list, or a map to their kinds."""
    metrics: MetricsConfig = Field(default_factory=MetricsConfig)
    """What is exported."""
    reference: ReferenceConfig | None = None
    """Files that show normal behaviour. Without them it is learned from traffic."""
    alerts: AlertsConfig = Field(default_factory=AlertsConfig)
    limits: Limits = Field(default_factory=Limits)

    _without_labels: bool = PrivateAttr(False)

    @property
    def spec(self) -> "TaskSpec":
        """Everything that depends on the task."""
        return load_tasks()[self.task](self)

    @property
    def unlabelled(self) -> bool:
        """Whether it has no labels at all, on its predictions or apart from them."""
        return not self.feedback and (self._without_labels or not self.spec.label_columns)

    @property
    def all_windows(self) -> list[Window]:
        return list(dict.fromkeys([*(w for w in self.windows if w != ALL), ALL]))

    @property
    def segment_fields(self) -> list[str]:
        """The fields that segments and their crossings are made of."""
        return list(dict.fromkeys(field for name in self.segments for field in fields_of(name)))

    @property
    def outcome_names(self) -> list[str]:
        return list(dict.fromkeys(outcome.name for outcome in self.outcomes))

    @property
    def answer_streams(self) -> list[str]:
        """The `stream` labels of the feedback and the outcomes."""
        return [FEEDBACK] * bool(self.feedback) + self.outcome_names

    @property
    def streams(self) -> list[tuple[str, StreamConfig]]:
        """Each stream with its `stream` label. Several may share a label."""
        return [
            *((PREDICTIONS, stream) for stream in self.predictions),
            *((FEEDBACK, stream) for stream in self.feedback),
            *((outcome.name, outcome) for outcome in self.outcomes),
        ]

    @property
    def counts_silence(self) -> bool:
        """Whether pairs count when their wait ends, because no feedback is an answer too."""
        return bool(self.feedback) and (bool(self.spec.gathered) or self.default_label is not None)

    @property
    def lowest_score(self) -> float:
        """The score of a class that a map leaves out."""
        return -LARGEST if self.score_type == "raw" else 0.0

    @property
    def measures_elapsed(self) -> bool:
        return any(stream.fields.get("label") == "$elapsed" for stream in self.feedback)

    @property
    def named_files(self) -> list[Path]:
        """The files that it reads when it starts."""
        schemas = [stream.schema_file for _, stream in self.streams if stream.schema_file]
        return [*schemas, *(self.reference.paths if self.reference else ())]

    def for_live(self) -> Self:
        """With no feedback `wait` may be left out, but ids cannot be remembered for ever."""
        return self if self.wait is not None else self.model_copy(update={"wait": HOUR})

    def outcome(self, name: str) -> OutcomeConfig:
        """The first of an outcome's streams. They agree on `kind` and `better`."""
        return next(outcome for outcome in self.outcomes if outcome.name == name)

    def is_rating(self, name: str) -> bool:
        return (self.outcome(name).kind or self.spec.outcome_kind) == "rating"

    def wait_for(self, stream: str) -> int:
        own = (outcome.wait for outcome in self.outcomes if outcome.name == stream)
        return next((wait for wait in (*own, self.wait) if wait is not None), FOREVER)

    def grace_for(self, stream: str) -> int:
        if self.grace is not None:
            return self.grace
        return min(max(self.wait_for(stream) // 10, 5 * SECOND), HOUR)

    def default_value(self) -> int | float | str | None:
        """`default_label` as the task's label column holds it."""
        return None if self.default_label is None else self.spec.parse_label(self.default_label)

    @model_validator(mode="wrap")
    @classmethod
    def _note_no_labels(cls, given: object, parse: ModelWrapValidatorHandler[Self]) -> Self:
        model = parse(given)
        if isinstance(given, dict):
            model._without_labels = given.get("feedback") == _NO_LABELS
        if model.unlabelled and "predictions" not in model.metrics.sliced + model.metrics.unsliced:
            # With no pairs, this is what tells how much stands behind a slice's numbers.
            sliced = [*model.metrics.sliced, "predictions"]
            model.__dict__["metrics"] = model.metrics.model_copy(update={"sliced": sliced})
        return model

    def _check_comparisons(self) -> None:
        if self.unit in (VERSION, "timestamp", "weight", "label", *self.spec.outputs):
            raise ValueError(f"`unit` names a user or a session, which `{self.unit}` is not")
        if self.ages and not self.feedback:
            raise ValueError("`ages` needs `feedback`; without it no label comes later")
        if len({age.length for age in self.ages}) < len(self.ages):
            raise ValueError("`ages` lists a value twice")
        for age in self.ages:
            if (age.length or 0) > self.wait_for(FEEDBACK):
                raise ValueError(
                    f"the age {age.label} is past `wait`, after which no label is joined; "
                    f"raise `wait` to at least {age.label}"
                )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if given := foreign_keys(self.task) & self.model_fields_set:
            raise ValueError(f"`{min(given)}` does not apply to a {self.task} model")
        for key in ("classes", "segments", "k", "false_positive_rates", "top_shares"):
            values = getattr(self, key) or ()
            if len(set(values)) < len(values):
                raise ValueError(f"`{key}` lists a value twice")
        self.spec.check()
        self._check_comparisons()
        if self.classes is not None and not 2 <= len(self.classes) <= self.limits.classes:
            raise ValueError(f"`classes` lists from 2 to {self.limits.classes} names")
        cuts = self.threshold.values() if isinstance(self.threshold, dict) else [self.threshold]
        if self.score_type == "probability" and not all(0 <= cut <= 1 for cut in cuts):
            raise ValueError("`threshold` is outside 0 to 1; for margins set `score_type: raw`")
        if self.default_label_where and self.default_label is None:
            raise ValueError("`default_label_where` needs `default_label`")
        needing_labels = {
            "default_label": self.default_label is not None,
            "metrics.custom": self.metrics.custom,
            "costs": self.costs,
            "false_positive_rates": self.false_positive_rates,
            "top_shares": self.top_shares,
        }
        for key, setting in needing_labels.items():
            if setting and self.unlabelled:
                raise ValueError(f"`{key}` does not apply to a model without labels")
        for outcome in self.outcomes:
            for key in ("kind", "better"):
                if getattr(outcome, key) != getattr(self.outcome(outcome.name), key):
                    raise ValueError(f"the streams of outcome {outcome.name!r} differ in `{key}`")
            if (
                outcome.name in (PREDICTIONS, FEEDBACK, WAITS)
                or outcome.name.split("@")[0] == PAIRS
            ):
                raise ValueError(f"an outcome cannot be named {outcome.name!r}")
            if outcome.wait not in (None, self.wait_for(outcome.name)):
                raise ValueError(f"the streams of outcome {outcome.name!r} differ in `wait`")
        windows = [window.label for window in self.all_windows]
        for limit in self.alerts.limits if self.alerts.enabled else ():
            if cause := limit.why_idle(self, windows):
                raise ValueError(f"alerts.limits: {cause}")
        self.default_value()
        return self
