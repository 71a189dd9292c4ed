"""ONNX's own node tests."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import gpurt
from gpurt.onnx import backend

with warnings.catch_warnings(action="ignore"):
    CASES = {case.name: case for case in load_model_tests(kind="node")}


def as_host(x):
    if isinstance(x, onnx.TensorProto):
        return numpy_helper.to_array(x)
    return [as_host(item) for item in x] if isinstance(x, list) else x


def assert_expected(got, want, case):
    if isinstance(want, list):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            assert_expected(*pair, case)
    elif want is None:
        assert got is None
    elif np.asarray(want).dtype.kind == "f":
        np.testing.assert_allclose(got, want, case.rtol, case.atol, strict=True)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_case(device, name):
    case = CASES[name]
    try:
        prepared = backend.prepare(case.model)
    except gpurt.UnsupportedError as error:
        pytest.skip(str(error).splitlines()[1].split(":")[0])
    for inputs, outputs in case.data_sets:
        assert_expected([*prepared.run(as_host([*inputs]))], as_host([*outputs]), case)
