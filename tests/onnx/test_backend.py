import numpy as np
import pytest
from onnx.backend import base

import gpurt
from gpurt.onnx import backend
from tests.onnx.support import assert_alike, model, node, one_node

A, B = np.float32([[1, -2, 3]]), np.float32([10, 20, 30])
SUBTRACTION, FEEDS = one_node("Sub", [A, B])


@pytest.mark.parametrize("inputs", [[A, B], (A, B), FEEDS])
@pytest.mark.parametrize("provider", [backend, backend.Backend])
def test_prepare_and_run(device, provider, inputs):
    prepared = provider.prepare(SUBTRACTION, f"VULKAN:{device.index}", rtol=1e-3)
    assert isinstance(prepared, base.BackendRep)
    outputs = prepared.run(inputs)
    assert outputs["y0"] is outputs[0]
    assert_alike([*outputs, *provider.run_model(SUBTRACTION, inputs)], [A - B, A - B])


def test_run_node(device):
    assert_alike([*backend.run_node(node("Abs", ["x"], ["y"]), A)], [abs(A)])
    assert_alike(
        [*backend.run_node(node("Clip", ["x", "", "top"], ["y"]), [B, B[1]])], [B.clip(0, 20)]
    )
    squeeze = node("Squeeze", ["x"], ["y"], axes=[0])
    assert_alike([*backend.run_node(squeeze, [A], opset_version=11)], [A[0]])


def test_says_what_it_supports():
    assert issubclass(gpurt.onnx.backend.Backend, base.Backend)
    assert [backend.supports_device(x) for x in ("CPU", "VULKAN", "VULKAN:1")] == [True] * 3
    assert [backend.supports_device(x) for x in ("CUDA", "VULKAN:x", "")] == [False] * 3
    assert backend.is_compatible(SUBTRACTION)
    assert not backend.is_compatible(model([node("Mystery", ["x"], ["y"])], {"x": A}))
    for wrong in "CUDA", 0, None:
        with pytest.raises(gpurt.UnsupportedError, match=f"no device {wrong!r}"):
            backend.prepare(SUBTRACTION, wrong)


def test_too_few_inputs_are_named(vulkan_device):
    with pytest.raises(gpurt.ArgumentError, match=r"\['x0', 'x1'\], but got 1"):
        backend.prepare(SUBTRACTION).run([A])
