"""What happens when waits end, and when predictions reach a label age."""

import numpy as np

from monitor.core.events import PREDICTIONS
from monitor.join.ages import Age
from monitor.join.buffer import HeldRows
from monitor.join.changes import ChangeWriter
from monitor.join.feedback import FeedbackBuffer
from monitor.join.join_state import JoinState
from monitor.join.run import MATCHED
from monitor.join.shared import SharedPairs


def end_waits(
    held: JoinState, answers: FeedbackBuffer, until: int, write: ChangeWriter, shared: SharedPairs
) -> None:
    """End the waits for one stream, of all events up to the time `until`."""
    if until <= answers.ended:
        return
    for due in held.predictions.between(answers.ended, until):
        settle(held, answers, due, write, 1)
        if answers is held.feedback and not held.immediate:
            shared.fall_due(due, None)
    for rows in answers.events.between(answers.ended, until):
        held.ledger.count(answers.name, "expired", (rows.flags == 0).sum())
    answers.ended = until


def reach_age(held: JoinState, age: Age, write: ChangeWriter, shared: SharedPairs) -> None:
    """Count the predictions that the watermark has brought to this label age."""
    if (until := held.watermark - age.horizon) <= age.ended:
        return
    for due in held.predictions.between(age.ended, until):
        settle_age(age, due, write, 1)
        shared.fall_due(due, age)
    age.ended = until


def settle_age(age: Age, due: HeldRows, write: ChangeWriter, sign: int) -> None:
    if due:
        write.settled_pairs(due, age.feedback, due.times + age.horizon, sign, age)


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
