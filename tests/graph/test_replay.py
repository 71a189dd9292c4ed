"""How a captured graph uses memory, recordings and time."""

import gc
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._graph import arena, chains, schedule
from gpurt._graph.constants import split_off_constant
from gpurt._graph.nodes import Graph, Value
from gpurt._graph.schedule import Task
from gpurt._runtime import submissions
from tests.runtime.support import capabilities
from tests.support import seeded

LARGE = 300_000  # Elements: too many to be copied.


@pytest.fixture(autouse=True)
def _one_dispatch_for_each_op(monkeypatch):
    monkeypatch.setattr(chains, "_LONGEST", 1)


LIFETIMES = st.builds(
    lambda words, first, length: arena.Lifetime(4 * words, first, first + length),
    st.sampled_from([1, 64, 65, 500]) | st.integers(1, 1000),
    st.integers(0, 12),
    st.integers(0, 4),
)


@pytest.mark.parametrize("alignment", [256, None], ids=["divisible", "whole"])
@seeded(100)
@given(st.lists(LIFETIMES, min_size=4, max_size=30))
def test_values_that_live_together_never_overlap(alignment, lifetimes):
    caps = capabilities(binding_alignment=alignment, max_allocation_bytes=8000)
    sizes, places = arena.pack(dict(enumerate(lifetimes)), caps)
    placed = [(life, *places[key]) for key, life in enumerate(lifetimes)]
    for life, index, offset in placed:
        assert offset % 256 == 0
        assert offset + life.footprint <= sizes[index] <= 8000
        assert alignment or life.footprint == sizes[index]
    for (a, a_index, a_at), (b, b_index, b_at) in combinations(placed, 2):
        if a_index == b_index and a.first <= b.last and b.first <= a.last:
            assert a_at + a.footprint <= b_at or b_at + b.footprint <= a_at


def test_small_values_do_not_push_large_ones_apart():
    """A residual block, whose narrow values come first."""
    spans = [(1, 0, 1), (1, 1, 2), (4, 0, 3), (1, 2, 3), (4, 3, 6), (1, 4, 5), (1, 5, 6), (4, 6, 7)]
    lifetimes = [arena.Lifetime(size << 20, first, last) for size, first, last in spans]
    assert arena.pack(dict(enumerate(lifetimes)), capabilities())[0] == [9 << 20]


@pytest.mark.parametrize(("nbytes", "sizes"), [(1 << 20, [3, 3]), (64 << 20, [1] * 6)])
def test_only_small_results_are_made_early_to_share_a_barrier(nbytes, sizes):
    source, wide = Value(4), [Value(nbytes) for _ in range(3)]
    pairs = [values for x in wide for values in ((x, source), (Value(4), x))]
    stages = schedule.into_stages([Task(None, values, (0,)) for values in pairs])
    assert list(map(len, stages)) == sizes


def regions_of(stages):
    return {region for stage in stages for _, regions in stage for region in regions}


def chain(length):
    def function(x):
        y = x
        for _ in range(length):
            y = y + x
        return y

    return function


def test_a_chain_needs_two_intermediates_however_long(device, spy):
    calls = spy(device)
    assert gpurt.compile(chain(50))(gpurt.ones(64)).tolist() == [51] * 64
    ((stages,),) = calls["record"]
    assert len(regions_of(stages)) == 1 + 2  # With the argument. The result is one of the two.


def test_independent_branches_share_barriers(device, spy):
    calls = spy(device)
    results = gpurt.compile(lambda x: [chain(2)(x * k) for k in range(2, 6)])(gpurt.ones(64))
    assert [y.tolist() for y in results] == [[3 * k] * 64 for k in range(2, 6)]
    ((stages,),) = calls["record"]
    assert list(map(len, stages)) == [4, 4, 4]


def test_a_value_with_one_changing_part_is_not_constant():
    argument, parts, doubled = Value(4), Value(8), Value(8)
    tasks = [Task(None, values, (0,)) for values in ((parts,), (parts, argument), (doubled, parts))]
    assert split_off_constant(Graph(arguments=[argument]), tasks) == ([], tasks)


def test_small_calls_replay_one_recording(device, spy):
    fast, calls = gpurt.compile(chain(3)), spy(device)
    results = [fast(np.full(64, value, np.float32)) for value in range(40)]
    assert [y.tolist()[0] for y in results] == list(range(0, 160, 4))
    assert [len(calls[name]) for name in ("record", "replay", "dispatch")] == [1, 40, 0]


