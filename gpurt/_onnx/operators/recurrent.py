"""Recurrent layers, in float32. Both directions take their steps together, as a batch of two."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from gpurt import _api as xp
from gpurt import nn
from gpurt._api.execute import apply
from gpurt._api.linear_algebra import multiplied
from gpurt._api.tensor import Tensor
from gpurt._core.dtypes import float32
from gpurt._core.errors import ShapeError
from gpurt._core.model_limits import STEPS
from gpurt._onnx.definition import Floats, Site, operator
from gpurt._onnx.gates import gate_functions
from gpurt._ops.elementwise import SCALE_SHIFT

Direction = Literal["forward", "reverse", "bidirectional"]
States = Sequence[Tensor]  # Each is (directions, batch, hidden). The first is the output.
_multiply_add = partial(apply, SCALE_SHIFT)


@operator("RNN", since=7)
def rnn(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activations: Sequence[str] = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
    site: Site,
) -> tuple[Tensor, ...]:
    layer = _layer("RNN", 1, x, w, r, b, sequence_lens, direction, hidden_size, layout)
    (f,) = gate_functions(
        "RNN", ("Tanh",), len(r), activations, activation_alpha, activation_beta, clip
    )
    recur = _recurrence(r)
    return layer.run(lambda x, h: [f(recur(h, x))], site, initial_h=initial_h)


@operator("GRU", since=7)
def gru(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    *,
    activations: Sequence[str] = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    layout: Literal[0, 1] = 0,
    linear_before_reset: int = 0,
    site: Site,
) -> tuple[Tensor, ...]:
    layer = _layer("GRU", 3, x, w, r, b, sequence_lens, direction, hidden_size, layout)
    f, g = gate_functions(
        "GRU", ("Sigmoid", "Tanh"), len(r), activations, activation_alpha, activation_beta, clip
    )
    n, inner_bias = r.shape[2], []
    recur_gates, recur_new = _recurrence(r[:, : 2 * n]), _recurrence(r[:, 2 * n :])
    if linear_before_reset and layer.b is not None:  # The reset gate scales this part of the bias.
        inner_bias = [layer.b[:, None, 5 * n :]]
        layer = layer._replace(b=xp.pad(layer.b[:, : 5 * n], ((0, 0), (0, n))))

    def step(x: Tensor, h: Tensor) -> States:
        gates, x_new = f(recur_gates(h, x[..., : 2 * n])), x[..., 2 * n :]
        keep, reset = gates[..., :n], gates[..., n:]
        if linear_before_reset:
            new = g(_multiply_add(reset, recur_new(h, *inner_bias), x_new))
        else:
            new = g(recur_new(reset * h, x_new))
        return [_multiply_add(keep, h - new, new)]

    return layer.run(step, site, initial_h=initial_h)


@operator("LSTM", since=7)
def lstm(
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None = None,
    sequence_lens: Tensor | None = None,
    initial_h: Tensor | None = None,
    initial_c: Tensor | None = None,
    p: Tensor | None = None,
    *,
    activations: Sequence[str] = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: Literal[0, 1] = 0,
    site: Site,
) -> tuple[Tensor, ...]:
    layer = _layer("LSTM", 4, x, w, r, b, sequence_lens, direction, hidden_size, layout)
    usual = "Sigmoid", "Tanh", "Tanh"
    f, g, squash = gate_functions(
        "LSTM", usual, len(r), activations, activation_alpha, activation_beta, clip
    )
    n, recur = r.shape[2], _recurrence(r)
    _require_shape("LSTM", "P", p, len(r), 3 * n)
    peepholes = None if p is None else xp.split(xp.asarray(p, float32)[:, None], 3, -1)

    def step(x: Tensor, h: Tensor, c: Tensor) -> States:
        sums = recur(h, x)
        gates = f(sums[..., : 3 * n]) if peepholes is None else sums

        def gate(at: int, cell: Tensor) -> Tensor:
            part = gates[..., at * n : (at + 1) * n]
            return part if peepholes is None else f(_multiply_add(cell, peepholes[at], part))

        admit, new = gate(0, c), g(sums[..., 3 * n :])
        c = _multiply_add(admit, new, (1 - admit if input_forget else gate(2, c)) * c)
        return gate(1, c) * squash(c), c

    return layer.run(step, site, initial_h=initial_h, initial_c=initial_c)


def _recurrence(r: Tensor) -> Callable[..., Tensor]:
    """The function h @ r.mT + addends. `r` is padded to whole quads here, and not by every step."""
    spare = ((0, 0), (0, 0), (0, -r.shape[2] % 4))

    def padded(x: Tensor) -> Tensor:
        return xp.pad(x, spare) if r.shape[2] % 4 else x

    weight = padded(xp.asarray(r, float32)).mT
    return lambda h, *addends: multiplied(padded(h), weight, *addends, algorithm=None)


class _Layer(NamedTuple):
    """What the three operators share: all but the step."""

    op: str
    x: Tensor  # (time, batch, features)
    w: Tensor
    b: Tensor | None
    lengths: Tensor | None
    hidden: int
    strides: tuple[int, ...]  # Through time, for each direction.
    batch_first: bool

    def run(
        self, step: Callable[..., States], site: Site, **initial: Tensor | None
    ) -> tuple[Tensor, ...]:
        """`step` takes the projected input and the states, and gives the next states."""
        time, batch, _ = self.x.shape
        STEPS.require(time)
        shape, device = (len(self.w), batch, self.hidden), self.x.device
        states: States = [self._initial(name, given, shape) for name, given in initial.items()]
        inputs, outputs = self._reordered(self._projected()), []
        if self.lengths is not None:
            within = xp.arange(time, device=device)[:, None, None, None] < self.lengths[:, None]
            active = self._reordered(xp.broadcast_to(within, (time, *shape[:2], 1)))
        for t in range(time):
            new = step(inputs[t], *states)
            if self.lengths is not None:  # Outside its sequence, a state stays as it is.
                new = [xp.where(active[t], *pair) for pair in zip(new, states, strict=True)]
            states = new
            outputs.append(states[0])
        y = xp.empty((0, *shape), device=device)
        if site.wants(0) and outputs:
            y = self._reordered(xp.stack(outputs))
            y = y if self.lengths is None else xp.where(within, y, 0)
        if self.lengths is not None or not time:  # As in onnxruntime, no steps give zeros.
            started = xp.any(within, 0) if time else False
            states = [xp.where(started, state, 0) for state in states]
        results = [xp.moveaxis(v, -2, 0) if self.batch_first else v for v in (y, *states)]
        return tuple(xp.asarray(v, self.x.dtype) for v in results)

    def _projected(self) -> Tensor:
        """x @ w.mT and both biases, for all steps at once: (time, directions, batch, gates)."""
        directions, width, features = self.w.shape
        x, w = xp.asarray(self.x, float32), xp.asarray(self.w, float32)
        bias = None if self.b is None else xp.ravel(self.b[:, :width] + self.b[:, width:])
        y = nn.linear(x, w.reshape(directions * width, features), bias)
        return xp.swapaxes(y.reshape(*x.shape[:2], directions, width), 1, 2)

    def _reordered(self, x: Tensor) -> Tensor:
        """From the order of time to that of each direction's steps, or back."""
        if len(self.strides) == 1:
            return x[:: self.strides[0]]
        return xp.stack([x[::stride, at] for at, stride in enumerate(self.strides)], 1)

    def _initial(self, name: str, given: Tensor | None, shape: tuple[int, int, int]) -> Tensor:
        if given is None:
            return xp.zeros(shape, device=self.x.device)
        leading = shape[1::-1] if self.batch_first else shape[:2]
        _require_shape(self.op, name, given, *leading, self.hidden)
        return xp.asarray(xp.swapaxes(given, 0, 1) if self.batch_first else given, float32)


