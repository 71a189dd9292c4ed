"""The memory behind a tensor and all its views."""

from gpurt._core.capabilities import Capabilities
from gpurt._core.errors import ArgumentError, OutOfMemoryError
from gpurt._drivers.interface import Region
from gpurt._runtime.context import Context


class Storage:
    """`region` is None for a result that exists only inside a function that is being captured."""

    __slots__ = ("constant", "context", "nbytes", "region")

    def __init__(self, context: Context, nbytes: int, region: Region | None) -> None:
        self.context = context
        self.nbytes = nbytes
        self.region = region
        self.constant = False

    def __del__(self) -> None:
        if self.region is not None:
            self.context.pool.release(self.region)


def allocate(context: Context, nbytes: int) -> Storage:
    """The caller holds the context's lock."""
    return Storage(context, nbytes, context.pool.allocate(nbytes))


def region_of(storage: Storage) -> Region:
    if storage.region is None:
        raise ArgumentError(
            "This tensor was made while gpurt.compile captured a function, and has no data outside "
            "it. Return it, alone or in a tuple, list, dict or dataclass, or write it into an "
            "existing tensor: state[...] = y."
        )
    return storage.region


def require_bindable(op: str, nbytes: int, caps: Capabilities) -> None:
    if nbytes > caps.max_binding_bytes:
        raise OutOfMemoryError(
            f"{op}: needs a buffer of {nbytes:,} bytes, but this device binds at most "
            f"{caps.max_binding_bytes:,} (maxStorageBufferRange). Work in smaller parts."
        )
