import itertools
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import gpurt
from gpurt._workflows.validation import runner
from gpurt._workflows.validation.case import AbsentError, Case, Trial
from gpurt._workflows.validation.catalogue import select
from gpurt._workflows.validation.runner import Runner
from gpurt._workflows.validation.sensors import SensorError


def negation(size=37, spoil=lambda y: y):
    """A case that is no ONNX model."""
    x = np.linspace(1, 2, size, dtype=np.float32)

    def load(device):
        return lambda: [spoil((-gpurt.asarray(x, device=device)).numpy())]

    return Case("own/negation", lambda _precision: Trial(load, [-x]))


def no_sensor(_adapter):
    raise SensorError("there is none")


@pytest.fixture
def notes():
    return []


@pytest.fixture
def runner_with(device, monkeypatch, notes):
    def make(find_sensor=no_sensor, precision="float32"):
        monkeypatch.setattr(runner, "find_sensor", find_sensor)
        return Runner(device, precision, notes.append)

    return make


def test_figures_are_of_one_case_alone(runner_with):
    run = runner_with().run
    before, large, after = run(negation()), run(negation(1 << 20)), run(negation())
    assert large.device_bytes == 8 << 20
    assert 4 << 20 <= large.host_bytes < 16 << 20
    assert before.device_bytes == after.device_bytes == 2 * 4 * 37
    assert 0 < after.host_bytes < 1 << 20
    for result in before, large, after:
        assert (result.fault, result.largest_error, result.dispatches) == (None, 0, 1)
        assert None not in (result.compile_seconds, result.latency_seconds)
    assert not tracemalloc.is_tracing()


def test_a_models_weights_count_and_are_freed(runner_with):
    (case,) = select(["gemm/small_k_large_n"])
    run = runner_with().run
    first, second = run(case), run(case)
    assert first.device_bytes == second.device_bytes >= 4 * (3 + 7) * 1024
    assert first.dispatches == second.dispatches >= 1


def test_a_fault_in_later_runs_only_is_found(runner_with):
    calls = itertools.count()
    result = runner_with().run(negation(spoil=lambda y: y * 2 if next(calls) else y))
    assert result.largest_error == 1
    assert "37 of 37 values differ" in result.fault


def with_others(**others):
    trial = replace(negation().prepare("float32"), others=others)
    return Case("own/negations", lambda _precision: trial)


def test_other_trials_are_checked_but_not_measured(runner_with):
    right, wrong = (negation(999, spoil).prepare("float32") for spoil in (np.array, np.negative))
    result = runner_with().run(with_others(right=right, wrong=wrong, later=wrong))
    assert result.fault.startswith("with wrong: output 0: 999 of 999 values differ")
    assert (result.largest_error, result.dispatches, result.device_bytes) == (2, 1, 2 * 4 * 37)


def test_what_is_absent_is_told_once_but_a_refusal_fails(runner_with, notes):
    def raising(error):
        def load(_device):
            raise error

        return Trial(load, [])

    run, absent = runner_with().run, raising(AbsentError("No such kernel."))
    assert run(with_others(one=absent, two=absent)).fault is None
    result = run(with_others(one=absent, two=raising(gpurt.UnsupportedError("not this"))))
    assert result.fault == "with two: not this"
    assert notes[1:] == ["No such kernel."]


def test_without_a_sensor_power_is_empty(runner_with, notes):
    run = runner_with().run
    assert {(r.watts, r.joules) for r in (run(negation()), run(negation()))} == {(None, None)}
    assert notes == ["Power and energy are not measured: there is none."]


def test_a_case_repeats_while_the_sensor_watches(runner_with, monkeypatch, notes):
    enough, runs = threading.Event(), []

    def counted(y):
        runs.append(y)
        if len(runs) == 50:
            enough.set()
        return y

    monkeypatch.setattr(runner, "perf_counter", lambda: len(runs) / 4)  # A run takes 0.25 s.
    watched = runner_with(lambda _adapter: lambda: enough.wait(60) and 120.0)
    result = watched.run(negation(spoil=counted))
    assert (result.latency_seconds, result.watts, result.joules) == (0.25, 120, 30)
    assert not notes


def test_a_sensor_that_fails_is_dropped_and_fails_no_case(runner_with, notes):
    def unplugged():
        raise OSError("No such device")

    run = runner_with(lambda _adapter: unplugged).run
    for result in run(negation()), run(negation()):
        assert (result.fault, result.watts, result.joules) == (None, None, None)
    (note,) = notes
    assert "No such device" in note


def test_a_real_sensor_gives_a_gpus_power(device, notes):
    result = Runner(device, "float32", notes.append).run(negation())
    if notes and "are not measured" in notes[0]:
        pytest.skip(notes[0])
    assert not notes
    assert 0.1 < result.watts < 2000
    assert result.joules > 0
