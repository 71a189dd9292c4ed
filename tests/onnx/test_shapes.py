"""Symbolic sizes, sizes that depend on the data, and what loading costs."""

import cProfile
import pstats

import numpy as np
import onnx
import pytest

import gpurt
from tests.onnx.support import assert_alike, model, node, oracle
from tests.runtime.support import run_python
from tests.support import normal


def heads(rng):
    """A product and a softmax among shape arithmetic, as exporters write it."""
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "zero"], ["length"]),
        node("Range", ["zero", "length", "one"], ["positions"]),
        node("Gather", ["table", "positions"], ["encoded"]),
        node("Add", ["x", "encoded"], ["a"]),
        node("Transpose", ["w"], ["turned"]),
        node("MatMul", ["a", "turned"], ["b"]),
        node("Unsqueeze", ["length", "first"], ["rows"]),
        node("Concat", ["rows", "rest"], ["target"], axis=0),
        node("Reshape", ["b", "target"], ["c"]),
        node("Softmax", ["c"], ["y"]),
    ]
    constants = {"zero": 0, "one": 1, "first": [0], "rest": [3, 43]}
    constants |= {"table": normal(rng, (300, 37)), "w": normal(rng, (129, 37)) / 6}
    return model(nodes, {"x": normal(rng, (1, 37))}, ["y"], constants, shapes={"x": ["n", 37]})


def test_changing_lengths(device, rng):
    made = heads(rng)
    ours, theirs = gpurt.InferenceSession(made), oracle(made)
    for length in (5, 1, 0, 33, 5):
        feeds = {"x": normal(rng, (length, 37))}
        assert_alike(ours.run(None, feeds), theirs.run(None, feeds))


def test_a_known_shape_is_one_replay_and_a_new_one_uploads_no_weight(vulkan_device, rng, spy):
    session = gpurt.InferenceSession(heads(rng))
    for length in (22, 21):  # The longer first, as a workspace that grows has all record again.
        session.run(None, {"x": normal(rng, (length, 37))})
    calls = spy(vulkan_device)
    session.run(None, {"x": normal(rng, (22, 37))})
    counts = {
        name: len(calls[name]) for name in ("upload", "replay", "download", "dispatch", "record")
    }
    assert counts == {"upload": 1, "replay": 1, "download": 1, "dispatch": 0, "record": 0}
    calls.clear()
    session.run(None, {"x": normal(rng, (23, 37))})
    assert sum(data.size for data, _ in calls["upload"]) < 2 * 23 * 37 * 4
    assert not calls["create_pipeline"]
    # The rows for this length are gathered once, and nothing is packed again.
    assert [launch.kernel for launch, _ in calls["dispatch"]] == ["indexing/move_GATHER_INT"]


def test_memory_stays_bounded_under_ever_new_shapes(vulkan_device, rng):
    session, used = gpurt.InferenceSession(heads(rng)), []
    for lengths in (range(300, 200, -1), range(200, 100, -1), range(100, 0, -1)):
        for length in lengths:
            session.run(None, {"x": normal(rng, (length, 37))})
        used.append(vulkan_device._context.pool.used_bytes)
    assert used[2] < used[1] < used[0]


def test_feeds_are_never_folded_on_the_host(vulkan_device, spy):
    feeds = {"a": np.int64([2, 3])}
    session = gpurt.InferenceSession(model([node("Add", ["a", "a"], ["y"])], feeds))
    calls = spy(vulkan_device)
    assert [session.run(None, {"a": feeds["a"] * k})[0].tolist() for k in (1, 2)] == [
        [4, 6],
        [8, 12],
    ]
    assert (len(calls["record"]), len(calls["replay"])) == (1, 2)


def test_sizes_that_depend_on_the_data(device, rng):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Transpose", ["x"], ["turned"]),
        node("Greater", ["x", "zero"], ["mask"]),
        node("NonZero", ["mask"], ["where"]),
        node("Transpose", ["where"], ["pairs"]),
        node("GatherND", ["x", "pairs"], ["positive"]),
        node("Sqrt", ["positive"], ["roots"]),
        node("ScatterND", ["x", "pairs", "roots"], ["patched"]),
        node("Reshape", ["turned", "shape"], ["mixed"]),
        node("Add", ["patched", "mixed"], ["y"]),
        node("ReduceSum", ["pairs"], ["total"], keepdims=0),
        node("Range", ["nought", "total", "seven"], ["ramp"]),
        node("Slice", ["ramp", "start", "shape_end"], ["part"]),
    ]
    constants = {"zero": np.float32(0), "nought": 0, "seven": 7, "shape_end": [2**62]}
    first = {"x": normal(rng, (5, 7)), "start": np.int64([1])}
    made = model(nodes, first, ["y", "roots", "part"], constants, shapes={"x": ["n", "m"]})
    ours, theirs = gpurt.InferenceSession(made), oracle(made)
    for shape, shift, start in [((5, 7), 0, 1), ((5, 7), 0, -3), ((5, 7), -9, 0), ((61, 45), 1, 2)]:
        feeds = {"x": normal(rng, shape) + shift, "start": np.int64([start])}
        assert_alike(ours.run(None, feeds), theirs.run(None, feeds))


def test_large_values_made_from_shapes_are_made_on_the_device(device, rng):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("ConstantOfShape", ["shape"], ["zeros"]),
        node("Cos", ["zeros"], ["ones"]),
        node("Trilu", ["ones"], ["mask"], upper=0),
        node("ReduceSum", ["mask"], ["total"]),
        node("Cast", ["total"], ["count"], to=onnx.TensorProto.INT64),
        node("Reshape", ["count", "flat"], ["size"]),
        node("ConstantOfShape", ["size"], ["z"]),
        node("Mul", ["x", "mask"], ["y"]),
    ]
    feeds = {"x": normal(rng, (67, 45))}
    made = model(nodes, feeds, ["y", "z"], {"flat": [-1]}, shapes={"x": ["n", "m"]})
    assert_alike(gpurt.InferenceSession(made).run(None, feeds), oracle(made).run(None, feeds))


def test_loading_takes_work_in_proportion_to_the_nodes(vulkan_device):
    def calls(count):
        nodes = [node("Add", [f"v{at}", f"w{at}"], [f"v{at + 1}"]) for at in range(count)]
        weights = {f"w{at}": np.float32([at]) for at in range(count)}
        made = model(nodes[::-1], {"v0": np.float32([0])}, [f"v{count}"], weights)
        with cProfile.Profile() as profile:
            gpurt.InferenceSession(made)
        return pstats.Stats(profile).total_calls

    calls(1)
    assert calls(3000) < 10.5 * calls(300)


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "float16"])
@pytest.mark.parametrize("pieces", [1, 24])
def test_loading_takes_under_two_and_a_half_times_the_file(
    vulkan_device, tmp_path, pieces, precision
):
    weights = {f"w{at}": np.ones((6000 // pieces, 4096), "float32") for at in range(pieces)}
    made = model([node("Sum", ["x", *weights], ["y"])], {"x": np.float32([1])}, ["y"], weights)
    onnx.save(made, path := tmp_path / "model.onnx")
    script = f"""
        import re, gpurt, gpurt.onnx
        gpurt.ones(3).numpy()
        def kibibytes(key):
            return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        before = kibibytes("VmRSS")
        gpurt.InferenceSession({str(path)!r}, precision={precision!r}).device.synchronize()
        print(kibibytes("VmHWM") - before)
    """
    assert int(run_python(script).stdout) * 1024 < 2.5 * path.stat().st_size
