"""Runs ONNX's node tests on gpurt's default device, and lists those that do not pass.

    python -m tools.onnx_cases

It counts the tests of the default domain whose data are all tensors of gpurt's dtypes.
"""

import warnings
from collections import Counter
from functools import cache
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

import gpurt
from gpurt._core.dtypes import DTYPES
from gpurt.onnx import backend


@cache
def cases() -> dict[str, TestCase]:
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def on_host(x: Any) -> Any:
    if isinstance(x, list | tuple):
        return [on_host(item) for item in x]
    if x is None:
        return None
    return numpy_helper.to_array(x) if isinstance(x, TensorProto) else np.asarray(x)


def is_counted(case: TestCase) -> bool:
    data = [x for inputs, outputs in on_host(case.data_sets) for x in (*inputs, *outputs)]
    plain = all(isinstance(x, np.ndarray) and x.dtype in DTYPES for x in data)
    return plain and not any(node.domain for node in case.model.graph.node)


def miss(got: Any, want: Any, case: TestCase) -> float:
    """The largest difference that is past the case's tolerance, or 0."""
    if isinstance(want, list):
        if len(got) != len(want):
            return np.inf
        return max((miss(*pair, case) for pair in zip(got, want, strict=True)), default=0)
    if got is None or want is None:
        return 0 if got is want else np.inf
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    if want.dtype.kind != "f":
        return 0 if np.array_equal(got, want) else np.inf
    got, want = got.astype(np.float64), want.astype(np.float64)
    wrong = ~np.isclose(got, want, case.rtol, case.atol, equal_nan=True)
    return float(np.nan_to_num(abs(got[wrong] - want[wrong]), nan=np.inf).max(initial=0))


def largest_miss(case: TestCase) -> float:
    prepared = backend.prepare(case.model)
    return max(miss(prepared.run(given), want, case) for given, want in on_host(case.data_sets))


def lacking(error: gpurt.UnsupportedError) -> list[str]:
    return [line.strip().partition(": ")[0] for line in str(error).splitlines()[1:-1]]


def main() -> None:
    counted = [case for case in cases().values() if is_counted(case)]
    misses, lacks = {}, Counter[str]()
    for case in counted:
        try:
            if error := largest_miss(case):
                misses[case.name] = error
        except gpurt.UnsupportedError as refusal:
            lacks[lacking(refusal)[0]] += 1
    for name, error in misses.items():
        print(f"misses by {error:.1e}  {name}")
    for what, count in lacks.most_common():
        print(f"unsupported {count:5}  {what}")
    passed = len(counted) - len(misses) - lacks.total()
    print(
        f"{passed} of {len(counted)} pass on {gpurt.device().name}; {lacks.total()} are "
        f"unsupported, and {len(misses)} miss."
    )


if __name__ == "__main__":
    main()
