"""The cases are what their names say, and their reference is right."""

import csv
from copy import deepcopy
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import gpurt
from gpurt._workflows.comparison import compare_all
from gpurt._workflows.validation.catalogue import CASES, ONNX_CASES, select
from gpurt._workflows.validation.expected import expected
from gpurt._workflows.validation.models import generate
from gpurt._workflows.validation.runner import TOLERANCES
from tests.onnx.support import assert_alike, oracle
from tests.support import shared_file


class Made:
    """A case's model, seen from its last node."""

    def __init__(self, name):
        self.model, self.feeds = generate(name, ONNX_CASES[name], "float32")
        self.want = expected(self.model, self.feeds)
        graph, last = self.model.graph, self.model.graph.node[-1]
        weights = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        sources = dict.fromkeys(self.feeds, "input") | dict.fromkeys(weights, "initializer")
        sources |= {output: node.op_type for node in graph.node for output in node.output}
        self.sources = [sources.get(each) for each in last.input]
        self.operands = [(self.feeds | weights).get(each) for each in last.input]
        self.shapes = [None if x is None else x.shape for x in self.operands]
        self.attributes = {each.name: helper.get_attribute_value(each) for each in last.attribute}
        self.op_type, self.opset = last.op_type, self.model.opset_import[0].version
        self.shape = self.want[-1].shape

    def __getitem__(self, attribute):
        return self.attributes.get(attribute)


made = cache(Made)


def teardown_module():
    made.cache_clear()


def ids(*patterns, group="ONNX"):
    return [case.id for case in select(patterns, group)]


def test_the_ids_are_those_of_the_plan():
    with shared_file("cases/onnx-ops.csv").open() as file:
        assert list(ONNX_CASES) == [
            f"{row['family']}/{row['name']}" for row in csv.DictReader(file)
        ]


def test_there_are_168_in_19_families():
    assert len(ONNX_CASES) == 168
    assert len({name.partition("/")[0] for name in ONNX_CASES}) == 19


@pytest.mark.parametrize("name", ONNX_CASES)
def test_a_case_is_valid_and_its_reference_agrees_with_onnxruntime(name):
    case = made(name)
    onnx.checker.check_model(onnx.shape_inference.infer_shapes(case.model, strict_mode=True))
    assert_alike(case.want, oracle(case.model).run(None, case.feeds), TOLERANCES["float32"] / 5)
    assert all(np.isfinite(x).all() and x.any() for x in case.want)


@pytest.mark.parametrize("name", ONNX_CASES)
def test_results_rounded_to_float16_fail_in_float32(name):
    want = made(name).want
    rounded = [x.astype(np.float16).astype(np.float32) for x in want]
    assert compare_all(rounded, want, TOLERANCES["float32"]).fault
    assert not compare_all(rounded, want, TOLERANCES["float16"]).fault


def test_data_is_seeded_by_the_name_and_exact_in_the_precision():
    def first_feed(name, precision):
        return next(iter(generate(name, ONNX_CASES["add/basic"], precision)[1].values()))

    assert np.array_equal(first_feed("a", "float32"), first_feed("a", "float32"))
    assert not np.array_equal(first_feed("a", "float32"), first_feed("b", "float32"))
    half = first_feed("a", "float16")
    assert half.dtype == np.float32
    assert np.array_equal(half, half.astype(np.float16))


@pytest.mark.parametrize("name", ONNX_CASES)
def test_the_operator_opset_and_feeder_follow_from_the_id(name):
    family, _, rest = name.partition("/")
    pool = "MaxPool" if rest.startswith("max") else "AveragePool"
    op_type = {"gemv": "Gemm", "matmul": "MatMul", "pool": pool}.get(family, family.title())
    case = made(name)
    assert case.op_type == op_type.replace("_", "")
    assert case.opset == (13 if rest.startswith("legacy") and "noop" not in rest else 18)
    if "after_" in rest:
        assert case.sources[0] == rest.rpartition("_")[2].title()
    if "1024" in rest:
        assert 1024 in case.shapes[0]
    if family in ("conv", "gemm", "gemv", "matmul") and not name.endswith(tuple(OTHER_SOURCES)):
        weights = "input" if "dynamic" in rest else "initializer"
        assert case.sources == ["input", *[weights] * (len(case.sources) - 1)]


OTHER_SOURCES = {
    "conv/pointwise_tiled_chain": ["Conv", "initializer"],
    "conv/relu_conv_store": ["Relu", "initializer"],
    "conv/with_constant": ["input", "Constant", "Constant"],
    "div/runtime_scalar_rhs": ["input", "input"],
    "gemv/constant": ["initializer"] * 3,
    "matmul/batched_left_constant": ["initializer", "input"],
    "matmul/left_constant": ["initializer", "input"],
    "matmul/yolo_attention": ["input", "MatMul"],
    "mul/after_conv": ["Conv", "initializer"],
    "sub/constant_lhs_broadcast": ["initializer", "input"],
}


