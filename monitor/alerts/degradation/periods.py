"""What each series learns from its periods: its level, and the bars that a rise must pass.

The tables are those of `spans`, with a row for each series.
"""

import math

from monitor.alerts.degradation.spans import CURRENT, HELD, LEARNED
from monitor.core.columns import Array
from monitor.native.compiled import kernel
from monitor.native.lanes import load, store, where

FEWEST = 50  # pairs that a slice's own level must rest on
_BURST = 16  # steps. Pairs that come in bursts within a step do so across steps too.
_BRIEF = 5.0  # the most tolerances that a short span needs
_SWINGS = 3.2  # standard deviations


@kernel
def move_on(levels: Array, swings: Array, clean: Array, calm: Array, fade: float) -> None:
    """Learn the held period and hold the current one: for `clean` levels, and `calm` swings."""
    lasting = fade**0.05  # peaks are rare, so they are remembered far longer
    for row in range(len(levels)):
        for loss in range(levels.shape[2]):
            own = levels[row, :, loss]
            if clean[row]:
                store(own[LEARNED], load(own[LEARNED]) * fade + load(own[HELD]))
                own[HELD] = own[CURRENT]
            store(own[CURRENT], 0)
        for signal in range(swings.shape[2]):
            current, held = swings[row, CURRENT, signal], swings[row, HELD, signal]
            if calm[row]:
                learned = swings[row, LEARNED, signal]
                store(learned.weight, load(learned.weight) * fade + load(held.weight))
                store(learned.excess, load(learned.excess) * fade + load(held.excess))
                older, newer = load(learned.peak) * lasting, load(held.peak)
                store(learned.peak, where(older > newer, older, newer))
                swings[row, HELD, signal] = current
            store(current.weight, 0)
            store(current.excess, 0)
            store(current.peak, 0)


@kernel
def fit_levels(
    levels: Array, firing: Array, priors: Array, sizes: Array, of_slices: bool, normal: Array
) -> None:
    """`priors` and `sizes` are by loss, from the model's normal. Only slices have their own."""
    for row in range(len(normal)):
        for loss in range(len(sizes)):
            own, usual = levels[row, LEARNED, loss], normal[row, loss]
            level, size = 1.0, sizes[loss]
            if of_slices:
                level = (own.observed + priors[loss]) / (own.expected + priors[loss])
                size = own.size * (own.size >= FEWEST)
            if firing[row]:
                level, size = usual.level, max(size, usual.size)
            usual.level, usual.size = level, size
            jumps = own.jumps / max(own.chance, 1e-300)
            within = max(jumps / (1 + math.sqrt(8 / max(own.steps, 1))), 1)
            usual.dispersion = within * min(max(within, 2 * within - 2), _BURST)


@kernel
def fit_bars(
    swings: Array, lengths: Array, tolerances: Array, follows: Array, youth: Array, extra: float,
    bars: Array,
) -> None:  # fmt: skip
    """See `Series.refit`. `lengths` are the spans, and `extra` is for a short record."""
    for span in range(len(lengths)):
        brief = min(max(max(lengths[span], 1e-9) ** (-1 / 3), 1), _BRIEF)
        for signal in range(len(follows)):
            tolerance = tolerances[0, signal] + tolerances[1, signal] * (brief - 1)
            for row in range(len(bars)):
                own, bar = swings[row, LEARNED, signal], bars[row, signal]
                swing = math.sqrt(max(own.excess[span] / max(own.weight[span], 1e-300), 0))
                if span:  # a long span has swung too few times to tell
                    swing = max(swing, bar.swing[span - 1] / 2)
                swing = max(swing, follows[signal] * bars[row, 0].swing[span] if signal else 0)
                usual = (1 + _SWINGS * (1 + extra) * swing / 2) ** 2 - 1
                bar.tolerance[span], bar.swing[span] = tolerance, swing
                bar.allowance[span] = math.sqrt(tolerance**2 + youth[signal] ** 2 + usual**2)
