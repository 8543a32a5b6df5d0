"""When the normal is learned again.

Time is cut into periods. At the end of each, the one before it joins the normal, so a fault has a
whole period in which to be noticed before it could teach anything. The first period is a
twenty-fourth of a cycle, and later ones grow with the model's age until they are seven cycles long.
"""

import math
from dataclasses import dataclass

WEEK = 7  # cycles


@dataclass
class Schedule:
    """Times are in steps."""

    cycle: float
    first: int | None = None  # the first step that held anything
    start: int = 0  # of the current period
    end: int = 0

    def begin(self, step: int) -> None:
        """Start a period, or the first one."""
        if self.first is None:
            self.first = step
        self.start = step
        self.extend(step)

    def extend(self, step: int) -> None:
        """Let the current period go on past `step`."""
        length = min(max((step - (self.first or 0)) / 2, self.cycle / 24), WEEK * self.cycle)
        self.end = step + math.ceil(length)

    def length(self, step: int) -> float:
        """Of the current period up to `step`, in cycles. A long silence counts for little."""
        return (min(step, self.end) - self.start) / self.cycle