def test_small_tensors_that_keep_their_addresses_stop_being_copied(device, spy):
    fast = gpurt.compile(lambda x, unused: (chain(3)(x), gpurt.empty(0)))
    x, calls = gpurt.zeros(67), spy(device)
    for step in range(1, 200):
        x += 1
        calls.clear()
        y = fast(x, x)[0]
        work = len(calls["copy"]), len(calls["record"])
        assert y.tolist() == [4 * step] * 67
    assert work == (0, 0)
    assert fast(x + 1, x)[0].tolist() == [800] * 67
    assert calls["record"] == []


@pytest.mark.parametrize(("length", "submissions"), [(2, 0), (20, 1)])
def test_only_a_brief_function_waits_for_its_batch(vulkan_device, spy, length, submissions):
    fast, x = gpurt.compile(chain(length)), gpurt.ones(5)
    fast(x).numpy()
    calls = spy(vulkan_device)
    assert fast(x).tolist() == [length + 1] * 5
    assert len(calls["submit"]) == submissions


def test_a_small_result_that_is_written_in_parts_needs_one_recording(device, spy):
    @gpurt.compile
    def padded(x):
        y = gpurt.zeros(3)
        y[1:] = x + x
        return y

    calls = spy(device)
    results = [padded(np.full(2, value, np.float32)) for value in range(5)]
    assert [y.tolist() for y in results] == [[0, value, value] for value in range(0, 10, 2)]
    assert len(calls["record"]) == 1


def test_large_tensors_are_rebound_and_recordings_are_reused(device, spy):
    fast, calls = gpurt.compile(chain(2)), spy(device)
    # More addresses than there are recordings, all dropped while their work may be queued.
    results = [fast(np.full(LARGE, value, np.float32)) for value in range(50)]
    assert [set(np.unique(y.numpy())) for y in results] == [{3 * value} for value in range(50)]
    del results
    host = np.ones(LARGE, np.float32)
    for _ in range(2):
        calls["record"].clear()
        for _ in range(30):
            y = fast(host)
    assert calls["record"] == []
    calls.clear()
    y = fast(y)
    assert calls["copy"] == calls["dispatch"] == []
    assert (y.numpy() == 9).all()


def test_a_dropped_function_returns_its_memory_while_it_runs(device, spy):
    x, calls = gpurt.ones(LARGE), spy(device)
    gc.disable()  # A reference cycle would hold the memory for an unknown time.
    try:
        firsts = [gpurt.compile(chain(3))(x)[:1].copy() for _ in range(60)]
    finally:
        gc.enable()
    assert [first.item() for first in firsts] == [4] * 60
    assert len(set().union(*(regions_of(stages) for (stages,) in calls["record"]))) < 60


def python_lines(function, *arguments):
    """Work that is counted, as time would depend on the machine."""
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return count


def all_alive_at_once(length):
    def function(x):
        parts = [x + x for _ in range(length)]
        return sum(reversed(parts), x)

    return function


def many_results(length):
    return lambda x: [x + x for _ in range(length)]


def test_many_small_gaps_do_not_slow_the_packing_of_large_values():
    def lifetimes(count):
        small = [arena.Lifetime(4, 0, at % 2 * 9) for at in range(count)]
        return dict(enumerate(small + [arena.Lifetime(1024, 1, 9)] * count))

    small, large = (python_lines(arena.pack, lifetimes(n), capabilities()) for n in (100, 1000))
    assert large < 15 * small


@pytest.mark.parametrize("graph", [chain, all_alive_at_once, many_results])
def test_a_graph_ten_times_as_large_is_about_ten_times_the_work(device, graph):
    x = gpurt.ones(64)
    gpurt.compile(graph(200))(x)  # So that neither count includes growing the pool.
    small, large = (python_lines(gpurt.compile(graph(length)), x) for length in (20, 200))
    assert large < 15 * small


def test_a_long_function_is_submitted_in_parts(device, spy, monkeypatch):
    monkeypatch.setattr(submissions, "_MOST_DISPATCHES", 4)
    function = gpurt.compile(lambda x: [(x + k) * 2 for k in range(7)])
    calls = spy(device)
    for start in (0, 5):
        x = np.arange(start, start + 3, dtype="float32")
        got = [y.numpy() for y in function(gpurt.asarray(x))]
        np.testing.assert_array_equal(got, [(x + k) * 2 for k in range(7)])
    assert [sum(map(len, stages)) for (stages,) in calls["record"]] == [4, 4, 4, 2]
