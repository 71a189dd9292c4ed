"""How an operator is defined: by a function whose signature says what it takes.

Positional parameters are the node's inputs, and an absent one takes its default. Attributes come by
name, in snake case, so one that became an input in a later opset needs no second definition. A node
with an attribute that the function lacks, or a value outside a `Literal`, is refused at load.

An input's annotation says in what form it comes:

    Tensor               on the device
    Array                the same, but if all the node's inputs are small and known they come as
                         NumPy arrays, so that shape arithmetic folds on the host
    Operand              as it is: a NumPy array if it is known, a tensor, or a list for a sequence
    Like                 as it is, for its shape and dtype alone
    int, float, bool,    read on the host, which ends a compiled stretch if it depends on the data
    Ints, Floats

A function gives one value, or a tuple for several outputs. It never writes to an input.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from numpy.typing import NDArray
from onnx import helper

from gpurt._api.hardware import Device
from gpurt._api.tensor import Tensor
from gpurt._core.declarations import Dimension
from gpurt._core.dtypes import DType
from gpurt._core.errors import ModelError


class Role(Enum):
    DEVICE = auto()
    FOLDING = auto()
    AS_IT_IS = auto()
    LIKE = auto()
    NUMBER = auto()
    NUMBERS = auto()


Array = Annotated[Tensor, Role.FOLDING]
Operand = Annotated[Any, Role.AS_IT_IS]
Like = Annotated[Tensor, Role.LIKE]
Ints = Annotated[tuple[int, ...], Role.NUMBERS]
Floats = Annotated[tuple[float, ...], Role.NUMBERS]
Host = NDArray[Any]
Body = Callable[..., list[Any]]  # A graph attribute: from its inputs to its outputs.

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Site:
    """Where an operator is applied. A function gets it by having a parameter named `site`."""

    version: int  # The opset in which this form of the operator appeared.
    wanted: tuple[bool, ...]  # For each output that the node lists, whether it has a name.
    device: Device
    # The outputs' dtypes in the model, and for a node with a body, the shapes that it declares.
    dtypes: tuple[Any, ...] = ()
    shapes: tuple[tuple[Dimension, ...], ...] = ()
    state: dict[str, Any] = field(default_factory=dict)  # Lasts as long as the session.

    def wants(self, output: int) -> bool:
        return output < len(self.wanted) and self.wanted[output]


class Input(NamedTuple):
    name: str
    role: Role


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    function: Callable[..., Any]
    since: int
    eager: bool
    random: bool
    inputs: tuple[Input, ...]
    rest: Role | None  # That of any further inputs.
    choices: Mapping[str, tuple[Any, ...] | None]  # Each parameter's values, if they are few.

    @property
    def family(self) -> str:
        return self.function.__module__.rpartition(".")[2]

    def roles(self, count: int) -> list[Role]:
        """Those of a node's inputs. The list is short if the function takes fewer."""
        named = [role for _, role in self.inputs[:count]]
        return named + [self.rest] * (count - len(named)) if self.rest else named


OPERATORS: dict[str, list[Operator]] = {}


def operator(
    *names: str, since: int = 1, eager: bool = False, random: bool = False
) -> Callable[[_Function], _Function]:
    """Defines operators, from opset `since` until another definition takes over.

    An `eager` one runs between compiled stretches, so it may read its tensors and give shapes that
    depend on them. A `random` one is never folded.
    """

    def define(function: _Function) -> _Function:
        parameters = inspect.signature(function).parameters.values()
        inputs = tuple(
            Input(p.name, _role(p.annotation))
            for p in parameters
            if p.kind is p.POSITIONAL_OR_KEYWORD
        )
        rest = next((_role(p.annotation) for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        choices = {p.name: _choices(p.annotation) for p in parameters}
        for name in names:
            forms = OPERATORS.setdefault(name, [])
            forms.append(Operator(name, function, since, eager, random, inputs, rest, choices))
            forms.sort(key=lambda form: -form.since)
        return function

    return define


def namespace(x: Tensor) -> Any:
    """NumPy or gpurt, whichever an `Array` belongs to."""
    return x.__array_namespace__()


def require_tensor(op: str, what: str, x: Any) -> None:
    if x is None or isinstance(x, list):
        raise ModelError(
            f"{op}: {what} must be a tensor, but is {'empty' if x is None else 'a sequence'}. A "
            "value must have one type in both branches of an If, and in every trip of a loop."
        )


def dtype_of(element_type: int) -> DType:
    """The dtype that an attribute such as `to` names."""
    dtype: DType = helper.tensor_dtype_to_np_dtype(element_type)
    return dtype


def _without_none(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, UnionType):
        return next(kind for kind in get_args(annotation) if kind is not NoneType)
    return annotation


def _role(annotation: Any) -> Role:
    kind = _without_none(annotation)
    if get_origin(kind) is Annotated:
        role: Role = get_args(kind)[1]
        return role
    return Role.DEVICE if kind is Tensor else Role.NUMBER


def _choices(annotation: Any) -> tuple[Any, ...] | None:
    kind = _without_none(annotation)
    return get_args(kind) if get_origin(kind) is Literal else None
