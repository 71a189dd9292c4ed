import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import gpurt
from tests.onnx.support import assert_alike, one_node, outputs_of
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

CASES = {
    "plain": {},
    "joined_heads": {"q_num_heads": 4, "kv_num_heads": 2, "scale": 0.3},
    "causal": {"is_causal": 1, "mask": ("float32", (5, 7))},
    "causal_after_a_past": {"is_causal": 1, "past": 3, "mask": ("bool", (4, 5, 10))},
    "decoding": {"is_causal": 1, "past": 3, "queries": 1, "keys": 1},
    "short_mask": {"mask": ("float32", (2, 1, 5, 4))},
    "padded_keys": {"lengths": [7, 0]},
    "fewer_keys_than_queries": {"is_causal": 1, "lengths": [3, 6], "mask": ("bool", (5, 6))},
    "window": {"left_window_size": 1, "right_window_size": 2, "past": 2},
    "causal_window": {"left_window_size": 2, "right_window_size": 3, "is_causal": 1},
    "capped": {"softcap": 0.8, "is_causal": 1, "mask": ("float32", (5, 7))},
}


def _attention(rng, *, queries=5, keys=7, past=0, mask=None, lengths=None, **options):
    shapes = [(2, 4, queries, 6), (2, 2, keys, 6), (2, 2, keys, 3)]
    if "q_num_heads" in options:
        shapes = [(batch, length, heads * size) for batch, heads, length, size in shapes]
    if mask:
        mask = rng.random(mask[1]) < 0.6 if mask[0] == "bool" else normal(rng, mask[1])
    cache = [normal(rng, (2, 2, past, size)) if past else None for size in (6, 3)]
    inputs = [*(normal(rng, s) for s in shapes), mask, *cache, lengths and np.int64(lengths)]
    return inputs, {"opset": 25, "outputs": 3 if past else 1, **options}


def _assert_matches_reference(op_type, inputs, **options):
    made, feeds = one_node(op_type, inputs, **options)
    assert_alike(outputs_of(op_type, inputs, **options), ReferenceEvaluator(made).run(None, feeds))


@pytest.mark.sampled(every=2)
@pytest.mark.parametrize("case", CASES)
def test_attention_matches_the_reference(rng, case):
    inputs, options = _attention(rng, **CASES[case])
    _assert_matches_reference("Attention", inputs, **options)


@pytest.mark.parametrize("mode", [1, 2, 3])
def test_scores_as_an_output(rng, mode):
    inputs, options = _attention(rng, **CASES["causal_after_a_past"], softcap=2.0, outputs=4)
    inputs[3][:, 2] = False
    _assert_matches_reference("Attention", inputs, qk_matmul_output_mode=mode, **options)


def test_a_mask_of_one_key_broadcasts_in_opset_23(rng):
    (q, k, v, mask, *_), _ = _attention(rng, mask=("float32", (5, 1)))
    want = outputs_of("Attention", [q, k, v], opset=23)
    assert_alike(outputs_of("Attention", [q, k, v, mask], opset=23), want)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q_num_heads": 5, "kv_num_heads": 2}, "with 5 heads"),
        ({"q_num_heads": 3, "kv_num_heads": 2}, "by head"),
        ({"past": 2, "lengths": [7, 7]}, "nonpad_kv_seqlen"),
        ({"lengths": [7]}, r"must have shape \(2,\)"),
        ({"mask": ("bool", (3, 7))}, "mask"),
    ],
)
def test_attention_refuses(rng, options, message):
    inputs, options = _attention(rng, **options)
    with pytest.raises(gpurt.Error, match=message):
        outputs_of("Attention", inputs, **options)


@pytest.mark.parametrize("fed", [None, [1]])
@pytest.mark.parametrize(
    ("update", "starts", "options"),
    [
        ((2, 3, 2, 7), None, {}),
        ((2, 3, 2, 7), [3, 0], {}),
        ((2, 3, 5, 4), [6, 16], {"axis": -1, "mode": "circular"}),
        ((2, 3, 5, 7), [1, 2], {"axis": 1, "mode": "circular"}),
        ((2, 3, 0, 7), [1, 2], {}),
    ],
)
def test_tensor_scatter_matches_the_reference(rng, update, starts, options, fed):
    inputs = [normal(rng, (2, 3, 5, 7)), normal(rng, update), starts and np.int64(starts)]
    _assert_matches_reference("TensorScatter", inputs, opset=24, fed=fed, **options)


@pytest.mark.parametrize(("start", "wrong"), [(4, 5), (-1, -1)])
def test_tensor_scatter_refuses_to_write_outside_the_cache(rng, start, wrong):
    inputs = [normal(rng, (1, 5, 3)), normal(rng, (1, 2, 3)), np.int64([start])]
    with pytest.raises(gpurt.IndexingError, match=f"index {wrong} is out of range for axis 1"):
        outputs_of("TensorScatter", inputs, opset=24)
