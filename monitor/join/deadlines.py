"""What happens when waits end."""

import numpy as np

from monitor.core.events import PREDICTIONS
from monitor.join.buffer import HeldRows
from monitor.join.changes import ChangeWriter
from monitor.join.feedback import FeedbackBuffer
from monitor.join.join_state import JoinState
from monitor.join.run import MATCHED


def end_waits(held: JoinState, answers: FeedbackBuffer, until: int, write: ChangeWriter) -> None:
    """End the waits for one stream, of all events up to the time `until`."""
    if until <= answers.ended:
        return
    for due in held.predictions.between(answers.ended, until):
        settle(held, answers, due, write, 1)
    for rows in answers.events.between(answers.ended, until):
        held.ledger.count(answers.name, "expired", (rows.flags == 0).sum())
    answers.ended = until


def settle(
    held: JoinState, answers: FeedbackBuffer, due: HeldRows, write: ChangeWriter, sign: int
) -> None:
    """Count how these predictions' waits for one stream ended, or with -1 take that back.

    The rows depend only on what is held. So a correction is a call with -1, then the change to
    what is held, then a call with +1.
    """
    if not due:
        return
    ends = np.minimum(due.times + answers.horizon, held.watermark)
    matched = due.flags & MATCHED != 0
    if answers is held.feedback:
        counted = matched if held.immediate else write.settled_pairs(due, answers, ends, sign)
        write.waits(due, counted, ends, sign)
    else:
        counted = write.outcomes(due, answers, ends, sign)
    if answers is held.awaited:
        held.ledger.count(PREDICTIONS, "matched", sign * (counted & ~matched).sum())
        held.ledger.count(PREDICTIONS, "expired", sign * (~counted).sum())
