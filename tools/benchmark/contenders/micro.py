"""TensorFlow Lite for Microcontrollers' reference interpreter, in one process on the CPU."""

from importlib import metadata

import numpy as np
from tflite_micro.python.tflite_micro import runtime

from tools.benchmark.bench import Bench
from tools.benchmark.quantized import DISTINCT_INPUTS, TfLiteModel
from tools.benchmark.trials import Timing


def version() -> str:
    return f"tflite-micro {metadata.version('tflite_micro')}"


def reference_outputs(bench: Bench) -> None:
    """The inputs differ in brightness and contrast, as noise alone gives one answer."""
    interpreter, rng = _open(bench), np.random.default_rng(0)
    _, *shape = interpreter.get_input_details(0)["shape"]
    inputs = np.stack(
        [
            rng.normal(rng.uniform(-80, 80), rng.uniform(1, 60), shape)
            for _ in range(DISTINCT_INPUTS)
        ]
    )
    inputs = inputs.clip(-128, 127).astype(np.int8)
    np.savez(bench.tflite_reference, inputs=inputs, outputs=_run(interpreter, inputs))


def tflite(workload: TfLiteModel, bench: Bench) -> Timing:
    interpreter, inputs = _open(bench), workload.inputs(bench)
    return Timing(lambda: _run(interpreter, inputs))


def _open(bench: Bench) -> runtime.Interpreter:
    return runtime.Interpreter.from_file(str(bench.tflite_model), arena_size=1 << 24)


def _run(interpreter: runtime.Interpreter, inputs: np.ndarray) -> np.ndarray:
    outputs = []
    for x in inputs:
        interpreter.set_input(x[None], 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0))
    return np.concatenate(outputs)
