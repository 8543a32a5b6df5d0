"""What is asked of `explain`, and which predictions must be read to answer it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from monitor.archive.reader import ArchiveReader
from monitor.config import Config, ModelConfig
from monitor.core.events import FEEDBACK, PREDICTIONS
from monitor.core.times import DAY, FOREVER
from monitor.replay.selection import Selection

NORMAL = 56 * DAY
_NORMAL_ROWS = 5_000_000  # no more days of the archive are read once the normal has this many
_MOST_ROWS = 12_000_000  # of the archive; past that, ids are sampled


class Question(NamedTuple):
    """Why was the time from `start` to `end` worse than the time before it?"""

    start: int
    end: int = FOREVER
    normal: int | None = None  # how long a time before it to compare with
    metric: str | None = None
    where: Sequence[tuple[str, str]] = ()
    series: Mapping[str, str] = {}  # the incident's labels, which name its outcome or quantile
    # Pairs are dated by when their label counted, as the alerts date them.
    by_label_time: bool = False
    field: str | None = None  # that the incident is about
    abnormal: Sequence[tuple[int, int]] = ()  # earlier incidents, to leave out of the normal

    def selection(self, model: ModelConfig) -> Selection:
        wait = model.wait_for(FEEDBACK) if self.by_label_time and model.feedback else 0
        return Selection(self.start - wait - (self.normal or NORMAL), self.end, self.where)


def fit_to_archive(
    config: Config, model: ModelConfig, question: Question
) -> tuple[Selection, float]:
    """What to read of an archive of any size, and the share of its ids to keep."""
    selection, archive = question.selection(model), ArchiveReader(config, model.name)
    normal_end = (selection.start + (question.normal or NORMAL)) // DAY
    first, last = selection.start // DAY, (selection.end - 1) // DAY
    rows = normal_rows = 0
    for file in reversed([f for f in archive.files(PREDICTIONS) if first <= f.day <= last]):
        if file.day < first:
            break
        rows += (own := archive.rows_in(file.name))
        normal_rows += own * (file.day < normal_end)
        if normal_rows >= _NORMAL_ROWS and question.normal is None:
            first = file.day
    selection = selection._replace(start=max(selection.start, first * DAY))
    return selection, 1.0 if question.where or rows <= _MOST_ROWS else _MOST_ROWS / rows
