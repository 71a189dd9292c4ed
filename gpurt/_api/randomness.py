"""Streams of random numbers. Their state is on the device, so that every replay draws afresh."""

import numpy as np

from gpurt._api.creation import asarray
from gpurt._api.execute import apply
from gpurt._api.hardware import DeviceLike
from gpurt._api.tensor import Tensor
from gpurt._core.shapes import as_shape
from gpurt._core.spec import Shape
from gpurt._graph.capture import recording
from gpurt._ops.philox import PHILOX


class RandomStream:
    """Gives float32. Streams with one key, of 64 bits, give the same sequence of draws."""

    def __init__(self, key: int, device: DeviceLike = None) -> None:
        with recording(None):  # In a capture, each replay would start it again.
            self._state = asarray(np.array([key, 0], np.uint64), device=device)

    def uniform(self, shape: Shape) -> Tensor:
        """Multiples of 2^-24, from 0 to just below 1."""
        return self._draw(shape, normal=False)

    def normal(self, shape: Shape) -> Tensor:
        """Standard normal values, all within 5.8 of zero."""
        return self._draw(shape, normal=True)

    def _draw(self, shape: Shape, normal: bool) -> Tensor:
        with self._state._storage.context.lock:  # Two threads must not get the same draw.
            values = apply(PHILOX, self._state, shape=as_shape("random", shape), normal=normal)
            self._state[1:] += 1
        return values
