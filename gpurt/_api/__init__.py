"""Everything that `gpurt` exports."""

# `tensor` comes first: it and the functions that its methods call import each other.
from gpurt._api.tensor import Tensor  # isort: skip
from gpurt._api.arithmetic import (
    abs,
    add,
    divide,
    exp,
    log,
    maximum,
    minimum,
    multiply,
    negative,
    pow,
    sqrt,
    square,
    subtract,
)
from gpurt._api.compiled import compile
from gpurt._api.creation import (
    asarray,
    constant,
    empty,
    empty_like,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from gpurt._api.hardware import Device, device
from gpurt._api.kernel import Kernel
from gpurt._api.linear_algebra import matmul
from gpurt._api.manipulation import (
    astype,
    broadcast_to,
    expand_dims,
    matrix_transpose,
    permute_dims,
    reshape,
    squeeze,
)
from gpurt._api.statistics import max, mean, min, prod, std, sum, var
from gpurt._core.dtypes import (
    bool_ as bool,
    float16,
    float32,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from gpurt._core.errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    Error,
    IndexingError,
    ModelError,
    OutOfMemoryError,
    ShapeError,
    UnsupportedError,
)

__all__ = ['ArgumentError', 'CompileError', 'Device', 'DeviceError', 'Error', 'IndexingError', 'Kernel', 'ModelError', 'OutOfMemoryError', 'ShapeError', 'Tensor', 'UnsupportedError', 'abs', 'add', 'asarray', 'astype', 'bool', 'broadcast_to', 'compile', 'constant', 'device', 'divide', 'empty', 'empty_like', 'exp', 'expand_dims', 'float16', 'float32', 'full', 'full_like', 'int16', 'int32', 'int64', 'int8', 'log', 'matmul', 'matrix_transpose', 'max', 'maximum', 'mean', 'min', 'minimum', 'multiply', 'negative', 'ones', 'ones_like', 'permute_dims', 'pow', 'prod', 'reshape', 'sqrt', 'square', 'squeeze', 'std', 'subtract', 'sum', 'uint16', 'uint32', 'uint64', 'uint8', 'var', 'zeros', 'zeros_like']
