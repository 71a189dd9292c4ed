"""The 109 quantized cases of `gpurt validate`: their plan, their data, and every result."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpurt._workflows.validation.case import AbsentError
from gpurt._workflows.validation.quantized import choice, reference, rounding
from gpurt._workflows.validation.quantized.plan import PLANS
from gpurt._workflows.validation.quantized.trials import algorithms, require
from tests.support import COOPERATIVE, shared_file


def names(condition):
    return [name for name, plan in PLANS.items() if condition(plan)]


@cache
def examples(name):
    return choice.examples(PLANS[name])


@cache
def micro_results(name):
    pytest.importorskip("tflite_micro", reason="tflite-micro is not installed")
    from tests.quant.case_models import in_micro  # The other tests do without `tflite`, too.

    return {label: in_micro(example) for label, example in examples(name).items()}


def teardown_module():
    examples.cache_clear()
    micro_results.cache_clear()


@pytest.mark.parametrize("name", PLANS)
def test_the_reference_equals_tflite_micro(name):
    for label, want in micro_results(name).items():
        assert_array_equal(examples(name)[label].expected(), want, label, strict=True)


@pytest.mark.sampled(every=8)
@pytest.mark.parametrize("name", PLANS)
def test_gpurt_equals_tflite_micro(device, name):
    for label, want in micro_results(name).items():
        assert_array_equal(*examples(name)[label].load(device)(), want, label, strict=True)


@pytest.mark.sampled(every=8)
@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        pytest.param(name, each, marks=COOPERATIVE.marks if each == "cooperative" else ())
        for name, plan in PLANS.items()
        for each in algorithms(plan) or [None]
    ],
)
def test_every_kernel_equals_the_reference(device, name, algorithm):
    keywords = {"algorithm": algorithm} if algorithm else {}
    try:
        require(algorithm, device)
    except AbsentError as error:
        pytest.skip(str(error))
    for label, example in examples(name).items():
        (got,) = example.load(device, **keywords)()
        assert_array_equal(got, example.expected(), label, strict=True)


def test_rounding_once_fails_all_47_cases_of_double32():
    def is_caught(name):
        rules = {**rounding.RULES, "double32": rounding.once}
        return any((e.expected(rules) != e.expected()).any() for e in examples(name).values())

    cases = names(lambda plan: plan.rule == "double32")
    assert len(cases) == 47
    assert list(filter(is_caught, cases)) == cases


def test_the_rules_at_their_ties():
    sums = np.array([1, 5, 6, -2, -5, -6])
    assert rounding.double32(sums, 0.25).tolist() == [1, 2, 2, -1, -1, -2]
    assert rounding.reduced64(sums, 0.25).tolist() == [0, 1, 2, 0, -1, -1]
    assert rounding.once(sums, 0.25).tolist() == [0, 1, 2, 0, -1, -1]
    assert rounding.double32(sums, 2.5).tolist() == [3, 13, 15, -5, -12, -15]
    multipliers, shifts = rounding.fixed_point([0.25, 0.3, 1 - 2**-33, 0, 2**-33])
    assert multipliers.tolist() == [1 << 30, 1288490189, 1 << 30, 0, 0]
    assert shifts.tolist() == [-1, -1, 1, 0, 0]


def tie_signs(example):
    """The signs of the sums that are exactly on a tie, for the rule's first step and its second."""
    rule, first, second = example.plan.rule, set(), set()

    def watched(sums, factor):
        multiplier, shift = rounding.fixed_point(factor)
        if rule == "double32":
            exact = sums * multiplier << np.maximum(shift, 0)
            steps = (exact, 31), (exact + 2**30 >> 31, np.maximum(-shift, 0))
        else:
            steps = (multiplier, 16), (sums * (multiplier + 2**15 >> 16), 15 - shift)
        for signs, (value, bits) in zip((first, second), steps, strict=True):
            signs.update(np.sign(sums * (2 * (value % 2**bits) == 2**bits)).ravel())
        return rounding.RULES[rule](sums, factor)

    example.expected({**rounding.RULES, rule: watched})
    return first, second


@pytest.mark.parametrize("name", names(lambda plan: plan.rule))
def test_both_rounding_steps_meet_ties_that_decide_a_result(name):
    plan = PLANS[name]
    tied = [example for label, example in examples(name).items() if label.startswith("ties")]
    assert tied
    for example in tied:
        for signs in tie_signs(example):
            assert signs >= set(np.sign(plan.reach)) - {0}
        for wrong in rounding.WRONG_TIES[plan.rule]:
            changed = example.expected({**rounding.RULES, plan.rule: wrong})
            assert (changed != example.expected()).any()


