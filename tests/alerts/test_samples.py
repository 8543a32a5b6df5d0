"""The kernels of the regression's sample, against plain Python."""

from collections import defaultdict

import numpy as np
import pytest

from monitor.alerts.inputs import keys, samples
from monitor.alerts.inputs.counts import EMPTY, count
from monitor.core.events import DRAW
from tests.alerts.support import changes


@pytest.mark.parametrize("columns", [1, 2, 3])  # the rows have two
@pytest.mark.parametrize("size", [0, 40, 2000])
def test_each_step_keeps_its_lowest_ranks(size, columns):
    rng = np.random.default_rng(size)
    steps = rng.choice([3, 4, 9], size, p=[0.8, 0.1, 0.1])
    ids = rng.integers(0, 3000, size) << 40 | rng.integers(0, 1 << 24, size)  # some ranks collide
    codes = rng.integers(0, 3, (2, size))
    by_step = defaultdict(lambda: defaultdict(list))
    for step, own, values in zip(steps.tolist(), ids.tolist(), codes.T.tolist(), strict=True):
        by_step[step][own >> 24].append((own, [*values, 0][:columns]))
    expected = []
    for step, by_rank in sorted(by_step.items()):
        ranks = sorted(by_rank)
        chance = ranks[256] / samples.RANKS if len(ranks) > 256 else 1
        alone = (by_rank[rank][0] for rank in ranks[:256] if len(by_rank[rank]) == 1)
        expected += [(step, own, chance, values) for own, values in alone]

    def chosen(rows, sign):
        signs = np.full(len(ids[rows]), sign, np.int8)
        return samples.Chosen.of(steps[rows], ids[rows], signs, list(codes[:, rows]))

    half, few = slice(size // 2), slice(size // 20)
    taken_back = chosen(few, -1)._replace(steps=steps[few] + 1)
    table = samples.extended(EMPTY, [chosen(few, 1)._replace(steps=taken_back.steps)])
    table = samples.extended(table, [chosen(half, 1), taken_back])
    rest = chosen(slice(half.stop, None), 1)
    of_shards = count([table.rows(), samples.extended(EMPTY, [rest]).rows()])

    for own in (samples.extended(table, [rest]), samples.extended(of_shards)):
        found = (column.tolist() for column in samples.Sampled.of(own, columns))
        assert list(zip(*found, strict=True)) == expected
        assert own.steps.tolist() == sorted(by_step)
        assert np.diff(own.offsets).max(initial=0) <= 257 * 4


def test_ids_are_the_hashes_that_checkpoints_hold():
    rng = np.random.default_rng(0)
    times, draws = rng.integers(-(2**62), 2**62, 50), rng.integers(0, 2**32, 50, np.uint32)
    batch = changes(times, version=rng.choice(["a", "b"], 50), **{DRAW: draws})
    versions = batch.columns["version"]
    hashes = times.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    hashes += draws.astype(np.uint64) << 16
    hashes += keys.hashes(versions).astype(np.uint64)[versions.codes]
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes = (hashes ^ hashes >> 31) * np.uint64(factor)

    rows, ids = samples.choose(batch, np.zeros(50, np.int64))

    assert rows.tolist() == list(range(50))
    assert ids.tolist() == (hashes >> 11).tolist()


@pytest.mark.parametrize("sizes", [(0, 5), (5, 0), (1, 1), (64, 200), (500, 30)])
def test_ids_meet_where_each_first_comes(sizes):
    rng = np.random.default_rng(1)
    ids, others = (rng.integers(0, 100, size) * 64 - 64 for size in sizes)
    _, mine, theirs = np.intersect1d(ids, others, return_indices=True)

    found = samples.meet(ids, others)

    assert np.array_equal(found, [mine[theirs.argsort()], np.sort(theirs)])
