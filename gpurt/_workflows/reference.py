"""Runs a model on the CPU, with onnxruntime if it can and otherwise with ONNX's own evaluator."""

import importlib.util
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from gpurt._core.errors import UnsupportedError
from gpurt._workflows.array_files import Value
from gpurt._workflows.external_data import embed_all, read_initializers

_IR_VERSION = 10  # onnxruntime refuses a file that is newer than itself, whatever is in it.
_FATAL = 4  # Its log would repeat what its exceptions say.


class Reference:
    """Runs parts of the model in `file`. It may alter them, as copies would double the memory."""

    def __init__(self, file: Path) -> None:
        self._file = file
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime reports to its makers.
        installed = importlib.util.find_spec("onnxruntime") is not None
        # Why onnxruntime is passed over, if it is.
        self.excuse = None if installed else "onnxruntime is not installed"

    def __str__(self) -> str:
        if self.excuse:
            return f"onnx.reference {onnx.__version__}"
        import onnxruntime

        return f"onnxruntime {onnxruntime.__version__}"

    def run(self, model: onnx.ModelProto, feeds: Mapping[str, Value]) -> list[Value]:
        if self.excuse is None:
            try:
                return list(map(_plain, self._onnxruntime(model, feeds)))
            except Exception as error:  # Its exceptions share no narrower base.
                self.excuse = f"onnxruntime cannot run this model: {_brief(error)}"
        try:
            return list(map(_plain, self._evaluator(model, feeds)))
        except Exception as error:
            raise UnsupportedError(
                f"there is no CPU reference to check against. {self.excuse}; and onnx.reference "
                f"cannot run it: {_brief(error)}"
            ) from None

    def _onnxruntime(self, model: onnx.ModelProto, feeds: Mapping[str, Value]) -> Any:
        import onnxruntime

        onnxruntime.set_seed(0)  # So that a check of a random model can be repeated.
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _FATAL
        # Its fusions would make a node's values depend on which others are outputs.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
        if arrays := read_initializers(model, self._file):
            weights = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays.values()))
            options.add_external_initializers(list(arrays), weights)
        model.ir_version = min(model.ir_version, _IR_VERSION)
        content = model.SerializeToString()
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return session.run(None, feeds)

    def _evaluator(self, model: onnx.ModelProto, feeds: Mapping[str, Value]) -> Any:
        from onnx.reference import ReferenceEvaluator

        embed_all(model, self._file)
        with warnings.catch_warnings(action="ignore"):  # NumPy's, of overflow and NaN.
            return ReferenceEvaluator(model).run(None, dict(feeds))


def _plain(value: Any) -> Any:
    """The evaluator gives NumPy's scalars for some 0-d tensors."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if value is None else np.asarray(value)


def _brief(error: Exception) -> str:
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= 300 else f"... {text[-300:].partition(' ')[2]}"
