"""Makes a tensor's methods out of the package's functions, which are found when called.

The methods take what `np.sum(x)` and the like pass on, so those run on the device too.
"""

from collections.abc import Callable
from numbers import Number
from typing import TYPE_CHECKING, Any

from gpurt import _api
from gpurt._core.errors import UnsupportedError
from gpurt._ops import elementwise

if TYPE_CHECKING:
    from gpurt._api.tensor import Tensor

Method = Callable[..., "Tensor"]
Operator = Callable[["Tensor", Any], "Tensor"]


def plain(function: str) -> Method:
    def method(x: "Tensor", /, *args: Any, **options: Any) -> Any:
        return getattr(_api, function)(x, *args, **options)

    return _named(function, method)


def accumulation(function: str) -> Method:
    def method(
        x: "Tensor", axis: Any = None, dtype: Any = None, out: None = None, keepdims: bool = False
    ) -> Any:
        refuse_out(function, out)
        return getattr(_api, function)(x, axis, dtype=dtype, keepdims=keepdims)

    return _named(function, method)


def scan(function: str) -> Method:
    def method(x: "Tensor", axis: Any = None, dtype: Any = None, out: None = None) -> Any:
        refuse_out(function, out)
        return getattr(_api, function)(x, axis, dtype)

    return _named(function, method)


def reduction(function: str) -> Method:
    def method(x: "Tensor", axis: Any = None, out: None = None, keepdims: bool = False) -> Any:
        refuse_out(function, out)
        return getattr(_api, function)(x, axis, keepdims=keepdims)

    return _named(function, method)


def spread(function: str) -> Method:
    def method(
        x: "Tensor",
        axis: Any = None,
        dtype: Any = None,
        out: None = None,
        ddof: float = 0,
        keepdims: bool = False,
        **options: Any,
    ) -> Any:
        refuse_out(function, out)
        x = x if dtype is None else x.astype(dtype, copy=False)
        return getattr(_api, function)(x, axis, ddof=ddof, keepdims=keepdims, **options)

    return _named(function, method)


def operator(function: str) -> Operator:
    def method(x: "Tensor", other: Any) -> Any:
        # NumPy's sign that a type wants its reflected operators to run. An image gives it.
        if not isinstance(other, type(x)) and getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        return getattr(_api, function)(x, other)

    return method


def equality(function: str) -> Operator:
    """Leaves what holds no numbers to Python, so that `x in (None, "auto")` is no error."""
    compare = operator(function)

    def method(x: "Tensor", other: Any) -> Any:
        numeric = hasattr(other, "__array__") or isinstance(other, Number | list | tuple | range)
        return compare(x, other) if numeric else NotImplemented

    return method


def operators(function: str) -> tuple[Operator, Operator, Operator]:
    """The plain, the reflected and the in-place spelling."""

    def reflected(x: "Tensor", other: Any) -> Any:
        return getattr(_api, function)(other, x)

    def in_place(x: "Tensor", other: Any) -> "Tensor":
        _api.evaluation.update(getattr(elementwise, function.upper()), x, other)
        return x

    return operator(function), reflected, in_place


def refuse_out(op: str, out: object) -> None:
    if out is not None:
        raise UnsupportedError(f"{op}: out= is not supported. Assign the result: out[...] = y.")


def _named(function: str, method: Callable[..., Any]) -> Callable[..., Any]:
    method.__name__, method.__qualname__ = function, f"Tensor.{function}"
    method.__doc__ = f"See `gpurt.{function}`."
    return method
