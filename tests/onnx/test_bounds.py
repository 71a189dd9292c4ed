"""Whatever a model is fed, no kernel leaves its buffers."""

from contextlib import suppress

import numpy as np
import pytest

import gpurt
from tests.onnx.support import one_node

pytestmark = pytest.mark.guards

INDICES = [99, -99, 2**31, 2**32 + 1, 2**63 - 1, -(2**63)]
PLACES = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**32 + 512]


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def wild(*shape, dtype="int64"):
    """Stands for an input whose last element, and then every element, is each wild value."""
    return (np.zeros(shape, dtype),)


def runs(op_type, inputs, **options):
    """For each wild feed, a call that runs one session on it."""
    at = next(at for at, x in enumerate(inputs) if isinstance(x, tuple))
    (tame,) = inputs[at]
    model, feeds = one_node(op_type, [*inputs[:at], tame, *inputs[at + 1 :]], **options)
    session = gpurt.InferenceSession(model)
    session.run(None, feeds)
    for value in PLACES if tame.dtype.kind == "f" else INDICES:
        for part in (slice(-1, None), slice(None)):
            x = tame.copy()
            x.flat[part] = value if x.dtype != "int32" else np.clip(value, -(2**31), 2**31 - 1)
            yield lambda x=x: session.run(None, feeds | {f"x{at}": x})


MAP, GATES = ones(2, 3, 5, 5), (ones(1, 2, 3), ones(1, 2, 2), None)
REFUSED = [
    ("Gather", [ones(3, 5), wild(2)], {"axis": 1}),
    ("GatherElements", [ones(3, 5), wild(2, 5)], {}),
    ("GatherND", [ones(2, 3, 5), wild(2, 2)], {"batch_dims": 1}),
    ("ScatterElements", [ones(3, 5), wild(2, 5), ones(2, 5)], {}),
    ("ScatterElements", [ones(3, 5), wild(2, 5), ones(2, 5)], {"reduction": "max"}),
    ("ScatterND", [ones(3, 5), wild(2, 2), ones(2)], {"reduction": "add"}),
    ("MaxUnpool", [ones(1, 1, 2, 2), wild(1, 1, 2, 2)], {"kernel_shape": [2, 2]}),
    ("RoiAlign", [MAP, ones(2, 4), wild(2)], {}),
    ("NegativeLogLikelihoodLoss", [ones(2, 3), wild(2)], {}),
    ("SoftmaxCrossEntropyLoss", [ones(2, 3), wild(2), ones(3)], {}),
    ("RotaryEmbedding", [ones(1, 1, 2, 4), ones(3, 2), ones(3, 2), wild(1, 2)], {"opset": 23}),
    ("TensorScatter", [ones(2, 5, 3), ones(2, 2, 3), wild(2)], {"opset": 24}),
]
TAKEN = [
    ("OneHot", [wild(3), np.int64(4), np.float32([0, 1])], {"fed": [0]}),
    ("ReverseSequence", [ones(5, 2), wild(2)], {}),
    ("RNN", [ones(4, 2, 3), *GATES, wild(2, dtype="int32")], {"hidden_size": 2}),
    (
        "RNN",
        [ones(4, 2, 3), *GATES, wild(2, dtype="int32")],
        {"hidden_size": 2, "direction": "reverse"},
    ),
    ("TensorScatter", [ones(2, 5, 3), ones(2, 2, 3), wild(2)], {"opset": 24, "mode": "circular"}),
    ("Attention", [*[ones(2, 1, 3, 4)] * 3, None, None, None, wild(2)], {"opset": 24}),
    ("RoiAlign", [MAP, wild(2, 4, dtype="float32"), np.int64([0, 1])], {"output_width": 2}),
    (
        "RoiAlign",
        [MAP, wild(2, 4, dtype="float32"), np.int64([0, 1])],
        {"mode": "max", "sampling_ratio": 2},
    ),
    ("MaxRoiPool", [MAP, wild(2, 5, dtype="float32")], {"pooled_shape": [2, 2]}),
    ("GridSample", [ones(1, 2, 3, 3, 3), wild(1, 1, 2, 2, 3, dtype="float32")], {"opset": 20}),
    ("DeformConv", [MAP, ones(2, 3, 2, 2), wild(2, 8, 4, 4, dtype="float32")], {"opset": 19}),
    ("NonMaxSuppression", [wild(1, 3, 4, dtype="float32"), ones(1, 2, 3), np.int64([9])], {}),
    (
        "NonMaxSuppression",
        [ones(1, 3, 4), wild(1, 2, 3, dtype="float32"), np.int64([9]), ones(1), -ones(1)],
        {},
    ),
]


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("case", REFUSED, ids=lambda case: case[0])
def test_a_wild_index_is_refused(device, case):
    op_type, inputs, options = case
    for run in runs(op_type, inputs, **options):
        with pytest.raises(gpurt.IndexingError):
            run()


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("case", TAKEN, ids=lambda case: case[0])
def test_wild_lengths_and_places_stay_inside(device, case):
    op_type, inputs, options = case
    finished = 0
    for run in runs(op_type, inputs, **options):
        with suppress(gpurt.IndexingError):  # Some also hold an index.
            finished += bool(run())
    assert finished