@pytest.mark.parametrize("name", names(lambda plan: plan.op == "avg_pool2d"))
def test_an_average_of_an_even_count_meets_a_tie(name):
    (example,) = examples(name).values()
    sums, counts = reference.window_sums(*example.inputs, **example.plan.options)
    assert (counts % 2).all() or (2 * (sums % counts) == counts).any()


@pytest.mark.parametrize("name", PLANS)
def test_results_span_the_range_without_sitting_on_the_clamps(name):
    plan = PLANS[name]
    for example in examples(name).values():
        shares = (example.expected().astype(int) - plan.clamp[0]) / np.ptp(plan.clamp)
        inside = shares[(shares > 0) & (shares < 1)]
        assert inside.min() < 0.25
        assert inside.max() > 0.75
        assert inside.size >= 0.75 * (example.inputs[0] if plan.op == "pad" else shares).size


@pytest.mark.parametrize("name", names(lambda plan: plan.clamp != reference.limits(plan.dtype)))
def test_a_narrow_clamp_holds_results_back(name):
    whole, clamp, held = reference.limits(PLANS[name].dtype), PLANS[name].clamp, set()
    for example in examples(name).values():
        want = example.expected()
        held.update(want[example.clamped_to(whole).expected() != want].tolist())
    # A case of few results has none to spare from spanning its range.
    assert len(held - set(whole)) >= min(len(set(clamp) - set(whole)), want.size // 8)


def test_sums_and_biases_of_reduced64_outgrow_32_bits():
    product = replace(examples("batch_matmul_1_s16")["ordinary data"], requant=None)
    assert abs(product.expected()).max() > 2**32
    assert examples("int16xint8_spill2")["ordinary data"].weights[1].min() > 2**32


def test_15_cases_run_at_their_extra_batch_too():
    batches = {name: {len(e.inputs[0]) for e in examples(name).values()} for name in PLANS}
    extra = {name: sizes for name, sizes in batches.items() if len(sizes) > 1}
    assert len(extra) == 15
    assert all(sizes == {1, PLANS[name].extra_batch} for name, sizes in extra.items())


def test_data_is_seeded_by_the_name():
    def x_of(name):
        return choice.examples(replace(PLANS["fc_per_ch"], name=name))["ties"].inputs[0]

    assert np.array_equal(x_of("a"), x_of("a"))
    assert not np.array_equal(x_of("a"), x_of("b"))


def as_published(name):
    """A case in the original's terms, read off the data that is run."""
    plan, example = PLANS[name], examples(name)["ordinary data"]
    zero_points = plan.zero_points if plan.rule else [None] * 3
    attributes, arrays = dict(plan.options), example.weights
    if plan.op == "lstm":
        w, recurrent, bias = (gates[0] for gates in arrays)
        arrays, attributes["recurrent_shape"] = (w, bias), recurrent.shape
    if plan.op == "conv2d":
        attributes["extra_batch"] = plan.extra_batch

    def described(x, **more):
        return {"shape": x.shape, "dtype": x.dtype.name, **more}

    weights = described(arrays[0], per_channel=plan.per_channel) if arrays else None
    return {
        "name": name,
        "op": plan.op,
        "inputs": [
            described(x, zero_point=z) for x, z in zip(example.inputs, zero_points, strict=False)
        ],
        "weights": weights | {"dtype": "int4"} if plan.int4 else weights,
        "bias": described(arrays[1]) if arrays[1:] else None,
        "output": described(example.expected(), zero_point=zero_points[-1]),
        "activation": example.requant.clamp if example.requant else example.options.get("clamp"),
        "requant": plan.rule or None,
        "attrs": attributes,
    }


def test_the_plan_is_a_true_copy():
    assert len(PLANS) == 109
    cases = json.loads(shared_file("cases/quantized.json").read_text())["cases"]
    assert {case["name"] for case in cases} == set(PLANS)
    for case in cases:
        case["attrs"] = case["attrs"] or {}
        case["attrs"].pop("padding", None)  # Its pads say the same.
        assert json.loads(json.dumps(as_published(case["name"]))) == case
