"""What the captures of a function share, so that memory does not grow with the shapes it meets."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpurt
from gpurt import nn
from gpurt._drivers.interface import Launch
from gpurt._graph.constants import evaluate, split_off_constant
from gpurt._graph.nodes import Graph, Value
from gpurt._graph.schedule import Task
from gpurt._runtime.profiling import profiling


def integers(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


def used_bytes(device):
    gc.collect()
    return device._context.pool.used_bytes


# From two arrays of 64 x 64 to a weight of 64 x 128.
WEIGHTS = {
    "packed": lambda xp, a, b: xp.concat([a, b], axis=1)[::-1],
    "scaled": lambda xp, a, b: xp.concat([a * 2, b + a], axis=1),
}


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("make", [gpurt.constant, np.asarray], ids=["constant", "host"])
@pytest.mark.parametrize("weight", WEIGHTS.values(), ids=WEIGHTS)
def test_what_is_computed_from_constants_is_kept_once(device, spy, rng, weight, make):
    hosts = integers(rng, 64, 64), integers(rng, 64, 64)
    parts, calls, start = [make(host) for host in hosts], spy(device), used_bytes(device)
    fast = gpurt.compile(lambda x: x @ weight(gpurt, *map(gpurt.constant, parts)))
    held = []
    for rows in range(2, 6):
        calls.clear()
        x = integers(rng, rows, 64)
        assert np.array_equal(fast(x).numpy(), x @ weight(np, *hosts))
        assert bool(calls["dispatch"]) == (rows == 2)
        assert [len(stages) for (stages,) in calls["record"]] == [1]
        held.append(used_bytes(device))
    assert held[-1] - held[0] < hosts[0].nbytes
    calls.clear()
    del fast
    assert used_bytes(device) - start < 100  # Numbers stay uploaded.


def test_an_array_that_each_capture_uploads_is_kept_once(device, rng):
    weight, held = integers(rng, 64, 128), []
    fast = gpurt.compile(lambda x: x @ weight)
    for rows in range(2, 6):
        x = integers(rng, rows, 64)
        assert np.array_equal(fast(x).numpy(), x @ weight)
        held.append(used_bytes(device))
    assert held[-1] - held[0] < weight.nbytes


def test_constants_that_differ_in_any_way_are_kept_apart(device, rng):
    hosts = integers(rng, 2, 8, 8)
    kept = []
    for index, factor, rows in [(0, 2, 0), (1, 2, 0), (0, 3, 0), (0, 2, 1), (0, 2, 0)]:
        weight = gpurt.constant(hosts[index])  # It may well lie where the last one did.
        kept.append(
            gpurt.compile(lambda x, w=weight, f=factor, r=rows: x + (w * f)[r] + w[r] * w[r])
        )
        want = 1 + hosts[index, rows] * factor + hosts[index, rows] ** 2
        assert np.array_equal(kept[-1](np.ones(8, np.float32)).numpy(), want)


def test_a_folded_norm_is_shared_between_shapes(device, spy, rng):
    weight = gpurt.constant(integers(rng, 8, 8, 3, 3))
    statistics = [gpurt.constant(rng.uniform(0.5, 2, 8), gpurt.float32) for _ in range(4)]

    def block(x):
        return nn.batch_norm(nn.conv2d(x, weight), *statistics)

    fast, calls = gpurt.compile(block), spy(device)
    for width in (5, 6, 7):
        x = gpurt.asarray(integers(rng, 1, 8, 5, width))
        want = block(x).numpy()
        calls.clear()
        np.testing.assert_allclose(fast(x).numpy(), want, 1e-4, 1e-4)
        assert (len(calls["dispatch"]) > 1) == (width == 5)  # One reads the result back.


def test_a_value_that_is_read_between_its_writes_is_not_constant():
    argument, twice, early = Value(4), Value(4), Value(4)
    tasks = [Task(None, values, (0,)) for values in ((twice,), (early, twice, argument), (twice,))]
    assert split_off_constant(Graph(arguments=[argument]), tasks) == ([], tasks)


def test_a_task_that_runs_again_leaves_its_shared_output_alone(device, monkeypatch):
    context, seen = device._context, []
    monkeypatch.setattr(context.stream, "dispatch", lambda _, regions, __: seen.append(regions))
    first, second = Value(4), Value(4)
    tasks = [Task(Launch(seen, b"", (1, 1, 1)), (first, second), (0, 1))]
    shared = evaluate(context, tasks, {first})[first]
    both = evaluate(context, tasks, {first, second})
    assert both[first] is shared
    assert shared.storage.region not in seen[1]
    assert both[second].storage.region == seen[1][1]


def powers(x):
    square = x * x
    return square * square + square, square * x


def assert_powers(fast, rng, size):
    x = integers(rng, size)
    for got, want in zip(fast(x), powers(x), strict=True):
        assert np.array_equal(got.numpy(), want)


def test_captures_share_one_workspace_that_moves_as_it_grows(vulkan_device, rng):
    fast, sizes = gpurt.compile(powers), range(1000, 41_000, 1000)
    start = used_bytes(vulkan_device)
    for size in sizes:
        assert_powers(fast, rng, size)
        assert_powers(fast, rng, sizes[0])
    assert used_bytes(vulkan_device) - start < 1.25 * 5 * 4 * sizes[-1]


def test_threads_may_run_different_captures_at_once(device):
    fast = gpurt.compile(powers)

    def work(seed):
        rng = np.random.default_rng(seed)
        for step in range(1, 12):
            assert_powers(fast, rng, 4 * (step * 100 + seed))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))


@pytest.mark.parametrize(("table", "kept"), [(4, 64), (1 << 21, 16)], ids=["small", "large"])
def test_fewer_captures_are_kept_if_each_holds_much(device, table, kept):
    traced, kept = [], 16 if device.driver == "kompute" else kept

    @gpurt.compile
    def shifted(x, step):
        traced.append(step)
        return x + gpurt.arange(step, step + table, dtype="float32")[:4]

    x = gpurt.ones(4)
    for step in (*range(kept + 1), *range(1, kept + 1), 0):
        assert shifted(x, step).tolist() == [*range(step + 1, step + 5)]
    assert traced == [*range(kept + 1), 0]


def test_a_profile_shows_what_a_capture_computes_once(device, rng):
    weight = gpurt.constant(integers(rng, 8))
    fast = gpurt.compile(lambda x: x + weight * weight)
    for count in (2, 1):
        with profiling(device._context) as profile:
            fast(integers(rng, 8))
        assert len(profile.events) == count


def test_all_the_checks_of_a_run_are_read_back_together(device, spy):
    fast = gpurt.compile(lambda x, *picks: sum(x[pick] for pick in picks))
    x, picks = gpurt.arange(4.0), [gpurt.asarray([at]) for at in range(4)]
    calls = spy(device)
    total = fast(x, *picks)
    assert [len(transfers) for (transfers,) in calls["download"]] == [4]
    assert device.driver == "kompute" or len(calls["wait"]) == 1
    assert total.tolist() == [6]
