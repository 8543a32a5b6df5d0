"""The test behind `model_drifted`: windows of a field's binned values against its reference."""

import math

from monitor.alerts.cusum import PHASES
from monitor.core.columns import Array
from monitor.native.compiled import kernel

WINDOW = 500  # the fewest values that are compared
SETTLED = 5_000  # values, below which a reference goes on learning

# The state of a field.
DRIFTED, PSI, RADIUS, BLOCK, FRESH, PROVISIONAL, FIXED, INCIDENTS = range(8)
FIELDS = 8
# Its rows of counts: the reference by phase, what joins it if the open window proves normal, and
# then the whole reference, the open window and the window last compared.
PENDING, REFERENCE, OPEN, SHOWN = PHASES, 2 * PHASES, 2 * PHASES + 1, 2 * PHASES + 2
ROWS = SHOWN + 1

_FLOOR = 1e-4  # added to each share, so that an empty bin gives a finite index
_SURPRISE = 14.0  # minus the log of the chance that noise alone passes for drift
_LONGEST = 20 * WINDOW
_RECOVERY = 4 * WINDOW


@kernel
def _size(counts: Array) -> float:
    """The number of values. The last column counts unseen categories a second time."""
    size = 0.0
    for place in range(len(counts) - 1):
        size += counts[place]
    return size


@kernel
def _compare(counts: Array, reference: Array, surprise: float) -> tuple[float, float, float]:
    """The PSI, what chance adds to it on average, and the most that chance adds."""
    size, whole = _size(counts), _size(reference)
    psi, freedom = 0.0, -1
    for place in range(len(counts) - 1):
        share, normal = counts[place] / size, reference[place] / whole
        if share > 0 or normal > 0:
            psi += (share - normal) * math.log((share + _FLOOR) / (normal + _FLOOR))
            freedom += 1
    unit = 1 / size + 1 / whole
    return psi, freedom * unit, (freedom + 2 * math.sqrt(freedom * surprise) + 2 * surprise) * unit


@kernel
def _close(state: Array, counts: Array, learn: bool) -> None:
    """End the open window. The radius is how far the furthest phase is from the whole."""
    learned = False
    for place in range(counts.shape[1]):
        counts[OPEN, place] = 0
    for phase in range(PHASES):
        for place in range(counts.shape[1]):
            pending = counts[PENDING + phase, place]
            if pending != 0:
                counts[PENDING + phase, place] = 0
                if learn:
                    counts[phase, place] += pending
                    counts[REFERENCE, place] += pending
                    learned = True
    state[PROVISIONAL] = 0
    if learned:
        state[RADIUS] = 0
        for phase in range(PHASES):
            if _size(counts[phase]) >= WINDOW / 5:
                psi, _, noise = _compare(counts[phase], counts[REFERENCE], 1.0)
                state[RADIUS] = max(state[RADIUS], math.sqrt(max(psi - noise, 0.0)))


@kernel
def judge_windows(
    blocks: Array, values: Array, tolerance: float, trusted: bool, state: Array, counts: Array
) -> None:
    """Add steps of counts to the open window, which ends as soon as the answer is clear.

    Distances are square roots of PSI, which add up like lengths.
    """
    for step in range(len(blocks)):
        phase = blocks[step] % PHASES
        if _size(values[step]) <= 0:
            continue
        if blocks[step] != state[BLOCK]:
            state[BLOCK] = blocks[step]
            met = _size(counts[phase]) + _size(counts[PENDING + phase]) > 0
            state[FRESH] = not met and not state[FIXED]
        state[PROVISIONAL] = max(state[PROVISIONAL], state[FRESH])
        known = _size(counts[REFERENCE])
        learning = trusted or state[FRESH] > 0 or (known < SETTLED and not state[FIXED])
        for place in range(counts.shape[1]):
            counts[OPEN, place] += values[step, place]
            if learning:
                counts[PENDING + phase, place] += values[step, place]
        size = _size(counts[OPEN])
        if trusted or known == 0:
            if size >= WINDOW or (trusted and step == len(blocks) - 1):
                _close(state, counts, True)
            continue
        if size < WINDOW:
            continue

        psi, noise, most_noise = _compare(counts[OPEN], counts[REFERENCE], _SURPRISE)
        state[PSI] = psi
        for place in range(counts.shape[1]):
            counts[SHOWN, place] = counts[OPEN, place]
        allowed = math.sqrt(tolerance) * (2 if state[PROVISIONAL] else 1)
        limit = (state[RADIUS] + allowed) ** 2
        if psi - most_noise > limit:
            state[INCIDENTS] += not state[DRIFTED]
            state[DRIFTED] = 1
            _close(state, counts, False)
        elif state[DRIFTED]:
            if size >= _RECOVERY:
                state[DRIFTED] = psi - noise > (state[RADIUS] + 0.7 * allowed) ** 2
                _close(state, counts, False)
        elif psi - noise < limit or size >= _LONGEST:
            _close(state, counts, psi - noise < limit)
