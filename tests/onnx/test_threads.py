"""Threads share a session, from its first run on, and each gets what it would alone."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gpurt
from tests.onnx.support import assert_alike, graph, model, node, oracle
from tests.support import normal
from tests.tflite import support as tflite

THREADS, TURNS = 4, 4
X = np.ones((2, 3), "float32")
OPEN = {"x": ["n", 3]}


def together(work):
    """`work(k)` for a number of its own in each turn of each thread."""
    barrier, interval = threading.Barrier(THREADS), sys.getswitchinterval()

    def turns(thread):
        barrier.wait()
        return [work(thread * TURNS + turn) for turn in range(TURNS)]

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            return [result for results in pool.map(turns, range(THREADS)) for result in results]
    finally:
        sys.setswitchinterval(interval)


def test_control_flow_and_overridden_weights(device, rng):
    step = graph([node("Add", ["a", "folded"], ["b"])], ["i", "on", "a"], ["on", "b"])
    loop = graph([node("Loop", ["trips", "", "x"], ["l"], body=step)], outputs=["l"])
    sparse = graph([node("Compress", ["x", "rows"], ["s"], axis=0)], outputs=["s"])
    nodes = [
        node("Mul", ["v", "w"], ["folded"]),
        node("If", ["go"], ["z"], then_branch=loop, else_branch=sparse),
        node("Mul", ["z", "folded"], ["y"]),
    ]
    weights = {"v": normal(rng, 3), "w": normal(rng, 3)}
    every = [
        {"x": normal(rng, (2 + k % 5, 3)), "go": np.array(k % 3 > 0), "trips": np.array(k % 4)}
        | {name: normal(rng, 3) for name in ([], ["v"], ["w"])[k % 7 % 3]}
        for k in range(THREADS * TURNS)
    ]
    constants = weights | {"rows": np.array([False, True])}
    made = model(nodes, every[0] | weights, constants=constants, shapes=OPEN)
    session = gpurt.InferenceSession(made)
    alone = gpurt.InferenceSession(made)
    assert_alike(
        together(lambda k: session.run(None, every[k])), [alone.run(None, x) for x in every]
    )


def test_half_precision_and_a_recurrent_layer(device, rng):
    nodes = [node("MatMul", ["x", "m"], ["a"]), node("GRU", ["a", "w", "r"], ["y"], hidden_size=4)]
    shapes = {"m": (3, 4), "w": (1, 12, 4), "r": (1, 12, 4)}
    weights = {name: normal(rng, shape) for name, shape in shapes.items()}
    every = [{"x": normal(rng, (1 + k % 3, 2, 3))} for k in range(THREADS * TURNS)]
    made = model(nodes, every[0], constants=weights, shapes={"x": ["t", 2, 3]})
    session, reference = gpurt.InferenceSession(made, precision="float16"), oracle(made)
    got = together(lambda k: session.run(None, every[k]))
    assert_alike(got, [reference.run(None, x) for x in every], 1e-2)


def test_no_two_runs_get_the_same_random_numbers(device):
    made = model([node("RandomUniformLike", ["x"], ["y"], seed=1.0)], {"x": X}, shapes=OPEN)
    shared, alone = gpurt.InferenceSession(made), gpurt.InferenceSession(made)
    got = together(lambda k: shared.run(None, {"x": np.resize(X, (1 + k % 3, 3))})[0][0].tolist())
    assert sorted(got) == sorted(alone.run(None, {"x": X})[0][0].tolist() for _ in got)


@pytest.mark.parametrize("names", [[], ["v"], ["w"]])
def test_a_seeded_stream_goes_on_whichever_weights_are_overridden(vulkan_device, names):
    nodes = [node("RandomUniform", [], ["r"], shape=[3], seed=1.0), node("Sum", [*"rvw"], ["y"])]
    weights = {"v": 0 * X[0], "w": 0 * X[0]}
    session = gpurt.InferenceSession(model(nodes, weights, constants=weights))
    turns = [weights, {name: weights[name] for name in names}] * 2
    assert len({session.run(None, feeds)[0].tobytes() for feeds in turns}) == 4


def test_a_tflite_lstm_on_batches_of_any_size(device, rng):
    session = tflite.load(op := tflite.recurrent(rng, (1, 3, 4)))
    every = [tflite.drawn(rng, (1 + k % 3, 3, 4), "int8") for k in range(THREADS * TURNS)]
    got, alone = together(lambda k: tflite.run(session, [every[k]])), tflite.load(op)
    assert_alike(got, [tflite.run(alone, [x]) for x in every])
