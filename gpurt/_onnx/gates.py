"""The activations that recurrent operators name in their attributes."""

from collections.abc import Callable, Sequence
from functools import partial

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.tensor import Tensor
from gpurt._core.choices import require_choice
from gpurt._core.errors import ArgumentError

Gate = Callable[[Tensor], Tensor]
# Each with the defaults of its alpha and its beta, as far as it takes them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "relu": (nn.relu, ()),
    "tanh": (nn.tanh, ()),
    "sigmoid": (nn.sigmoid, ()),
    "softsign": (nn.softsign, ()),
    "softplus": (nn.softplus, ()),
    "elu": (nn.elu, (1.0,)),
    "leakyrelu": (nn.leaky_relu, (0.01,)),
    "thresholdedrelu": (lambda x, alpha: nn.threshold(x, alpha, 0), (1.0,)),
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "scaledtanh": (lambda x, alpha, beta: alpha * xp.tanh(beta * x), (1.0, 1.0)),
    "hardsigmoid": (lambda x, alpha, beta: xp.clip(alpha * x + beta, 0, 1), (0.2, 0.5)),
}
_Choice = tuple[str, tuple[float, ...]]


def gate_functions(
    op: str,
    usual: Sequence[str],
    directions: int,
    names: Sequence[str],
    alphas: Sequence[float],
    betas: Sequence[float],
    clip: float | None,
) -> list[Gate]:
    """One in place of each of the `usual`, for tensors whose first axis is the direction.

    Alphas and betas go, in order, to the activations that take them. `clip` bounds the inputs of
    the first two functions; an LSTM's third acts on the cell, which onnxruntime leaves unbounded.
    """
    count = len(usual)
    names = names or [*usual] * directions
    if len(names) not in (count * directions, count * 2):  # RNN's default is always for two.
        raise ArgumentError(
            f"{op}: takes {count} activations for each of {directions} directions, but got {names}."
        )
    if clip is not None and not clip > 0:
        raise ArgumentError(f"{op}: clip must be positive, but is {clip}. For none, leave it out.")
    given, choices = (iter(alphas), iter(betas)), []
    for name in map(str.lower, names[: count * directions]):
        require_choice(op, "an activation", name, tuple(_ACTIVATIONS))
        choices.append((name, tuple(map(next, given, _ACTIVATIONS[name][1]))))
    return [partial(_gate, choices[at::count], clip if at < 2 else None) for at in range(count)]


def _gate(choices: Sequence[_Choice], clip: float | None, x: Tensor) -> Tensor:
    x = x if clip is None else xp.clip(x, -clip, clip)
    if len(set(choices)) == 1:
        return _activate(choices[0], x)
    return xp.stack([_activate(choice, x[at]) for at, choice in enumerate(choices)])


def _activate(choice: _Choice, x: Tensor) -> Tensor:
    name, parameters = choice
    return _ACTIVATIONS[name][0](x, *parameters)