def _layer(
    op: str,
    gates: int,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    b: Tensor | None,
    lengths: Tensor | None,
    direction: Direction,
    hidden_size: int | None,
    layout: int,
) -> _Layer:
    if x.ndim != 3 or r.ndim != 3:
        raise ShapeError(f"{op}: X and R need three axes, but have shapes {x.shape} and {r.shape}.")
    x = xp.swapaxes(x, 0, 1) if layout else x
    strides = {"forward": (1,), "reverse": (-1,), "bidirectional": (1, -1)}[direction]
    hidden = r.shape[2] if hidden_size is None else hidden_size
    _require_shape(op, "W", w, len(strides), gates * hidden, x.shape[2])
    _require_shape(op, "R", r, len(strides), gates * hidden, hidden)
    _require_shape(op, "B", b, len(strides), 2 * gates * hidden)
    _require_shape(op, "sequence_lens", lengths, x.shape[1])
    b = None if b is None else xp.asarray(b, float32)
    return _Layer(op, x, w, b, lengths, hidden, strides, bool(layout))


def _require_shape(op: str, name: str, x: Tensor | None, *shape: int) -> None:
    if x is not None and x.shape != shape:
        raise ShapeError(
            f"{op}: to fit X, direction and hidden_size, {name} must have shape {shape}, but has "
            f"shape {x.shape}."
        )
