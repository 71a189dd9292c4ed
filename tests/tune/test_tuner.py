"""The search, with times that are made up."""

import threading
from math import inf

import numpy as np
import pytest

import gpurt
from gpurt._api.execute import apply
from gpurt._core.spec import dense
from gpurt._graph.workload import Case, collecting
from gpurt._ops.program import prepare
from gpurt._runtime.profiling import profiling
from gpurt._runtime.tuning_file import Entry
from gpurt._tune import configurations
from gpurt._tune import tuner as tuner_module
from gpurt._tune.budget import Budget
from gpurt._tune.configurations import configurations_of
from gpurt._tune.contest import winner_of
from gpurt._tune.rig import Rig
from gpurt._tune.stopwatch import Stopwatch
from gpurt._tune.tuner import Demand, Tuner
from tests.references.convolution import conv
from tests.support import normal
from tests.tune.support import RELAY, reload_tuning, way

SLOW_TO_FAST = tuple(way(copies, threads=8 * copies) for copies in (9, 8, 7, 6, 5, 4, 3, 2, 1))


def relay(size, ways=SLOW_TO_FAST, dtype="float32"):
    return Case(RELAY, (dense((size,), np.dtype(dtype)),) * 2, (("ways", ways),))


def steps_of(device, case):
    return len(prepare(device._context, *case[:3]).steps)


@pytest.fixture
def search(vulkan_device, tuning_path, timed_by_steps, monkeypatch):
    """Tunes as a new process would, for some contests, and gives a line for each."""
    monkeypatch.setattr(tuner_module, "_BATCH", 2)
    monkeypatch.setattr("gpurt._tune.contest._HEATS_SECONDS", inf)

    def run(*demands, contests=inf, seconds=inf, restart=False):
        lines, stop = [], threading.Event()

        def report(line):
            lines.append(line.split("] ")[1])
            if len(lines) >= contests:
                stop.set()

        reload_tuning(monkeypatch)
        Tuner(vulkan_device._context, Budget(seconds, stop), report, restart=restart).tune(demands)
        return lines

    return run


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_the_fastest_right_candidate_wins(device, tuning_path, timed_by_steps, rng, dtype):
    case = relay(1001, ways := (way(4), way(3), way(1, "short"), way(1, "stuck"), way(2)), dtype)
    assert steps_of(device, case) == 4
    tuner = Tuner(device._context, Budget(inf))
    with pytest.warns(RuntimeWarning, match="differs from the default") as caught:
        tuner.tune(tuner.measure({case: 1}))
    summary = tuner.summary
    assert len(caught) == 2
    assert (summary.finished, summary.unfinished, steps_of(device, case)) == (1, 0, 2)
    line = "relay_1001;64;1;1;copies=2;fault=none;# 2.0 us, default 4.0 us, tried 4 of 4"
    assert tuning_path.read_text().splitlines()[-1] == line
    x = normal(rng, 1001, dtype)
    np.testing.assert_array_equal(apply(RELAY, gpurt.asarray(x), ways=ways).numpy(), x)


def test_an_interrupted_search_goes_on_where_it_stopped(search, vulkan_device):
    demand = Demand(relay(99), 1e-6)
    assert search(demand, contests=1) == ["relay_99: 7.0 us, default 9.0 us, tried 2 of 8"]
    assert [line[-6:] for line in search(demand)] == ["4 of 8", "6 of 8", "8 of 8"]
    assert search(demand) == []
    assert search(demand, contests=1, restart=True) == [
        "relay_99: 1.0 us, default 9.0 us, tried 2 of 8"
    ]


def test_a_stale_entry_is_replaced(search, tuning_path):
    search(demand := Demand(relay(99), 1e-6))
    tuning_path.write_text(tuning_path.read_text().replace("copies=1", "copies=77"))
    assert len(search(demand)) == 4
    assert "copies=1;" in tuning_path.read_text()


def test_the_costliest_comes_first_and_does_not_starve_the_rest(search):
    demands = Demand(relay(11), 2e-6), Demand(relay(12), 1e-6, runs=3), Demand(relay(13), 1e-6)
    order = [line[:8] for line in search(*demands, contests=4)]
    assert order == ["relay_12", "relay_11", "relay_13", "relay_12"]


def test_what_would_outlast_the_budget_is_not_started_and_what_would_hog_it_waits(search):
    costs = {10: 100, 11: 10, 12: 1e-6}
    lines = search(*(Demand(relay(size), costs[size]) for size in costs), seconds=600)
    assert [line[:8] for line in lines] == ["relay_12"] * 4 + ["relay_11"] * 4
    assert search(Demand(relay(13), 1e-6), seconds=0) == []


def test_a_suggested_workgroup_size_is_tried_first(search):
    lines = search(Demand(relay(99), 1e-6, first_sizes=(17,)), contests=1)
    assert lines == ["relay_99: 2.0 us, default 9.0 us, tried 2 of 8"]


@pytest.mark.parametrize(
    ("rounds", "winner"),
    [
        ({"new": [8, 8, 8, 8, 12]}, "new"),
        ({"new": [5, 5, 5, 12, 12]}, "default"),
        ({"new": [9.9] * 5}, "default"),
        ({"holder": [9] * 5, "new": [8.9] * 5}, "holder"),
        ({"holder": [9] * 5, "new": [8] * 5, "newer": [7] * 5}, "newer"),
        ({"holder": [12] * 5, "new": [11] * 5}, "default"),
    ],
)
def test_only_a_clear_and_steady_lead_wins(rounds, winner):
    holder = "holder" if "holder" in rounds else "default"
    assert winner_of({"default": [10] * 5, **rounds}, holder, "default") == winner


