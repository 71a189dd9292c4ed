from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._drivers.interface import Launch
from gpurt._runtime.pool import Pool
from gpurt._runtime.stream import Stream
from tests.runtime.support import capabilities
from tests.runtime.test_pool import PaperDriver
from tests.support import seeded

LAUNCH = Launch(None, b"", (1, 1, 1))
OPERANDS = st.lists(st.integers(0, 7), min_size=1, max_size=3)


class Queueing(PaperDriver):
    def dispatch(self, *_): ...

    copy = record = replay = submit = dispatch


def paper_stream():
    driver = Queueing(1 << 30)
    pool = Pool(driver, capabilities())
    return Stream(driver, pool), pool, driver


def blocks_of(regions):
    return {(buffer, at) for buffer, start, n in regions for at in range(start, start + n, 256)}


@seeded(200)
@given(st.lists(st.tuples(OPERANDS, st.none() | st.integers(1, 5)), min_size=5, max_size=30))
def test_a_barrier_goes_where_bytes_conflict_however_the_pool_divides_them(commands):
    stream, pool, driver = paper_stream()
    pool.allocate((8 << 20) - 8 * 1024)  # So that other sizes must reuse the bytes of the rest.
    live = [pool.allocate(1024) for _ in range(8)]
    read, written, barriers, divided = set(), set(), 0, False
    for slots, blocks in commands:
        if blocks:
            pool.release(live[slots[0]])
            live[slots[0]], divided = pool.allocate(256 * blocks), True
        regions = [live[slot] for slot in slots]
        conflict = bool(written & blocks_of(regions) or read & blocks_of(regions[:1]))
        stream.dispatch(LAUNCH, regions, (0,))
        if driver.barriers > barriers:
            assert conflict or divided
            read, written, barriers = set(), set(), driver.barriers
        else:
            assert not conflict
        read |= blocks_of(regions)
        written |= blocks_of(regions[:1])


def test_unlisted_accesses_get_a_barrier_on_each_side_until_the_host_waits():
    stream, pool, driver = paper_stream()

    def dispatch():
        stream.dispatch(LAUNCH, [pool.allocate(4)], (0,))

    replay = partial(stream.replay, stream.record([[(LAUNCH, [])]]))
    copy = partial(stream.copy, [(None, None)] * 2)
    counts = []
    for command in (dispatch, replay, copy, dispatch, dispatch, replay, stream.wait, replay):
        command()
        counts.append(driver.barriers)
    assert counts == [0, 1, 2, 3, 3, 4, 4, 4]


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
