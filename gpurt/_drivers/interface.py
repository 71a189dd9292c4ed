"""What the runtime asks of a driver.

Work is queued in order, but may overlap until `barrier`. The runtime decides where barriers go, and
calls a driver from one thread at a time, except for `create_pipeline`. A call that raises
`OutOfMemoryError` loses no work, and may be made again. One that loses work raises `DeviceError`,
as does every wait from then on.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpurt._compiler.shader import Shader
from gpurt._core.capabilities import Triple
from gpurt._core.spec import Extent

Bytes = NDArray[np.uint8]


class Buffer:
    """One allocation of device memory: an image, if it has an extent. Compared by identity."""

    __slots__ = ("extent", "handle", "nbytes")

    def __init__(self, handle: Any, nbytes: int, extent: Extent | None = None) -> None:
        self.extent = extent
        self.handle = handle
        self.nbytes = nbytes


class Region(NamedTuple):
    """Whole 32-bit words of a buffer: all of it, for an image or without a binding alignment."""

    buffer: Buffer
    offset: int
    nbytes: int


class Launch(NamedTuple):
    """A dispatch, less its buffers."""

    pipeline: Any
    push: bytes
    workgroups: Triple
    # The bytes to bind of each region, for a shader whose narrow arrays end inside a word. Those
    # take device features, so a driver that offers none can ignore this.
    ranges: tuple[int, ...] | None = None
    kernel: str = ""  # The shader's name, for profiles.
    load: float = 0  # Its share of the work that one submission may hold.


# Dispatches that do not depend on each other. Regions are in the order of the shader's operands.
Stage = Sequence[tuple[Launch, Sequence[Region]]]
Download = tuple[Region, Bytes]


class Driver(ABC):
    saves_caches = True  # Off in a process whose pipelines are mostly of no use to later ones.

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer:
        """Raises `OutOfMemoryError`, and stays usable, if the memory is not there."""

    def allocate_image(self, extent: Extent) -> Buffer:
        """As `allocate`, for a driver whose devices bind images. Only `copy` and shaders use it."""
        raise NotImplementedError

    @abstractmethod
    def free(self, buffer: Buffer) -> None:
        """No queued work may still use the buffer."""

    @abstractmethod
    def create_pipeline(self, shader: Shader, constants: Mapping[int, int], *, robust: bool) -> Any:
        """`constants` holds the bits of each 32-bit specialization constant, by id.

        `robust` asks that accesses outside a binding be contained, where the device can do so.
        The pipeline's device objects are released when it is garbage and no work uses it.
        """

    @abstractmethod
    def upload(self, data: Bytes, target: Region) -> None:
        """Queues a write of `data`, which may stop short of the last word. It is copied at once."""

    @abstractmethod
    def download(self, transfers: Sequence[Download]) -> None:
        """Waits, as seldom as it can, and fills each array from the start of its region."""

    @abstractmethod
    def copy(self, source: Region, target: Region) -> None:
        """Queues a copy between regions of one size, or between images of one extent."""

    @abstractmethod
    def dispatch(self, launch: Launch, regions: Sequence[Region]) -> None:
        """Queues a dispatch."""

    @abstractmethod
    def barrier(self) -> None:
        """Makes what is queued from now on wait for, and see, all that was queued before."""

    @abstractmethod
    def record(self, stages: Sequence[Stage]) -> Any:
        """Prepares dispatches, with a barrier between stages, to be replayed any number of times.

        The recording's device objects are released when it is garbage and no work uses it.
        """

    @abstractmethod
    def replay(self, recording: Any) -> None:
        """Queues a recording."""

    @abstractmethod
    def timestamp(self) -> None:
        """Queues a reading of the device's clock, for when all earlier work is done."""

    @abstractmethod
    def take_timestamps(self) -> list[int]:
        """Waits, and gives up the readings, in nanoseconds from the first, if there is a clock."""

    @abstractmethod
    def submit(self) -> None:
        """Starts the queued work without waiting for it."""

    @abstractmethod
    def backlog(self) -> int:
        """How many submissions the device has yet to finish."""

    @abstractmethod
    def wait(self) -> None:
        """Returns when all queued work is done."""

    @abstractmethod
    def shed(self) -> set[Buffer]:
        """Waits for what was submitted, and releases what it keeps for reuse.

        Returns the buffers of the work that is still queued, as submitting it may take memory too.
        """

    @abstractmethod
    def close(self) -> None:
        """Saves caches and releases the device, even a lost one, with all that is alive on it."""
