"""ONNX's own node tests. Each passes, is refused at load for a known reason, or is listed here."""

import re
from fnmatch import fnmatch

import numpy as np
import pytest
from onnx import ModelProto, numpy_helper

import gpurt
from gpurt.onnx import backend
from tools import onnx_operators
from tools.onnx_cases import cases, is_counted, lacking, largest_miss, miss, on_host

# The largest absolute error of those that miss their tolerance. docs/onnx.md gives the reasons.
MISSES = {
    "test_logsoftmax_small_log_probability_float32_*_expanded*": 1e-7,
    "test_logsoftmax_small_log_probability_float16_*_expanded*": 1e-4,
    "test_dft_inverse*": 1e-6,  # On some devices.
    "test_attention_4d_causal_fp16_expanded": 5e-4,
}
# These expect NumPy's random stream. test_random.py checks the operators' distributions.
RANDOM = re.compile(r"test_(bernoulli_seed(_expanded)?|training_dropout(_default)?(_mask)?)")
KNOWN_LACKS = re.compile(
    r"type \S*tensor\((double|bfloat16|string|float[48]\w+|u?int[24])\).*"
    r"|operator (ai\.onnx\.\S+|Scan as it was in opset 8)"
)


def allowed_miss(name):
    return max((error for pattern, error in MISSES.items() if fnmatch(name, pattern)), default=0)


def refusal(case):
    """What a case needs that is known to be lacking, or None if it loads."""
    try:
        backend.prepare(case.model)
    except gpurt.UnsupportedError as error:
        listed = onnx_operators.lacking_operators()
        for what in lacking(error):
            assert KNOWN_LACKS.fullmatch(what) or what.removeprefix("operator ") in listed
        return lacking(error)[0]
    return None


COUNTED = [
    name for name, case in cases().items() if is_counted(case) and not RANDOM.fullmatch(name)
]


def slow_but_one_for_each_operator(names):
    firsts = {}
    for name in COUNTED:
        if len(nodes := cases()[name].model.graph.node) == 1:
            firsts.setdefault(nodes[0].op_type, name)
    quick = set(firsts.values())
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_but_one_for_each_operator(cases()))
def test_with_its_inputs_fed(device, name):
    case = cases()[name]
    if what := refusal(case):
        pytest.skip(f"gpurt lacks the {what}")
    if RANDOM.fullmatch(name):
        ((given, want),) = on_host(case.data_sets)
        got = backend.run_model(case.model, given)
        assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want]
    else:
        assert largest_miss(case) <= allowed_miss(name)


@pytest.mark.parametrize("name", slow_but_one_for_each_operator(COUNTED))
def test_with_its_inputs_as_initializers(vulkan_device, name):
    case, made = cases()[name], ModelProto()
    if not backend.is_compatible(case.model):
        pytest.skip("gpurt lacks an operator or a type that it needs")
    made.CopyFrom(case.model)
    given, want = on_host(case.data_sets[0])
    weights = zip(given, made.graph.input, strict=True)
    made.graph.initializer.extend(numpy_helper.from_array(np.array(x), v.name) for x, v in weights)
    del made.graph.input[:]
    assert miss(backend.run_model(made, []), want, case) <= allowed_miss(name)


@pytest.mark.slow
def test_at_least_1400_of_the_counted_cases_are_held_to_their_own_tolerance():
    passing = [name for name in COUNTED if backend.is_compatible(cases()[name].model)]
    assert sum(not allowed_miss(name) for name in passing) >= 1400


def test_the_table_of_operators_is_up_to_date():
    assert onnx_operators.PAGE.read_text("utf-8") == onnx_operators.page()