def layer_case(rng, dtype, addends):
    weight, bias = (gpurt.constant(normal(rng, x, dtype)) for x in ((6, 6, 3, 3), (6,)))

    def layer(x):
        y = gpurt.nn.conv2d(x, weight * 2, bias, padding=1)
        return y + x if addends == 2 else y

    with collecting() as cases:
        x = gpurt.permute_dims(gpurt.asarray(normal(rng, (1, 7, 9, 6), dtype)), (0, 3, 1, 2))
        gpurt.compile(lambda x: layer(layer(x)))(x)
    [(case, runs)] = cases.items()
    assert (runs, case.constant) == (2, {2, 3})
    return configurations_of(gpurt.device()._context, case)[0]


def algorithms(configuration):
    return {dict(choice.options)["algorithm"]: choice for choice in configuration.offer.choices()}


def test_a_convolutions_rivals_are_as_accurate_and_add_as_much(vulkan_device, rng):
    assert {name for name in algorithms(layer_case(rng, "float32", 1)) if "wino" in name} == {
        "winograd_f2_3"
    }
    assert not {"winograd_f2_3", "im2col"} & algorithms(layer_case(rng, "float32", 2)).keys()


def test_every_algorithm_is_right_and_timed_without_packing_weights(device, rng):
    layer = layer_case(rng, "float32", 1)
    rig = Rig(Stopwatch(device._context), layer.case, layer.program(layer.offer.default))
    programs = {name: layer.program(choice) for name, choice in algorithms(layer).items()}
    assert all(map(rig.is_right, programs.values()))
    assert len(rig.repeated_steps(programs["winograd_f2_3"])) == 3
    assert len(programs["winograd_f2_3"].steps) > 3
    assert np.shape(rig.seconds([*programs.values()], rounds=2)) == (len(programs), 2)


@pytest.mark.parametrize("activation", [gpurt.tanh, lambda y: gpurt.log(gpurt.round(y * 1e4))])
def test_an_activation_does_not_make_right_sums_look_wrong(vulkan_device, rng, activation):
    x, w = (gpurt.asarray(normal(rng, shape)) for shape in ((3, 4099), (4099, 20)))
    with collecting() as cases:
        gpurt.compile(lambda x: activation(x @ w))(x)
    [product] = configurations_of(vulkan_device._context, *cases)
    rig = Rig(Stopwatch(product.context), product.case, product.program(product.offer.default))
    split = next(x for x in product.offer.choices() if dict(x.options)["slices"] > 1)
    assert rig.is_right(product.program(split))


def test_a_candidate_that_the_driver_cannot_make_only_loses(search, vulkan_device, monkeypatch):
    real = configurations.program_of

    def program_of(context, plan):
        if len(plan.dispatches) == 1:
            raise gpurt.DeviceError("vkCreateComputePipelines failed")
        return real(context, plan)

    monkeypatch.setattr(configurations, "program_of", program_of)
    assert search(Demand(relay(99), 1e-6))[-1] == "relay_99: 2.0 us, default 9.0 us, tried 8 of 8"


OFFERING = {
    "attention": lambda x: gpurt.nn.scaled_dot_product_attention(x, x, x),
    "depthwise": lambda x: gpurt.nn.conv2d(x, x[0, :, None, :3, :3], groups=2),
    "norm": lambda x: gpurt.nn.layer_norm(x, (24,)),
    "sum": lambda x: x.sum(2),
}


@pytest.mark.parametrize("name", OFFERING)
def test_each_kind_of_op_takes_a_choice_other_than_its_default(vulkan_device, rng, name):
    with collecting() as cases:
        gpurt.compile(OFFERING[name])(normal(rng, (1, 2, 37, 24)))
    offered = configurations_of(vulkan_device._context, *cases)
    assert offered
    for each in offered:
        default, other = (each.program(each.offer.choices()[at]) for at in (0, -1))
        assert other != default
        assert Rig(Stopwatch(each.context), each.case, default).is_right(other)


def test_a_tuned_workgroup_size_goes_with_a_tuned_tile(
    vulkan_device, tuning_path, monkeypatch, rng
):
    x, weight = normal(rng, (1, 8, 9, 7)), normal(rng, (8, 1, 3, 3))

    def layer(x):
        return gpurt.nn.conv2d(x, gpurt.constant(weight), groups=8)

    with collecting() as cases:
        gpurt.compile(layer)(x)
    offers = [each.offer for each in configurations_of(vulkan_device._context, *cases)][1:]
    entries = {offer.config_id: Entry(offer.choices()[-1].fields) for offer in offers}
    reload_tuning(monkeypatch).save(entries)
    got = gpurt.compile(layer)(x).numpy()
    np.testing.assert_allclose(got, conv(x, weight, groups=8), atol=1e-5)
    assert len(vulkan_device._context.tuning.used) == len(entries) == 2


def test_a_tuned_workgroup_size_reaches_the_kernel(device, tuning_path, monkeypatch, rng):
    heading = device._context.tuning._heading
    tuning_path.write_text(f"{tuning_path.read_text()}{heading}\nnegative_f32_999_workgroup;32;1;1")
    reload_tuning(monkeypatch)
    x = normal(rng, 999)
    with profiling(device._context) as profile:
        np.testing.assert_array_equal((-gpurt.asarray(x)).numpy(), -x)
    assert [event.workgroups for event in profile.events] == [(8, 1, 1)]