@pytest.mark.parametrize("name", OTHER_SOURCES)
def test_operands_come_from_where_the_name_says(name):
    assert made(name).sources == OTHER_SOURCES[name]


@pytest.mark.parametrize("name", ONNX_CASES)
def test_ignoring_an_attribute_would_show(name):
    case = made(name)
    schema = onnx.defs.get_schema(case.op_type, case.opset).attributes
    for at, attribute in enumerate(case.model.graph.node[-1].attribute):
        default = schema[attribute.name].default_value
        is_default = default.name and helper.get_attribute_value(default) == case[attribute.name]
        is_last_axis = attribute.name == "axis" and case["axis"] == len(case.shape) - 1
        if is_default or is_last_axis or attribute.name in ("kernel_shape", "num_outputs"):
            continue
        changed = deepcopy(case.model)
        del changed.graph.node[-1].attribute[at]
        try:
            got = oracle(changed).run(None, case.feeds)
        except Exception:  # The shapes no longer fit.
            continue
        assert compare_all(got, case.want, 10 * TOLERANCES["float16"]).fault, attribute.name


def scaled(c):
    return tuple(np.sign(np.subtract(c.shape, c.shapes[0])))


def odd_padding(c):
    return c["strides"] == [2, 2] and c["kernel_shape"] == [3, 3] and c.shapes[0][2] % 2 == 0


