"""No submission may keep a device for long enough to wake its watchdog."""

from dataclasses import replace
from functools import partial
from itertools import chain, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt import nn
from gpurt._core.spec import dense
from gpurt._drivers.interface import Launch
from gpurt._ops.matmul import MATMUL
from gpurt._ops.program import planned, prepare
from gpurt._runtime import submissions
from tests.runtime.support import capabilities
from tests.support import normal, seeded


@pytest.fixture
def short_submissions(monkeypatch):
    """Call it with a share of what a submission holds, and small work is cut as large work is."""

    def shorten(share):
        prepare.cache_clear()
        for name in ("_MOST_WORK", "_MOST_DISCRETE_WORK"):
            monkeypatch.setattr(submissions, name, share * getattr(submissions, name))

    yield shorten
    prepare.cache_clear()


@pytest.fixture
def one_unit(device, monkeypatch):
    monkeypatch.setattr(device._context, "caps", replace(device.capabilities, compute_units=1))
    prepare.cache_clear()


def attend(x):
    return nn.scaled_dot_product_attention(x, x, x)


CASES = {
    "integers": (gpurt.matmul, [(523, 37), (37, 131)], "int32"),
    "convolution": (nn.conv2d, [(3, 8, 45, 47), (24, 8, 3, 3)], "float16"),
    "depthwise": (partial(nn.conv2d, groups=8), [(3, 8, 85, 87), (8, 1, 3, 3)], "float32"),
    "tiles": (gpurt.matmul, [(523, 37), (37, 1031)], "float32"),
    "matrices": (gpurt.matmul, [(523, 40), (40, 1031)], "float16"),
    "batches": (gpurt.matmul, [(23, 67, 19), (23, 19, 71)], "float32"),
    "attention": (attend, [(5, 3, 131, 8)], "float32"),
    "pool": (lambda x: nn.avg_pool2d(x, 3, 1), [(2, 5, 61, 63)], "float32"),
}


@pytest.mark.usefixtures("one_unit")
@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("case", CASES)
def test_a_long_dispatch_runs_in_pieces_with_the_same_bits(
    device, rng, spy, short_submissions, case
):
    function, shapes, dtype = CASES[case]
    operands = [gpurt.asarray(9 * normal(rng, shape), dtype) for shape in shapes]
    calls = spy(device)
    whole = function(*operands).numpy()
    short_submissions(max(launch.load for launch, _ in calls["dispatch"]) / 5)
    calls.clear()
    for run in (function, gpurt.compile(function)):
        gpurt.asarray(-whole)  # The next result is likely to take its place.
        np.testing.assert_array_equal(run(*operands).numpy(), whole)
    widths = [launch.workgroups[0] for launch, _ in calls["dispatch"]]
    assert any(after == before + 1 for before, after in pairwise(widths))
    assert 1 < len(calls["record"]) < len(calls["submit"]) - 1


@pytest.mark.usefixtures("one_unit")
@pytest.mark.parametrize("compiled", [False, True])
def test_many_dispatches_are_spread_over_submissions(device, spy, short_submissions, compiled):
    def powers(x):
        for _ in range(12):
            x = x @ x
        return x

    x, loads = gpurt.eye(32), [0.0]
    short_submissions(2**-12)  # A few products.
    driver = device._context.driver
    run = gpurt.compile(powers) if compiled else powers
    calls = spy(device)
    submit = driver.submit

    def noting():
        stages = [stage for (part,) in calls["record"][len(loads) - 1 :][:1] for stage in part]
        launches = [launch for launch, _ in (*calls.pop("dispatch", ()), *chain(*stages))]
        loads.append(sum(launch.load for launch in launches))
        submit()

    vars(driver)["submit"] = noting  # The spy takes it away again.
    assert np.array_equal(run(x).numpy(), np.eye(32))
    assert sum(loads) > 2
    assert max(loads) <= 1


@pytest.mark.parametrize(("rows", "columns", "depth"), [(8192, 4096, 4096), (64, 1 << 19, 64)])
def test_a_large_product_is_cut_for_a_small_gpu_only(rows, columns, depth):
    shapes = (rows, columns), (rows, depth), (depth, columns)
    specs = tuple(dense(shape, gpurt.float32) for shape in shapes)

    def dispatches(**about):
        caps = capabilities(**about)
        return planned(caps, MATMUL, specs, (("algorithm", None),), None).dispatches

    small = dispatches(kind="integrated", compute_units=1)
    assert len(small) > 3
    assert max(dispatch.load for dispatch in small) <= 1
    assert len(dispatches(compute_units=132)) == 1


@seeded(100)
@given(st.integers(5, 200_000), st.floats(1.01, 300))
def test_pieces_follow_each_other_to_the_end(workgroups, load):
    reached = 0
    for width, shift in submissions.pieces(workgroups, load, capabilities(compute_units=1)):
        assert (width * (width - 1) // 2 + shift) % 2**32 == reached < workgroups
        assert width <= min(max(2 * workgroups / load, 8), 65_535)
        reached += width
    assert reached >= workgroups


@seeded(100)
@given(st.lists(st.lists(st.sampled_from([0, 0.3, 0.9, 5]), min_size=1, max_size=4), max_size=6))
def test_parts_keep_the_order_and_the_barriers(loads):
    stages = [
        [(Launch(None, b"", (1, 1, 1), load=load), (index, at)) for at, load in enumerate(stage)]
        for index, stage in enumerate(loads)
    ]
    parts = submissions.into_parts(stages)
    assert [x for part in parts for stage in part for x in stage] == [*chain(*stages)]
    for part in parts:
        launches = submissions.launches_in(part)
        assert len(launches) == 1 or sum(launch.load for launch in launches) <= 1
        assert all(len({index for _, (index, _) in stage}) == 1 for stage in part)
