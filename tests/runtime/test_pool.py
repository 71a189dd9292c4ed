import gc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._core.spec import Extent
from gpurt._drivers.interface import Buffer
from gpurt._runtime.pool import Pool
from tests.runtime.support import capabilities
from tests.support import seeded

MIB = 1 << 20
BOTH_KINDS = pytest.mark.parametrize("alignment", [256, None], ids=["divisible", "whole"])


class PaperDriver:
    def __init__(self, capacity):
        self.capacity, self.buffers, self.allocations, self.idle = capacity, set(), 0, True
        self.barriers = 0

    def allocate(self, nbytes):
        if sum(buffer.nbytes for buffer in self.buffers) + nbytes > self.capacity:
            raise gpurt.OutOfMemoryError("The paper is full.")
        self.buffers.add(buffer := Buffer(None, nbytes))
        self.allocations += 1
        return buffer

    def allocate_image(self, extent):
        image = self.allocate(extent.nbytes)
        image.extent = extent
        return image

    def barrier(self):
        self.barriers += 1

    def wait(self):
        self.idle = True

    def shed(self):
        return set() if self.idle else set(self.buffers)

    def free(self, buffer):
        assert self.idle, "queued work may still use it"
        self.buffers.remove(buffer)


def paper_pool(alignment, capacity=1 << 30):
    driver = PaperDriver(capacity)
    return Pool(driver, capabilities(binding_alignment=alignment)), driver


SIZES = st.one_of(
    st.integers(0, 600), st.sampled_from([256, MIB, 8 * MIB]), st.integers(MIB, 30 * MIB)
)


@BOTH_KINDS
@seeded(100)
@given(st.lists(st.tuples(SIZES, st.none() | st.integers(0, 99)), min_size=5, max_size=60))
def test_regions_never_overlap_and_all_memory_comes_back(alignment, steps):
    pool, driver = paper_pool(alignment, capacity=64 * MIB)
    live = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "collect", lambda: 0)  # It would take most of the time.
        for nbytes, victim in steps:
            driver.idle = False
            if victim is not None and live:
                pool.release(live.pop(victim % len(live)))
            try:
                live.append(region := pool.allocate(nbytes))
            except gpurt.OutOfMemoryError:
                assert driver.buffers == {region.buffer for region in live}
                continue
            assert region.nbytes == max(4, nbytes + -nbytes % 4)
            assert region.offset % 256 == 0
            assert alignment or region[1:] == (0, region.buffer.nbytes)
            for buffer in {region.buffer for region in live}:
                spans = sorted((r.offset, r.offset + r.nbytes) for r in live if r.buffer is buffer)
                assert buffer in driver.buffers
                assert all(a[1] <= b[0] for a, b in pairwise([*spans, (buffer.nbytes, None)]))
            assert pool.reserved_bytes == sum(buffer.nbytes for buffer in driver.buffers)
        for region in live:
            pool.release(region)
        assert pool.allocate(64 * MIB).nbytes == pool.reserved_bytes


def test_many_tensors_take_few_allocations():
    pool, driver = paper_pool(256)
    regions = {pool.allocate(100_000 + size) for size in range(5000)}
    assert len(regions) == 5000
    assert driver.allocations < 10


@BOTH_KINDS
def test_sizes_that_never_repeat_do_not_pile_up(alignment):
    pool, driver = paper_pool(alignment)
    for size in [*range(4, 4000, 4), *range(MIB, 20 * MIB, 100_000)]:
        pool.release(pool.allocate(size))
        assert pool.reserved_bytes <= 128 * MIB
        assert len(driver.buffers) < 300


def test_images_are_reused_by_extent_and_give_way_to_buffers():
    pool, driver = paper_pool(256, capacity=8 * MIB)
    wide, tall = Extent(512, 256, gpurt.float32), Extent(256, 512, gpurt.float32)
    pool.release(first := pool.allocate(wide))
    pool.release(other := pool.allocate(tall))
    assert (other.buffer.extent, pool.allocate(wide), driver.allocations) == (tall, first, 2)
    pool.release(first)
    pool.release(whole := pool.allocate(8 * MIB))
    assert driver.buffers == {whole.buffer}
    assert {pool.allocate(wide).buffer} == driver.buffers
    assert pool.reserved_bytes == wide.nbytes


def test_extents_that_never_repeat_do_not_pile_up():
    pool, driver = paper_pool(256)
    for width in range(1000):
        pool.release(pool.allocate(Extent(width, 1, gpurt.float16)))
        assert len(driver.buffers) < 300


def test_a_steady_loop_allocates_nothing(device, spy):
    def loop(x):
        for _ in range(20):
            x = (x + x) * 0.5
        return x

    x = loop(gpurt.ones(100_000))
    loop(x)
    calls = spy(device)
    assert (loop(x).numpy() == 1).all()
    assert calls["allocate"] == calls["free"] == calls["create_pipeline"] == []


def test_a_full_device_stays_usable_and_frees_cycles(device, monkeypatch):
    context = device._context
    pool = Pool(context.driver, replace(context.caps, memory_bytes=40 * MIB))
    (gpurt.ones(3) + 1).numpy()
    gc.collect()  # What is released from here on must belong to the small pool.
    with monkeypatch.context() as patch:
        patch.setattr(context, "pool", pool)
        held = [gpurt.asarray(np.full(16 * MIB, value, np.uint8)) for value in (1, 2)]
        with pytest.raises(gpurt.OutOfMemoryError, match=f"{16 * MIB:,} bytes.*{40 * MIB:,}"):
            gpurt.empty(4 * MIB)
        assert (gpurt.ones(3) + 1).tolist() == [2, 2, 2]
        assert [x.numpy().max() for x in held] == [1, 2]
        held.append(held)
        del held
        assert gpurt.empty(9 * MIB).nbytes == 36 * MIB


@BOTH_KINDS
def test_the_bytes_in_use_and_their_peak_are_counted(alignment):
    pool, _ = paper_pool(alignment)
    small, large = pool.allocate(1000), pool.allocate(MIB)
    pool.release(large)
    assert (pool.used_bytes, pool.peak_bytes) == (1000, 1000 + MIB)
    pool.reset_peak()
    assert pool.peak_bytes == 1000
    pool.release(small)
    pool.allocate(Extent(16, 16, gpurt.float32))
    assert (pool.used_bytes, pool.peak_bytes) == (4096, 4096)


@pytest.mark.parametrize("as_image", [False, True])
def test_memory_that_a_reference_cycle_held_can_be_used_again(device, as_image):
    """The collector runs weak references' callbacks before it runs finalizers."""

    def filled(value):
        if as_image:
            return gpurt.Image.from_tensor(gpurt.full((1, 5, 3, 13), value))
        return gpurt.full((17 << 20,), value)  # As a rule, that has a buffer to itself.

    cycle = [filled(1.0)]
    device.synchronize()
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert (filled(2.0).numpy() == 2).all()
