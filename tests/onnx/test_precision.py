"""`precision="float16"`."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

import gpurt
from gpurt._onnx import precision
from gpurt._onnx.definition import OPERATORS
from gpurt._runtime.profiling import profiling
from tests.onnx.support import assert_alike, assert_matches, declared, graph, model, node, oracle
from tests.support import normal

F32 = np.float32
LOWEST = np.finfo(F32).min


def after_a_product(rng, nodes, constants, scale=1.0, **feeds):
    """`h` is float16 when it reaches `nodes`."""
    feeds["x"] = normal(rng, (5, 67)) * F32(scale)
    constants = {"w": normal(rng, (67, 45)) / 8, "last": [-1], **constants}
    return model([node("MatMul", ["x", "w"], ["h"]), *nodes], feeds, ["y"], constants), feeds


def test_products_and_what_follows_them_run_in_half_precision(vulkan_device, rng):
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"], pads=[1] * 4),
        node("BatchNormalization", ["c", "b", "b", "b", "variance"], ["n"]),
        node("Clip", ["n", "zero", "six"], ["r"]),
        node("GlobalAveragePool", ["r"], ["p"]),
        node("Flatten", ["p"], ["f"]),
        node("Gemm", ["f", "v", "faint"], ["y"], transB=1),
    ]
    constants = {"w": normal(rng, (24, 8, 3, 3)), "b": normal(rng, 24), "v": normal(rng, (65, 24))}
    constants |= {"variance": np.full(24, 70, F32), "faint": normal(rng, 65) * F32(1e-6)}
    constants |= {"zero": F32(0), "six": F32(6)}
    feeds = {"x": normal(rng, (2, 8, 7, 9))}
    made = model(nodes, feeds, ["y"], constants)
    session = gpurt.InferenceSession(made, precision="float16")
    assert_alike(session.run(None, feeds), oracle(made).run(None, feeds), 3e-3)
    with profiling(vulkan_device._context) as profile:
        session.run(None, feeds)
    kernels = [event.kernel for event in profile.events]
    assert all("FP16" in kernel for kernel in kernels if kernel.startswith(("gemm", "conv")))
    assert sum("RELU6" in kernel and "gemm" in kernel for kernel in kernels) == 1
    assert sum("_TO_" in kernel for kernel in kernels) == 2  # The input and the output.


def test_weights_take_half_the_memory(vulkan_device, rng):
    feeds = {"x": np.int64([3])}
    made = model([node("Gather", ["w", "x"], ["y"])], feeds, ["y"], {"w": normal(rng, (999, 501))})
    before = vulkan_device._context.pool.used_bytes
    session = gpurt.InferenceSession(made, precision="float16")
    assert session.run(None, feeds)[0].dtype == F32
    assert vulkan_device._context.pool.used_bytes - before < 2.1 * 999 * 501


SQUARING = {"Pow": node("Pow", ["d", "two"], ["s"]), "Mul": node("Mul", ["d", "d"], ["s"])}


@pytest.mark.parametrize("scale", [900, 1e-3, 0])
@pytest.mark.parametrize("squaring", SQUARING)
def test_a_layer_norm_that_is_written_out(device, rng, squaring, scale):
    nodes = [
        node("ReduceMean", ["h", "last"], ["mean"]),
        node("Sub", ["h", "mean"], ["d"]),
        SQUARING[squaring],
        node("ReduceMean", ["s", "last"], ["variance"]),
        node("Add", ["variance", "epsilon"], ["padded"]),
        node("Sqrt", ["padded"], ["deviation"]),
        node("Div", ["d", "deviation"], ["y"]),
    ]
    made = after_a_product(rng, nodes, {"two": F32(2), "epsilon": F32(1e-12)}, scale)
    assert_matches(*made, 3e-3, precision="float16")


@pytest.mark.parametrize(
    "op_type", ["ReduceSumSquare", "ReduceL2", "ReduceL1", "ReduceLogSumExp", "CumSum"]
)
def test_sums_past_the_range_of_float16(device, rng, op_type):
    nodes = [node("Abs", ["h"], ["a"]), node(op_type, ["a", "last"], ["y"])]
    assert_matches(*after_a_product(rng, nodes, {}, 4000), 3e-3, precision="float16")


MASKING = {
    "product": [
        node("Cast", ["keep"], ["ones"], to=TensorProto.FLOAT),
        node("Sub", ["one", "ones"], ["holes"]),
        node("Mul", ["holes", "lowest"], ["mask"]),
        node("Add", ["h", "mask"], ["scores"]),
    ],
    "where": [node("Where", ["keep", "h", "lowest"], ["scores"])],
    "cast_like": [
        node("CastLike", ["lowest", "h"], ["fill"]),
        node("Where", ["keep", "h", "fill"], ["scores"]),
    ],
    "fed": [node("Add", ["h", "fed"], ["scores"])],
    "constant": [node("Add", ["h", "stored"], ["scores"])],
}


@pytest.mark.parametrize("masking", MASKING)
def test_masks_as_low_as_float32_goes(device, rng, masking):
    keep = rng.random((5, 45)) < 0.5
    keep[2] = False  # In float16 such a row would be all infinite, and its softmax NaN.
    mask = np.where(keep, 0, LOWEST).astype(F32)
    constants = {"one": F32(1), "lowest": LOWEST, "stored": np.tile(mask, (7, 1, 1))}
    nodes = [*MASKING[masking], node("Softmax", ["scores"], ["y"])]
    made = after_a_product(rng, nodes, constants, keep=keep, fed=mask)
    assert_matches(*made, 3e-3, precision="float16")


@pytest.mark.parametrize("scale", [1e6, 1e-7])
def test_weights_that_float16_cannot_hold_stay_wide(device, rng, scale):
    constants = {"v": normal(rng, (45, 33)) * F32(scale)}
    made = after_a_product(rng, [node("MatMul", ["h", "v"], ["y"])], constants)
    assert_matches(*made, 3e-3, precision="float16")


@pytest.mark.parametrize(
    ("op_type", "attributes"), [("MatMul", {}), ("Gemm", {}), ("Einsum", {"equation": "ia,bj->ij"})]
)
def test_positions_times_frequencies_keep_their_digits(device, rng, op_type, attributes):
    feeds = {"positions": np.arange(4001, 4010, dtype=F32)[:, None]}
    nodes = [
        node(op_type, ["positions", "frequencies"], ["angles"], **attributes),
        node("Sin", ["angles"], ["y"]),
    ]
    made = model(nodes, feeds, ["y"], {"frequencies": rng.random((1, 7), F32)})
    assert_matches(made, feeds, 1e-3, precision="float16")


def mean(x, y):
    return node("ReduceMean", [x, "last"], [y])


def total(x, y):
    return node("ReduceSum", [x, "last"], [y])


TWIN = node("MatMul", ["x", "other"], ["g"])  # Nearly `h`, and float16 too.
TURNED = node("Transpose", ["h"], ["t"])
STEEP = {
    "variance_of_two_differences": [
        mean("h", "mean"),
        node("Sub", ["h", "mean"], ["a"]),
        node("Sub", ["h", "mean"], ["b"]),
        node("Mul", ["a", "b"], ["s"]),
        mean("s", "variance"),
        node("Neg", ["variance"], ["n"]),
        node("Add", ["n", "h"], ["y"]),
    ],
    "dot_product": [TWIN, node("Mul", ["h", "g"], ["p"]), total("p", "y")],
    "scaled_dot_product": [
        TWIN,
        node("Mul", ["h", "g"], ["p"]),
        node("Div", ["p", "two"], ["q"]),
        node("Flatten", ["q"], ["f"]),
        total("f", "y"),
    ],
    "gram_matrix": [TURNED, node("MatMul", ["h", "t"], ["y"])],
    "gram_matrix_by_gemm": [node("Gemm", ["h", "h"], ["y"], transB=1)],
    "squares_by_einsum": [node("Einsum", ["h", "h"], ["y"], equation="bi,bi->b")],
    "sum_by_einsum": [node("Abs", ["h"], ["a"]), node("Einsum", ["a"], ["y"], equation="bi->")],
    "cosine_matrix": [
        TWIN,
        TURNED,
        node("MatMul", ["g", "t"], ["dots"]),
        node("ReduceL2", ["g", "last"], ["norms"]),
        node("Div", ["dots", "norms"], ["y"]),
    ],
    "power_through_filters": [
        node("Pow", ["h", "two"], ["real"]),
        node("Mul", ["h", "h"], ["imaginary"]),
        node("Add", ["real", "imaginary"], ["power"]),
        node("MatMul", ["power", "filters"], ["bands"]),
        node("Log", ["bands"], ["y"]),
    ],
    "sum_under_a_mask": [
        node("Cast", ["counts"], ["weights"], to=TensorProto.FLOAT),
        node("MatMul", ["weights", "h"], ["y"]),
    ],
    "large_factor": [node("Mul", ["h", "hundred"], ["y"])],
}


@pytest.mark.parametrize("name", STEEP)
def test_products_past_the_range_of_float16(device, rng, name):
    w = normal(rng, (67, 45)) / 8
    constants = {"w": w, "other": w + F32(0.01), "filters": rng.random((45, 33), F32)}
    constants |= {"two": F32(2), "hundred": F32(100)}
    made = after_a_product(rng, STEEP[name], constants, 900, counts=np.full((2, 5), 99))
    assert_matches(*made, 3e-3, precision="float16")


@pytest.mark.parametrize("op_type", ["Softmax", "Sigmoid", "Softplus"])
def test_the_logarithm_of_a_small_probability(device, rng, op_type):
    nodes = [
        node(op_type, ["h"], ["p"]),
        node("Max", ["p", "floor"], ["q"]),
        node("Log", ["q"], ["y"]),
    ]
    made, feeds = after_a_product(rng, nodes, {"floor": F32(1e-12)}, 11)
    want = ReferenceEvaluator(made).run(None, feeds)  # onnxruntime's sigmoid ends at 6e-8.
    assert_alike(gpurt.InferenceSession(made, precision="float16").run(None, feeds), want, 3e-3)


def test_a_table_that_is_read_in_float32_keeps_its_digits(device, rng):
    feeds = {"end": np.int64([29])}
    nodes = [node("Slice", ["angles", "start", "end"], ["a"]), node("Sin", ["a"], ["y"])]
    constants = {"angles": rng.random((67, 33), F32) * 999, "start": [0]}
    assert_matches(model(nodes, feeds, ["y"], constants), feeds, 1e-3, precision="float16")


def test_noise_has_the_type_of_the_model(vulkan_device, rng):
    nodes = [node("RandomUniformLike", ["h"], ["y"], low=1e5, high=1e6)]
    made, feeds = after_a_product(rng, nodes, {})
    (y,) = gpurt.InferenceSession(made, precision="float16").run(None, feeds)
    assert 1e5 <= y.min() < y.max() < 1e6


TAME = {
    "residual": [node("Add", ["h", "x"], ["s"])],
    "small_table": [node("Gather", ["table", "at"], ["e"]), node("Add", ["h", "e"], ["s"])],
    "rotation": [
        node("Cos", ["angles"], ["c"]),
        node("Mul", ["c", "factor"], ["e"]),
        node("Mul", ["h", "e"], ["s"]),
    ],
    "gate_and_squeeze": [
        node("Sigmoid", ["h"], ["g"]),
        node("Mul", ["h", "g"], ["a"]),
        mean("a", "m"),
        node("Mul", ["a", "m"], ["s"]),
    ],
}


@pytest.mark.parametrize("name", TAME)
def test_what_cannot_overflow_is_not_widened(vulkan_device, rng, name):
    constants = {"w": normal(rng, (67, 67)) / 8, "table": normal(rng, (2, 67)), "factor": F32(1.2)}
    nodes = [*TAME[name], node("MatMul", ["s", "w"], ["y"])]
    made, feeds = after_a_product(rng, nodes, constants, at=np.int64([1]), angles=normal(rng, 67))
    session = gpurt.InferenceSession(made, precision="float16")
    assert_alike(session.run(None, feeds), oracle(made).run(None, feeds), 3e-3)
    with profiling(vulkan_device._context) as profile:
        session.run(None, feeds)
    assert sum("_TO_FP32" in event.kernel for event in profile.events) == 1  # The output.


def test_bodies_and_sequences_give_the_types_of_the_model(device, rng):
    state = np.zeros((5, 45), F32)
    body = graph(
        [node("MatMul", ["s", "v"], ["next"]), node("Identity", ["on"], ["again"])],
        [declared("i", np.array(0)), declared("on", np.array(True)), declared("s", state)],
        ["again", "next"],
    )
    nodes = [
        node("Loop", ["three", "", "h"], ["end"], body=body),
        node("SequenceConstruct", ["h", "end"], ["y"]),
    ]
    made = after_a_product(rng, nodes, {"three": 3, "v": normal(rng, (45, 45)) / 7})
    assert_matches(*made, 3e-3, precision="float16")


def test_the_rules_name_only_operators_that_are_defined():
    assert {*precision.PRODUCTS, *precision.FOLLOWERS, *precision._FIRST_ADDEND} <= {*OPERATORS}


def test_an_overflow_that_ends_in_nan_draws_a_warning(vulkan_device, rng):
    made, feeds = after_a_product(rng, [node("Softmax", ["h"], ["y"])], {}, 1e5)
    with pytest.warns(RuntimeWarning, match="float16 may have overflowed"):
        gpurt.InferenceSession(made, precision="float16").run(None, feeds)
