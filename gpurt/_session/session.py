"""The session, with onnxruntime's interface."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from gpurt._api.creation import asarray
from gpurt._api.hardware import Device
from gpurt._api.tensor import Tensor
from gpurt._api.transfer import download_all
from gpurt._core.choices import require_choice
from gpurt._core.declarations import Declaration, Dimension, ModelMetadata, Quantization
from gpurt._core.errors import ArgumentError, ShapeError
from gpurt._runtime.warning import warn
from gpurt._session import feeds
from gpurt._session.loading import LoadedModel

_PROVIDER = "VulkanExecutionProvider"
_SAMPLED = 4096


@dataclass
class NodeArg:
    """An input or output, as onnxruntime describes it; in TFLite, with a scale and zero point."""

    name: str
    type: str
    shape: list[Dimension]
    quantization: Quantization | None = None


class InferenceSession:
    """Loads an ONNX or quantized TFLite model, from a path, bytes or a ModelProto, onto a device.

    `precision="float16"` runs a float32 ONNX model in half precision, with the same input and
    output types. onnxruntime's other arguments are accepted, by name or by position, and have no
    effect. A TFLite model that was saved with batch 1 takes a batch of any size.

    Threads may share a session. It pickles as its model's bytes, `device` and `precision`.
    """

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
        self._options = sess_options
        self._model = LoadedModel(path_or_bytes, device, precision == "float16")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_options": None}  # onnxruntime's do not pickle.

    @property
    def device(self) -> Device:
        """The device that holds the weights."""
        return self._model.device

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
        model, positions = self._model, self._wanted(output_names)
        given = feeds.checked(input_feed, model)
        try:
            results = model.run(given)
        except ShapeError as error:
            if hint := feeds.disagreement(given, model.inputs):
                error.args = (f"{error}\n{hint}",)
            raise
        wanted = [results[at] for at in positions]
        if not to_host:
            return _mapped(self._on_device, wanted)
        hosts = _on_host(wanted)
        if model.half and any(map(_has_nan, _arrays(hosts))):
            warn(
                "run: an output holds NaN, so float16 may have overflowed. Use "
                "precision='float32'; `gpurt run --check` names the node.",
                RuntimeWarning,
            )
        return hosts

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that `run` must be fed."""
        return _described(self._model.inputs)

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the order in which `run` gives them."""
        return _described(self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Inputs that have a default."""
        return _described(self._model.overridable)

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says of itself: its producer, descriptions and custom metadata."""
        return deepcopy(self._model.metadata)

    def get_providers(self) -> list[str]:
        """The name of gpurt's one execution provider, in a list."""
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The device's index, as the provider's `device_id`."""
        return {_PROVIDER: {"device_id": str(self.device.index)}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """Has no effect: the session stays on its device."""

    def get_session_options(self) -> Any:
        """The `sess_options` that the session was given."""
        return self._options

    def _wanted(self, names: Any) -> Sequence[int]:
        positions, every = self._model.positions, range(len(self._model.outputs))
        if names is None:
            return every
        if isinstance(names, str | Mapping) or not isinstance(names, Iterable):
            raise ArgumentError(
                f"run: the first argument is a list of output names, or None for all, but got a "
                f"{type(names).__name__}."
            )
        wanted = []
        for name in names:
            if not isinstance(name, Hashable) or name not in positions:
                raise ArgumentError(
                    f"run: there is no output {name!r}. The model gives {[*positions]}."
                )
            wanted.append(positions[name])
        return wanted or every

    def _on_device(self, x: Tensor | NDArray[Any]) -> Tensor:
        """A copy, since a result may be a constant or a view of a feed."""
        return asarray(x, device=self.device, copy=True)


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
