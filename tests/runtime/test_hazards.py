import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import gpurt
from gpurt._drivers.interface import Buffer, Region
from gpurt._runtime.hazards import Hazards

BUFFERS = [Buffer(None, 64), Buffer(None, 64)]
REGIONS = st.lists(
    st.builds(Region, st.sampled_from(BUFFERS), st.integers(0, 40), st.integers(1, 6)), max_size=3
)


def bytes_of(regions):
    return {(buffer, at) for buffer, start, size in regions for at in range(start, start + size)}


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.tuples(REGIONS, REGIONS), min_size=5, max_size=30))
def test_a_barrier_goes_exactly_where_bytes_conflict(commands):
    hazards, read, written = Hazards(), set(), set()
    for reads, writes in commands:
        expected = bool(written & bytes_of(reads + writes) or read & bytes_of(writes))
        assert hazards.needs_barrier(reads, writes) == expected
        if expected:
            read, written = set(), set()
        read |= bytes_of(reads)
        written |= bytes_of(writes)


def test_unlisted_accesses_cost_one_barrier():
    hazards = Hazards()
    hazards.assume_anything()
    assert [hazards.needs_barrier([], []) for _ in range(2)] == [True, False]


def test_independent_ops_get_no_barrier_and_dependent_ones_do(device, spy):
    xs = [gpurt.asarray(np.full(64, value, np.float32)) for value in range(10)]
    for x in xs:
        x += x
    xs[-1] += xs[-1]  # Its barrier settles all that came before.
    calls = spy(device)
    for x in xs[:-1]:
        x += x
    assert (len(calls["dispatch"]), len(calls["barrier"])) == (9, 0)
    xs[0] += xs[1]
    assert len(calls["barrier"]) == 1
    assert [x.tolist()[0] for x in xs] == [4, *range(4, 40, 4)]


def test_small_ops_are_batched(vulkan_device, spy):
    x = gpurt.zeros(5)
    x += 1
    calls = spy(vulkan_device)
    queue = vulkan_device._context.driver._queue
    vulkan_device.synchronize()
    calls.clear()
    first = queue.serial
    for _ in range(300):
        x += 1
    assert 1 <= queue.serial - first <= 10
    assert queue.finished == first - 1  # Nothing was waited for.
    assert {name for name in calls if calls[name]} == {"dispatch", "barrier", "submit"}
    assert x.tolist() == [301] * 5
