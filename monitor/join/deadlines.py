"""What happens when waits end."""

import numpy as np

from monitor.core.events import PREDICTIONS
from monitor.join.changes import ChangeWriter
from monitor.join.feedback import FeedbackBuffer
from monitor.join.join_state import JoinState
from monitor.join.run import MATCHED


def end_waits(held: JoinState, answers: FeedbackBuffer, until: int, write: ChangeWriter) -> None:
    """End the waits for one stream, of all events up to the time `until`."""
    if until <= answers.ended:
        return
    for due in held.predictions.between(answers.ended, until):
        ends = np.minimum(due.times + answers.horizon, held.watermark)
        matched = due.flags & MATCHED != 0
        if answers is held.feedback:
            counted = matched if held.immediate else write.settled_pairs(due, answers, ends)
            write.waits(due, counted, ends)
        else:
            counted = write.outcomes(due, answers, ends)
        if answers is held.awaited:
            held.ledger.count(PREDICTIONS, "matched", (counted & ~matched).sum())
            held.ledger.count(PREDICTIONS, "expired", (~counted).sum())
    for rows in answers.events.between(answers.ended, until):
        held.ledger.count(answers.name, "expired", (rows.flags == 0).sum())
    answers.ended = until
    answers.events.expire(held.watermark, until)
