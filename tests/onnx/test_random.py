import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, declared, graph, model, node, one_node, outputs_of
from tests.recipes.randomness import philox
from tests.support import normal

pytestmark = pytest.mark.usefixtures("device")

MANY = np.zeros((101, 997), "float32")
SOME = np.full((5, 13), 0.5, "float32")
DRAWS = {
    "RandomUniform": ([], {"shape": SOME.shape}),
    "RandomNormal": ([], {"shape": SOME.shape}),
    "RandomUniformLike": ([SOME], {}),
    "RandomNormalLike": ([SOME], {"fed": []}),
    "Bernoulli": ([SOME], {"fed": []}),
    "Multinomial": ([SOME], {"sample_size": 9}),
    "Dropout": ([SOME, np.float32(0.5), np.True_], {"fed": []}),
}


def test_the_reference_gives_the_published_answer_of_philox():
    got = philox((0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0))
    assert got.tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("op_type", DRAWS)
def test_a_seed_fixes_a_sessions_stream(op_type):
    def runs(seed):
        inputs, options = DRAWS[op_type]
        seed = seed if seed is None or op_type == "Dropout" else float(seed)
        made, feeds = one_node(op_type, inputs, seed=seed, **options)
        session = gpurt.InferenceSession(made)
        return [session.run(None, feeds)[0].tobytes() for _ in range(3)]

    assert runs(0) == runs(0)
    assert len({*runs(0), *runs(1), *runs(None), *runs(None)}) == 12


def test_each_iteration_of_a_loop_draws_afresh():
    counters = [declared("i", np.int64(0)), declared("go", np.True_)]
    nodes = [node("RandomNormal", [], ["z"], shape=[3], seed=1.0), node("Identity", ["go"], ["on"])]
    loop = node("Loop", ["n", ""], ["y"], body=graph(nodes, counters, ["on", "z"]))
    session = gpurt.InferenceSession(model([loop], {}, constants={"n": np.int64(4)}))
    assert np.unique([session.run(None, {}) for _ in range(2)]).size == 24


@pytest.mark.parametrize(("dtype", "kind"), [("float32", 1), ("float16", 10)])
def test_uniform_fills_its_range_but_for_the_top(dtype, kind):
    (y,) = outputs_of("RandomUniformLike", [MANY], low=-1.0, high=3.0, dtype=kind, seed=1.0)
    assert (y.dtype, y.shape) == (dtype, MANY.shape)
    assert -1 <= y.min() < y.max() < 3
    np.testing.assert_allclose(np.histogram(y, 8, (-1, 3))[0], y.size / 8, rtol=0.04)


def test_normal_has_its_mean_spread_and_tails():
    (y,) = outputs_of("RandomNormalLike", [MANY], mean=5.0, scale=2.0, seed=1.0)
    np.testing.assert_allclose([y.mean(), y.std()], [5, 2], atol=0.03)
    assert np.mean(abs(y - 5) > 4) == pytest.approx(0.0455, abs=0.003)


@pytest.mark.parametrize("shape", [(), (0, 3), MANY.shape])
def test_normal_with_no_spread_is_its_mean(shape):
    zeros = np.zeros(shape, "float16")
    assert_alike(outputs_of("RandomNormalLike", [zeros], scale=0.0), [zeros])


def test_bernoulli_is_true_as_often_as_it_is_told():
    p = np.float32([0, 0.2, 1])
    (y,) = outputs_of("Bernoulli", [np.tile(p, (20011, 1))], dtype=9, seed=1.0)
    assert y.dtype == bool
    np.testing.assert_allclose(y.mean(0), p, rtol=0.05)


def test_multinomial_draws_each_row_by_its_own_logits():
    chances = np.float32([[0, 0.2, 0, 0.8, 0], [0.5, 0, 0.25, 0, 0.25], [0, 0, 0, 0, 1]])
    logits = np.log(chances, where=chances > 0, out=np.full_like(chances, -np.inf)) + 200
    (y,) = outputs_of("Multinomial", [logits], sample_size=20011, seed=1.0)
    assert (y.dtype, y.shape) == ("int32", (3, 20011))
    np.testing.assert_allclose([np.bincount(row, None, 5) / 20011 for row in y], chances, rtol=0.05)


def test_dropout_in_training_scales_what_it_keeps(rng):
    x = normal(rng, MANY.shape)
    y, kept = outputs_of("Dropout", [x, np.float32(0.2), np.True_], outputs=2, seed=1)
    assert kept.mean() == pytest.approx(0.8, abs=0.01)
    assert_alike(y, x * kept / 0.8)
    with pytest.raises(gpurt.ArgumentError, match="below 1"):
        outputs_of("Dropout", [x, np.float32(1), np.True_])


@pytest.mark.parametrize(
    ("options", "mask"),
    [({"opset": 7, "ratio": 0.3}, "float32"), ({"opset": 10}, "bool"), ({"opset": 22}, "bool")],
)
def test_dropout_in_inference_keeps_everything(rng, options, mask):
    x = normal(rng, (3, 5))
    assert_alike(outputs_of("Dropout", [x], outputs=2, **options), [x, np.ones(x.shape, mask)], 0)
