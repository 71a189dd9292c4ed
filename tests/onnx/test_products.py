import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, assert_matches, model, node, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

CASES = {
    "gemm_plain": ("Gemm", [(5, 7), (7, 3)], {}),
    "gemm_linear": ("Gemm", [(5, 7), (3, 7), (3,)], {"transB": 1}),
    "gemm_column_bias": ("Gemm", [(7, 5), (7, 3), (5, 1)], {"transA": 1}),
    "gemm_scaled": ("Gemm", [(7, 5), (3, 7), ()], {"transA": 1, "transB": 1, "alpha": -0.3}),
    "gemm_beta": ("Gemm", [(5, 7), (7, 3), (5, 3)], {"beta": 2.5, "opset": 7}),
    "gemm_constants": ("Gemm", [(5, 7), (7, 3), (1, 3)], {"alpha": 2.0, "beta": 0.5, "fed": [0]}),
    "gemm_no_rows": ("Gemm", [(0, 7), (7, 3), (3,)], {}),
    "matmul_broadcast": ("MatMul", [(2, 1, 5, 7), (3, 7, 3)], {}),
    "matmul_vectors": ("MatMul", [(7,), (7,)], {}),
    "matmul_no_depth": ("MatMul", [(5, 0), (0, 3)], {}),
    "einsum_spaces": ("Einsum", [(2, 5, 7), (2, 7, 3)], {"equation": "...ij, ...jk -> ...ik"}),
    "einsum_diagonal": ("Einsum", [(3, 5, 5)], {"equation": "bii->ib"}),
    "det_one": ("Det", [(1, 1)], {}),
    "det_batch": ("Det", [(2, 3, 5, 5)], {}),
}


@pytest.mark.parametrize("case", CASES)
def test_matches_onnxruntime(rng, case):
    op_type, shapes, options = CASES[case]
    assert_matches(*one_node(op_type, [normal(rng, shape) for shape in shapes], **options))


@pytest.mark.parametrize("shape", [(7,), (2, 7, 5)])
def test_gemm_takes_any_rank_from_opset_29(rng, shape):
    a, b, c = normal(rng, shape), normal(rng, (7, 3)), normal(rng, (3,))
    want = (a.mT if a.ndim > 1 else a) @ b + c
    assert_alike(outputs_of("Gemm", [a, b, c], transA=1, opset=29), [want])


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_gemm_of_integers_is_exact(rng, dtype):
    a, b, c = (rng.integers(2**30, size=s).astype(dtype) for s in [(5, 7), (7, 3), (3,)])
    assert_alike(outputs_of("Gemm", [a, b, c], alpha=3.0, beta=-2.0), [3 * (a @ b) - 2 * c])


def test_gemm_of_integers_truncates_a_fraction(rng):
    a, b = (rng.integers(-9, 9, size=s, dtype="int32") for s in [(5, 7), (7, 3)])
    assert_alike(outputs_of("Gemm", [a, b], alpha=0.5), [(a @ b / 2).astype("int32")])


def test_gemm_ignores_c_if_beta_is_zero(rng):
    a, b, c = normal(rng, (5, 7)), normal(rng, (7, 3)), np.full(3, np.nan, "float32")
    assert_alike(outputs_of("Gemm", [a, b, c], beta=0.0), [a @ b])


def test_gemm_scales_before_it_rounds_to_float16():
    a = np.full((3, 3), 256, "float16")
    assert_alike(outputs_of("Gemm", [a, a], alpha=2.0**-8), [3 * a])


def test_a_linear_layer_and_its_relu_are_one_dispatch(rng, spy, device):
    feeds, weights = {"x": normal(rng, (8, 16))}, {"w": normal(rng, (12, 16))}
    nodes = [node("Gemm", ["x", "w", "b"], ["z"], transB=1), node("Relu", ["z"], ["y"])]
    calls = spy(device)
    assert_matches(model(nodes, feeds, constants={**weights, "b": normal(rng, 12)}), feeds)
    assert [len(stage) for (stages,) in calls["record"] for stage in stages] == [1]


@pytest.mark.parametrize("rows", [0, 2, 11])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul_of_few_rows_and_of_many(rng, rows, transposed):
    x, w, bias = normal(rng, (rows, 7)), normal(rng, (5, 7, 3)), normal(rng, (5, 3))
    groups = rng.integers(5, size=(rows, 2))
    inputs = [x, w.mT if transposed else w, groups, bias]
    want = np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups]
    assert_alike(outputs_of("GroupedMatMul", inputs, transB=transposed, opset=29), [want])


@pytest.mark.parametrize(
    ("matrix", "want"),
    [
        ([[0, 1, 0], [0, 0, 2], [3, 0, 0]], 6),
        ([[0, 1, 2], [0, 3, 4], [0, 5, 7]], 0),
        ([[1e-20, 1, 0], [1, 1, 0], [0, 0, 1]], -1),
        (np.diag([1e30, 1e30, 1e-30]), 1e30),
        (np.zeros((0, 0)), 1),
    ],
)
def test_det_of_awkward_matrices(matrix, want):
    assert_alike(outputs_of("Det", [np.float32(matrix)]), [np.array(want, "float32")])


@pytest.mark.parametrize(
    ("op_type", "shapes", "message"),
    [
        ("Gemm", [(5, 7), (3, 7)], r"\(5, 7\) with transA=0 and \(3, 7\) with transB=0"),
        ("Gemm", [(5, 7), (7, 3), (5,)], "Gemm's C"),
        ("Det", [(3, 5)], "square"),
    ],
)
def test_shapes_that_do_not_fit(rng, op_type, shapes, message):
    with pytest.raises(gpurt.ShapeError, match=message):
        outputs_of(op_type, [normal(rng, shape) for shape in shapes])
