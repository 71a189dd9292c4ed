"""A script that runs tflite-micro, which ends its process on some models. It imports no gpurt.

It reads a pickle of the arguments of `_results`, and writes a pickle of what that returns.
"""

import pickle
import sys
from typing import Any


def _results(model: bytes, arena_bytes: int, samples: Any, outputs: int, inner: Any) -> list[Any]:
    """For each sample, the tensors whose indices are `inner`, or if there are none, the outputs."""
    from tflite_micro.python.tflite_micro import runtime

    modes = runtime.InterpreterConfig
    mode = modes.kPreserveAllTensors if inner else modes.kAllocationRecording
    interpreter = runtime.Interpreter.from_bytes(model, None, arena_bytes, mode)
    results = []
    for sample in samples:
        interpreter.reset()
        for at, x in enumerate(sample):
            interpreter.set_input(x, at)
        interpreter.invoke()
        found = [interpreter.GetTensor(at, 0)["tensor_data"] for at in inner]
        results.append([x.copy() for x in found or map(interpreter.get_output, range(outputs))])
    return results


if __name__ == "__main__":
    pickle.dump(_results(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
