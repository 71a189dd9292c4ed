import numpy as np
import onnx
import pytest

from tests.onnx.support import one_node
from tools import sweep


@pytest.mark.slow
def test_a_models_product_is_timed_by_default_and_another_way(vulkan_device, tmp_path):
    made, _ = one_node("MatMul", [np.ones((3, 3), "float32")] * 2, fed=[0])
    onnx.save(made, path := tmp_path / "model.onnx")
    (found,) = sweep.sweep(sweep.cases_of_model(path, "float32"), only="gemm_*", most=2)
    assert (found.runs, len(found.microseconds), found.faults) == (1, 2, {})
    assert found.report().startswith(found.config_id)
