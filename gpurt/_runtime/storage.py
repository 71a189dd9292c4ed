"""The memory behind an image, or a tensor and all its views."""

from gpurt._core.capabilities import Capabilities
from gpurt._core.errors import ArgumentError, OutOfMemoryError, UnsupportedError
from gpurt._core.spec import Footprint, Spec, bytes_of
from gpurt._drivers.interface import Region
from gpurt._runtime.context import Context


class Storage:
    """`region` is None for a result that exists only inside a function that is being captured."""

    __slots__ = ("__weakref__", "constant", "content", "context", "digest", "footprint", "region")

    def __init__(self, context: Context, footprint: Footprint, region: Region | None) -> None:
        self.context = context
        self.footprint = footprint
        self.region = region
        self.constant = False
        self.content: bytes | None = None  # Of a constant that is small enough to be one number.
        self.digest: bytes | None = None  # Of a constant: only equal contents have the same.

    @property
    def nbytes(self) -> int:
        return bytes_of(self.footprint)

    def __del__(self) -> None:
        if (region := getattr(self, "region", None)) is not None:  # Ctrl-C may cut __init__ short.
            self.context.pool.release(region)


def allocate(context: Context, footprint: Footprint) -> Storage:
    """The caller holds the context's lock."""
    return Storage(context, footprint, context.pool.allocate(footprint))


def region_of(storage: Storage) -> Region:
    if storage.region is None:
        raise ArgumentError(
            "This tensor was made while gpurt.compile captured a function, and has no data outside "
            "it. Return it, alone or in a tuple, list, dict or dataclass, or write it into an "
            "existing tensor: state[...] = y."
        )
    return storage.region


def footprint_of(op: str, spec: Spec, caps: Capabilities) -> Footprint:
    """What a fresh spec needs. An image in a buffer has the limit of a real one, to be portable."""
    if spec.is_image:
        width, height, _ = extent = spec.extent
        if max(width, height) > caps.max_image_size:
            raise UnsupportedError(
                f"{op}: an image of shape {spec.shape} is {width:,} texels wide (W * ceil(C / 4)) "
                f"and {height:,} high (N * H), but this device's limit is {caps.max_image_size:,} "
                "for each (maxImageDimension2D). Split it, or use a tensor."
            )
        if caps.binds_images:
            if extent.nbytes > caps.max_allocation_bytes:
                raise OutOfMemoryError(
                    f"{op}: an image of shape {spec.shape} takes {extent.nbytes:,} bytes, but this "
                    f"device allocates at most {caps.max_allocation_bytes:,}. Split it."
                )
            return extent
    nbytes = spec.nbytes
    require_bindable(op, nbytes, caps)
    return nbytes


def require_bindable(op: str, nbytes: int, caps: Capabilities) -> None:
    if nbytes > caps.max_binding_bytes:
        raise OutOfMemoryError(
            f"{op}: needs a buffer of {nbytes:,} bytes, but this device binds at most "
            f"{caps.max_binding_bytes:,} (maxStorageBufferRange). Work in smaller parts."
        )
