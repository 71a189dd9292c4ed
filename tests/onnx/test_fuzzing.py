"""Whatever is done to a model, loading and running it gives a result or one of gpurt's errors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.onnx.mutations import damaged_bytes, damaged_graph, load_and_run
from tests.onnx.random_graphs import random_feeds, random_model
from tests.onnx.support import graph, model, node, one_node
from tests.support import seeded

pytestmark = pytest.mark.filterwarnings("ignore:run.*an output holds NaN")
X, IMAGE = np.ones((2, 3), "float32"), np.ones((1, 2, 4, 4), "float32")
BODY = graph([node("Add", ["a", "row"], ["b"])], ["a", "row"], ["b"])
BRANCH = graph([node("Neg", ["x"], ["z"])], outputs=["z"])
CHOICE = {"x": X, "go": np.array(True)}
MODELS = [
    one_node("Conv", [IMAGE, IMAGE[..., :2, :2]], fed=[0], pads=[1] * 4, strides=[2, 1]),
    one_node("MaxPool", [IMAGE], kernel_shape=[2, 2], auto_pad="SAME_UPPER"),
    one_node("Resize", [IMAGE, None, np.float32([1, 1, 2, 2])], mode="nearest"),
    one_node("Gemm", [X, X, X[0, :2]], fed=[0], transB=1, alpha=2.0),
    one_node("Gather", [X, np.int64([1, 0])], axis=1),
    one_node("Slice", [X, *np.int64([[0], [2], [1], [1]])]),
    one_node("Reshape", [X, np.int64([3, -1])], fed=[0]),
    one_node("Pad", [X, np.int64([0, 1, 1, 0])], mode="edge"),
    one_node("Split", [X, np.int64([1, 1])], outputs=2),
    one_node("Range", np.int64([0, 5, 2])),
    one_node("ThresholdedRelu", [X], alpha=0.5),
    one_node("Scan", [X[0], X], body=BODY, num_scan_inputs=1),
    (model([node("If", ["go"], ["y"], then_branch=BRANCH, else_branch=BRANCH)], CHOICE), CHOICE),
    *((random_model(rng, 4), random_feeds(rng)) for rng in map(np.random.default_rng, range(2))),
]


@seeded(200)
@given(st.randoms(use_true_random=True))
def test_damaged_bytes(vulkan_device, random):
    made, feeds = random.choice(MODELS)
    load_and_run(damaged_bytes(made.SerializeToString(), random.choice), feeds)


@seeded(200)
@given(st.randoms(use_true_random=True), st.sampled_from(["float32", "float16"]))
def test_damaged_graphs(vulkan_device, random, precision):
    load_and_run(*damaged_graph(*random.choice(MODELS), random.choice), precision)
