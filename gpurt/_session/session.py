"""The session, with onnxruntime's interface."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._api import hardware
from gpurt._api.creation import asarray
from gpurt._api.hardware import Device
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download_all
from gpurt._core.choices import require_choice
from gpurt._core.declarations import Declaration, Dimension, ModelMetadata, Quantization
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.model_files import is_tflite, opened
from gpurt._runtime.selection import opening_ahead
from gpurt._runtime.warning import warn
from gpurt._session import feeds

_PROVIDER = "VulkanExecutionProvider"
_SAMPLED = 4096
# What a pickle leaves out: all that loading makes, and onnxruntime's options, which cannot pickle.
_NOT_PICKLED = ("_device", "_model", "_feeds_to", "_about", "_feedable", "_positions", "_options")


@dataclass
class NodeArg:
    """An input or output, as onnxruntime describes it; in TFLite, with a scale and zero point."""

    name: str
    type: str
    shape: list[Dimension]
    quantization: Quantization | None = None


class _Interface(NamedTuple):
    inputs: Sequence[Declaration]
    overridable: Sequence[Declaration]
    outputs: Sequence[Declaration]
    metadata: ModelMetadata


def require_onnx() -> None:
    _require("onnx", "an ONNX model")


def _require(package: str, what: str) -> None:
    if find_spec(package) is None:
        raise UnsupportedError(
            f"Reading {what} needs the {package} package: pip install 'gpurt[{package}]'."
        )


class InferenceSession:
    """Loads an ONNX or quantized TFLite model, from a path, bytes or a ModelProto, onto a device.

    `precision="float16"` runs a float32 ONNX model in half precision, with the same input and
    output types. onnxruntime's other arguments are accepted, by name or by position, and have no
    effect. A TFLite model that was saved with batch 1 takes a batch of any size.

    Threads may share a session. It pickles as its model's bytes, `device` and `precision`.
    """

    _options: Any = None

    def __init__(
        self,
        path_or_bytes: Any,
        device: Any = None,
        precision: Literal["float32", "float16"] | Any = "float32",
        provider_options: Any = None,
        *,
        sess_options: Any = None,
        providers: Any = None,
        disabled_optimizers: Any = None,
        enable_fallback: Any = None,
    ) -> None:
        if hasattr(device, "graph_optimization_level"):
            device, sess_options = None, device
        if precision is None or isinstance(precision, list | tuple):  # The providers.
            precision = "float32"
        if isinstance(precision, np.dtype | type):
            precision = np.dtype(precision).name
        require_choice("InferenceSession", "precision", precision, ("float32", "float16"))
        self._half = precision == "float16"
        self._options, self._asked_device = sess_options, device
        self._is_tflite = is_tflite(path_or_bytes)
        self._load(path_or_bytes)

    def _load(self, source: Any) -> None:
        """The model's faults are raised before the device's."""
        self._model: Any
        self._feeds_to: Device | None
        about = self._load_tflite(source) if self._is_tflite else self._load_onnx(source)
        self._about = _Interface(about.inputs, about.overridable, about.outputs, about.metadata)
        self._feedable = {x.name: x for x in (*about.inputs, *about.overridable)}
        self._positions = {x.name: at for at, x in enumerate(about.outputs)}

    def _load_tflite(self, source: Any) -> Any:
        _require("tflite", "a TFLite model")
        from gpurt._tflite import model as tflite

        self._source = opened(source)
        about = tflite.describe(self._source)
        self._device = hardware.device(self._asked_device)
        # It uploads the feeds itself, as a batch may have to go in parts.
        self._model, self._feeds_to = tflite.Model(about.graph, self._device), None
        return about

    def _load_onnx(self, source: Any) -> Any:
        _require("onnx", "a model that is not TFLite")
        source, device = opened(source), self._asked_device
        with nullcontext() if isinstance(device, Device) else opening_ahead(device):
            from gpurt._onnx import model as onnx

            about = onnx.describe(source)
            self._source = onnx.for_pickling(source, about)
        self._device = self._feeds_to = hardware.device(device)
        self._model = onnx.Model(about, self._device, self._half)
        return about

    def __getstate__(self) -> dict[str, Any]:
        if self._source is None:
            raise UnsupportedError(
                "A session of a ModelProto of over 2 GiB cannot be pickled. Save the model with "
                "external data, and give the session its path."
            )
        return {name: x for name, x in vars(self).items() if name not in _NOT_PICKLED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load(self._source)

    @property
    def device(self) -> Device:
        return self._device

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
        *,
        to_host: bool = True,
    ) -> list[Any]:
        """The outputs that are named, or with None all of them, as NumPy arrays.

        Feeds are NumPy arrays or gpurt tensors. With `to_host=False` the outputs are tensors too.
        """
        positions = self._wanted(output_names)
        given = feeds.checked(input_feed, self._about.inputs, self._feedable, self._feeds_to)
        try:
            results = self._model.run(given)
        except ShapeError as error:
            if hint := feeds.disagreement(given, self._about.inputs):
                error.args = (f"{error}\n{hint}",)
            raise
        wanted = [results[at] for at in positions]
        if not to_host:
            return _mapped(self._on_device, wanted)
        hosts = _on_host(wanted)
        if self._half and any(map(_has_nan, _arrays(hosts))):
            warn(
                "run: an output holds NaN, so float16 may have overflowed. Use "
                "precision='float32'; `gpurt run --check` names the node.",
                RuntimeWarning,
            )
        return hosts

    def get_inputs(self) -> list[NodeArg]:
        return _described(self._about.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _described(self._about.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Inputs that have a default."""
        return _described(self._about.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return deepcopy(self._about.metadata)

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {"device_id": str(self._device.index)}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Has no effect: the session stays on its device."""

    def get_session_options(self) -> Any:
        return self._options

    def _wanted(self, names: Sequence[str] | None) -> Sequence[int]:
        if names is not None and isinstance(names, str | Mapping):
            raise ArgumentError(
                f"run: the first argument is a list of output names, or None for all, but got a "
                f"{type(names).__name__}."
            )
        if not names:
            return range(len(self._about.outputs))
        if unknown := [name for name in names if name not in self._positions]:
            raise ArgumentError(
                f"run: there is no output {unknown[0]!r}. The model gives {[*self._positions]}."
            )
        return [self._positions[name] for name in names]

    def _on_device(self, x: Tensor | NDArray[Any]) -> Tensor:
        """A copy, since a result may be a constant or a view of a feed."""
        return asarray(x, device=self._device, copy=True)


def _on_host(results: list[Any]) -> list[Any]:
    if {*map(type, results)} == {Tensor}:  # Most models.
        return download_all(results)
    hosts = iter(download_all([x for x in _arrays(results) if isinstance(x, Tensor)]))
    return _mapped(lambda x: next(hosts) if isinstance(x, Tensor) else x.copy(), results)


def _has_nan(x: NDArray[Any] | None) -> bool:
    """An overflow spreads, so a sample finds it, at little cost beside the download."""
    if x is None or x.dtype != np.float32:
        return False
    sample = x.ravel()[:: x.size // _SAMPLED | 1]
    return sample.size > 0 and math.isnan(sample[sample.argmax()])  # NaN counts as the largest.


def _arrays(results: list[Any]) -> Iterator[Any]:
    for x in results:
        yield from x if isinstance(x, list) else (x,)


def _mapped(function: Callable[[Any], Any], results: list[Any]) -> list[Any]:
    """A result may also be a sequence, or an empty optional."""
    return [
        _mapped(function, x) if isinstance(x, list) else None if x is None else function(x)
        for x in results
    ]


def _described(declarations: Sequence[Declaration]) -> list[NodeArg]:
    return [NodeArg(x.name, x.type, [*(x.shape or ())], x.quantization) for x in declarations]
