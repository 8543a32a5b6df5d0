"""How long events stay held after their waits have ended, so that late ones can correct them."""

from collections import defaultdict
from collections.abc import Iterable

from monitor.core.times import FOREVER, NEVER
from monitor.join.buffer import EventBuffer
from monitor.join.feedback import AGE, DISK, FeedbackBuffer
from monitor.join.join_state import JoinState
from monitor.join.run import Run

SORTED = -1  # in place of `keep`: events come in time order, so none is ever late


def drop_old(held: JoinState, keep: int) -> None:
    """Drop the runs that ended more than `keep` ago, and those that `evict` chose."""
    streams = list(held.answers.values())
    for answers in streams:
        _drop(held, answers.events, [answers], answers.horizon, keep)
    for run in _drop(held, held.predictions, streams, held.horizon, keep):
        if streams and keep != SORTED:
            held.dropped.add(run)
    held.dropped.expire(streams)


def evict(runs: Iterable[Run], budget: int) -> None:
    """Keep the ended runs within a budget. The model that has the most loses its oldest.

    They are only marked here. Their join drops them when its watermark next moves.
    """
    by_model: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        if run.ended_at < FOREVER and not run.evicted:
            by_model[run.model].append(run)
    sizes = {model: sum(run.size_bytes for run in own) for model, own in by_model.items()}
    while sum(sizes.values()) > budget:
        model = max(sizes, key=sizes.__getitem__)
        oldest = min(by_model[model], key=lambda run: run.ended_at)
        by_model[model].remove(oldest)
        sizes[model] -= oldest.size_bytes
        oldest.evicted = True


def _drop(
    held: JoinState, buffer: EventBuffer, streams: list[FeedbackBuffer], horizon: int, keep: int
) -> list[Run]:
    """Returns the runs dropped. `streams` are those whose corrections need the buffer's rows."""
    dropped = []
    ended = min((answers.ended for answers in streams), default=held.watermark - horizon)
    final = min((answers.final for answers in streams), default=NEVER - 1)
    for number, run in list(buffer.runs.items()):
        if run.read_at == NEVER and keep < FOREVER:
            run.read_at = held.watermark
        if run.needed_for > ended:
            run.ended_at, run.evicted = FOREVER, False
            continue
        run.ended_at = run.needed_for + horizon
        # Old events that were read just now are kept as long, since more of them may follow.
        old = keep < FOREVER and max(run.ended_at, run.read_at) + keep <= held.watermark
        if old or run.evicted or run.needed_for <= final:
            buffer.drop(number)
            dropped.append(run)
            for answers in streams:
                answers.make_final(run.needed_for, AGE if old else DISK)
    return dropped