CLAIMS = {
    "*/basic": lambda c: c.op_type not in ("Add", "Sub", "Mul", "Div") or len({*c.shapes}) == 1,
    "broadcast_row": lambda c: c.shapes[1] == c.shapes[0][1:],
    "channel_broadcast_1024": lambda c: c.shapes[1] == (1, 1024, 1, 1) != c.shapes[0],
    "leading_dimension": lambda c: c.shapes[1] == (1, *c.shapes[0][1:]) != c.shapes[0],
    "scalar_constant": lambda c: c.shapes[-1] == () and c.sources[-1] == "initializer",
    "negative_axis": lambda c: np.all(np.less(c["axis"] or c["axes"] or c.operands[-1], 0)),
    "channel_axis": lambda c: len(c.shapes[0]) == 4 and (c["axis"] or c.operands[1]) == 1,
    "non_uniform_stride": lambda c: c["strides"] == [1, 2],
    "explicit_padding": lambda c: c["pads"] == [1] * 4 and not c["count_include_pad"],
    "asymmetric_padding": lambda c: all(np.not_equal(c["pads"][:2], c["pads"][2:])),
    "conv/*3x3": lambda c: c.shapes[1][2:] == (3, 3),
    "conv/*1x1": lambda c: c.shapes[1][2:] == (1, 1),
    "pointwise": lambda c: c.shapes[1][2:] == (1, 1),
    "huge_pointwise": lambda c: c.shapes[1] == (1024, 1024, 1, 1),
    "depthwise": lambda c: c["group"] == c.shapes[0][1] == c.shapes[1][0] > 1,
    "dilated": lambda c: c["dilations"] == [2, 2],
    "many_groups": lambda c: c["group"] == 64 and c.shapes[1][1] > 1,
    "two_groups": lambda c: c["group"] == 2,
    "kernel_equals_input": lambda c: c.shape[2:] == (1, 1),
    "same_lower": lambda c: c["auto_pad"] == b"SAME_LOWER" and odd_padding(c),
    "same_padding": lambda c: c["auto_pad"] == b"SAME_UPPER" and odd_padding(c),
    "same_upper": lambda c: c["auto_pad"] == b"SAME_UPPER" and odd_padding(c),
    "conv/simple": lambda c: c.shapes[1][:2] == (1, 1) and len(c.shapes) == 2,
    "conv/*": lambda c: ("kernel_shape" in c.attributes) != ("without" in c.model.graph.name),
    "yolo11n_depthwise": lambda c: c.shape == c.shapes[0] == (1, 64, 80, 80),
    "yolo11n_heavy": lambda c: (c.shape, c.shapes[1]) == ((1, 64, 80, 80), (64, 64, 3, 3)),
    "yolo11n_stem": lambda c: (c.shapes[0], c.shape) == ((1, 3, 640, 640), (1, 16, 320, 320)),
    "yolo_attention": lambda c: (
        [x.shape[2:] for x in c.feeds.values()] == [(64, 400), (400, 32), (32, 400)]
    ),
    "alpha": lambda c: c["alpha"] not in (None, 1),
    "beta": lambda c: c["beta"] not in (None, 1) and len(c.shapes) == 3,
    "bias": lambda c: len(c.shapes) == 3,
    "transA": lambda c: c["transA"] == 1 and len({*c.shapes[0], *c.shapes[1]}) == 3,
    "transB": lambda c: c["transB"] == 1 and len({*c.shapes[0], *c.shapes[1]}) == 3,
    "gemv/*": lambda c: c.shape[0] == 1,
    "heterogeneous": lambda c: len(np.unique(c.operands[2])) == c.operands[2].size > 1,
    "homogeneous": lambda c: len(np.unique(c.operands[2])) == 1 < c.operands[2].size,
    "matmul/*vector*": lambda c: len(c.shape) == 1,
    "matmul/*lhs_broadcast": lambda c: c.shapes[0][0] == 1 < c.shapes[1][0],
    "matmul/*rhs_broadcast": lambda c: c.shapes[1][0] == 1 < c.shapes[0][0],
    "ceil_mode": lambda c: (
        c["ceil_mode"] == 1 and (c.shapes[0][2:], c.shape[2:]) == ((6, 6), (3, 3))
    ),
    "include_pad": lambda c: c["count_include_pad"] == 1 and any(c["pads"]),
    "max_real_asymmetric": lambda c: (c.operands[0] < 0).all(),
    "keepdims_0": lambda c: len(c.shape) < len(c.shapes[0]),
    "keepdims_1": lambda c: len(c.shape) == len(c.shapes[0]),
    "reduce_mean/*all*": lambda c: c.want[0].size == 1,
    "empty_axes": lambda c: c.shapes[1] == (0,) and np.array_equal(c.want[0], c.operands[0]),
    "matrix_indices": lambda c: len(c.shapes[1]) == 2 and len(c.shape) == 3,
    "negative_indices": lambda c: c.operands[1].min() < 0,
    "minus_one": lambda c: -1 in c.operands[1],
    "zero_copies": lambda c: 0 in c.operands[1],
    "resize/*": lambda c: c["mode"] == b"nearest",
    "height_only": lambda c: scaled(c) == (0, 0, 1, 0),
    "width_only": lambda c: scaled(c) == (0, 0, 0, 1),
    "downsample": lambda c: scaled(c) == (0, 0, -1, -1),
    "with_sizes": lambda c: c.sources == ["input", None, None, "initializer"],
    "relu/*": lambda c: 0.2 < np.mean(c.want[0] > 0) < 0.8,
    "sigmoid/basic": lambda c: c.operands[0].min() < -100 and c.operands[0].max() > 100,
    "softmax/large": lambda c: c.operands[0].min() > 100,
    "default_axes": lambda c: len(c.sources) == 3,
    "step2": lambda c: list(c.operands[4]) == [2, 2],
    "equal_three_way": lambda c: c["num_outputs"] == len(c.want) == 3 and len(c.sources) == 1,
    "split/uneven": lambda c: len({x.shape for x in c.want}) == len(c.want),
}


@pytest.mark.parametrize("pattern", CLAIMS)
def test_a_case_exercises_what_its_name_says(pattern):
    assert not [name for name in ids(pattern) if not CLAIMS[pattern](made(name))]


def test_patterns_are_parts_of_ids_or_globs_of_ids_or_names():
    assert select([]) == CASES
    assert ids("mul/basic") == ["matmul/basic", "mul/basic"]
    assert ids("mul/b*") == ["mul/basic"]
    assert ids("yolo*n") == ["matmul/yolo_attention"]
    assert ids("STEP2", "transa", "gemm/transA") == [
        "gemm/transA",
        "gemm/transA_transB",
        "slice/step2",
    ]


def test_a_group_narrows_the_patterns_and_no_family_has_cases_of_both():
    assert ids() == list(ONNX_CASES)
    assert ids("quantized", group=None) == ids(group="quantized")
    assert ids("basic", group="quantized") == ["quantized/basic_int4", "quantized/basic_2_int4"]
    for family in {name.partition("/")[0] for name in ONNX_CASES}:
        for pattern in f"{family}/*", f"{family}/":
            assert ids(pattern, group=None) == ids(pattern)
    with pytest.raises(gpurt.ArgumentError, match="no quantized case matches 'relu'"):
        ids("relu", group="quantized")


def test_a_pattern_that_matches_nothing_lists_the_families():
    with pytest.raises(
        gpurt.ArgumentError, match=r"'convv'.*add, concat, conv, .*, sub, quantized\."
    ):
        select(["relu", "convv"])
