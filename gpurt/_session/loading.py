"""Loads a model of either format onto a device, at first and again from a pickle."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from importlib.util import find_spec
from typing import Any

from gpurt._api import hardware
from gpurt._api.hardware import Device, DeviceLike
from gpurt._core.declarations import Declaration, ModelMetadata
from gpurt._core.errors import UnsupportedError
from gpurt._core.model_files import is_tflite, opened
from gpurt._runtime.selection import opening_ahead


class LoadedModel:
    """The model's faults are raised before the device's."""

    device: Device
    run: Callable[[Mapping[str, Any]], list[Any]]

    def __init__(self, source: Any, device: DeviceLike, half: bool) -> None:
        self._asked_device, self.half = device, half
        self.uploads_feeds = is_tflite(source)  # Itself, as a batch may have to go in parts.
        about = self._load_tflite(source) if self.uploads_feeds else self._load_onnx(source)
        self.inputs: Sequence[Declaration] = about.inputs
        self.overridable: Sequence[Declaration] = about.overridable
        self.outputs: Sequence[Declaration] = about.outputs
        self.metadata: ModelMetadata = about.metadata
        self.feedable = {x.name: x for x in (*self.inputs, *self.overridable)}
        self.positions = {x.name: at for at, x in enumerate(self.outputs)}

    def __reduce__(self) -> tuple[Any, ...]:
        if self._source is None:
            raise UnsupportedError(
                "A session of a ModelProto of over 2 GiB cannot be pickled. Save the model with "
                "external data, and give the session its path."
            )
        return LoadedModel, (self._source, self._asked_device, self.half)

    def _load_tflite(self, source: Any) -> Any:
        _require("tflite", "a TFLite model")
        from gpurt._tflite import model as tflite

        self._source = opened(source)
        about = tflite.describe(self._source)
        self.device = hardware.device(self._asked_device)
        self.run = tflite.Model(about.graph, self.device).run
        return about

    def _load_onnx(self, source: Any) -> Any:
        _require("onnx", "a model that is not TFLite")
        source, device = opened(source), self._asked_device
        with nullcontext() if isinstance(device, Device) else opening_ahead(device):
            from gpurt._onnx import model as onnx

            about = onnx.describe(source)
            self._source = onnx.for_pickling(source, about)
        self.device = hardware.device(device)
        self.run = onnx.Model(about, self.device, self.half).run
        return about


def require_onnx() -> None:
    _require("onnx", "an ONNX model")


def _require(package: str, what: str) -> None:
    if find_spec(package) is None:
        raise UnsupportedError(
            f"Reading {what} needs the {package} package: pip install 'gpurt[{package}]'."
        )
