from itertools import pairwise

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._core.origin import originating
from gpurt._runtime.profiling import profiling
from tests.runtime.support import AXPY


def layers(x, weight):
    with originating("product"):
        y = x @ weight
    with originating("activation"):
        y = nn.relu(y)
    with originating("norm"):
        y = nn.softmax(y, -1)
    return y + y


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_each_dispatch_is_an_event_with_its_kernel_and_origin(device, rng, compiled):
    function = gpurt.compile(layers) if compiled else layers
    x, weight = (gpurt.asarray(rng.normal(size=(8, 8)), gpurt.float32) for _ in range(2))
    want = function(x, weight).numpy()
    with profiling(device._context) as profile:
        got = function(x, weight)
    assert np.array_equal(got.numpy(), want)
    assert np.array_equal(function(x, weight).numpy(), want)
    origins = ["product", "norm", None] if compiled else ["product", "activation", "norm", None]
    assert [event.origin for event in profile.events] == origins
    assert ("RELU" in profile.events[0].kernel) == compiled
    assert "normalize" in profile.events[-2].kernel


def test_events_follow_each_other_on_the_device_s_clock(device):
    x = gpurt.ones(64)
    for count in (600, 3):  # Past one pool of queries, and then in the same pool again.
        with profiling(device._context) as profile:
            for _ in range(count):
                x + x
        events = profile.events
        assert [event.workgroups for event in events] == [(1, 1, 1)] * count
        if device.driver == "kompute":
            assert {(event.start_ns, event.duration_ns) for event in events} == {(None, None)}
        else:
            assert events[0].start_ns == 0 < sum(event.duration_ns for event in events)
            assert all(0 <= a.duration_ns <= b.start_ns - a.start_ns for a, b in pairwise(events))


def test_a_clock_that_wraps_around_keeps_counting(vulkan_device):
    from gpurt._drivers.vulkan.timestamps import nanoseconds  # It opens the loader.

    assert nanoseconds([2**36 - 4, 2**36 - 2, 6], 36, 2.5) == [0, 5, 25]


def test_a_profile_names_a_user_s_kernel_and_ends_at_an_error(device, spy):
    x, y, kernel = gpurt.ones(64), gpurt.ones(64), gpurt.Kernel(AXPY)
    with profiling(device._context) as profile:
        kernel(x, y, grid=(64,), n=64, alpha=2.0)
        with pytest.raises(gpurt.ArgumentError, match="already"), profiling(device._context):
            pass
    assert [event.kernel for event in profile.events] == ["kernel"]
    with pytest.raises(KeyError), profiling(device._context) as empty:
        raise KeyError
    calls = spy(device)
    assert (x + y).tolist() == [4] * 64
    assert calls["timestamp"] == empty.events == []


def test_a_failed_check_of_a_replay_names_its_origin(device):
    @gpurt.compile
    def pick(x, first, second):
        with originating("the first"):
            y = x[first]
        with originating("the second"):
            return y + x[second]

    x, good, bad = gpurt.ones(4), gpurt.asarray([1]), gpurt.asarray([4])
    assert pick(x, good, good).tolist() == [2]
    with pytest.raises(gpurt.IndexingError, match=r"index 4 .*\n  in the second$"):
        pick(x, good, bad)


def test_an_error_in_lowering_names_its_origin(device):
    @gpurt.compile
    def enormous(x):
        with originating("the product"):  # The result is small, but not the packed operand.
            return gpurt.broadcast_to(x, (4, 1 << 29)) @ gpurt.broadcast_to(x, (1 << 29, 4))

    with pytest.raises(gpurt.Error, match=r"\n  in the product$"):
        enormous(gpurt.ones(1))
