"""One family of exceptions. Each also derives from the built-in that a caller would catch."""

__all__ = [
    "ArgumentError",
    "CompileError",
    "DeviceError",
    "Error",
    "IndexingError",
    "ModelError",
    "OutOfMemoryError",
    "ShapeError",
    "UnsupportedError",
]


class Error(Exception):
    """Base of every error that gpurt raises."""


class ShapeError(Error, ValueError):
    """Shapes do not fit the operation or each other."""


class ArgumentError(Error, ValueError, TypeError):
    """An argument has the wrong type or value."""


class IndexingError(ShapeError, IndexError):
    """An index or an axis is out of range."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but gpurt or this device cannot do it."""


class OutOfMemoryError(Error, MemoryError):
    """The device cannot hold what was asked for."""


class CompileError(Error, ValueError):
    """A manifest, a template or a shader is at fault."""


class ModelError(Error, ValueError):
    """A model file is at fault."""


class DeviceError(Error, RuntimeError):
    """Vulkan is missing, or a device failed."""


for _error in (Error, IndexingError, *Error.__subclasses__()):
    _error.__module__ = "gpurt"  # Tracebacks and pickles name the public path.
