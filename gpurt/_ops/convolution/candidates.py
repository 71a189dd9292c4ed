"""Makes an op of a table of algorithms, one of which a caller may force."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from gpurt._core.capabilities import Capabilities
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Shape, Spec
from gpurt._ops.convolution.layer import Layer
from gpurt._ops.epilogue import Fusible
from gpurt._ops.plan import Choice, Operand, Plan, dtype_label, shape_label
from gpurt._ops.tile_choice import DEEPEST_SUM, usable_tilings
from gpurt._ops.tiling import Algorithm, Tiling
from gpurt._ops.window import MOST_TAPS, Window

# Gives what a layer lacks for an algorithm, or None.
Rule = Callable[[Capabilities, Layer], str | None]


class Candidate(NamedTuple):
    lower: Callable[..., None]  # Takes the plan and the layer.
    rules: tuple[Rule, ...] = ()
    tensor_addends: int = 1  # How many it can add to a tensor. To an image, each adds one.

    def obstacle(self, caps: Capabilities, layer: Layer) -> str | None:
        return next(filter(None, (rule(caps, layer) for rule in self.rules)), None)


class Candidates(NamedTuple):
    by_name: Mapping[str, Candidate]
    # Names from the best down. The first that applies is the default.
    preference: Callable[[Capabilities, Layer], Iterable[str]]
    # Those that the tuner tries against the default, the most promising first.
    rivals: Callable[[Layer], Iterable[str]] = lambda _layer: ()

    def define(
        self, name: str, infer: Callable[..., Spec], filter_shape: Callable[[Spec], Shape]
    ) -> Fusible:
        return Fusible(
            name,
            partial(infer, name),
            self._lower,
            takes_images=True,
            most_addends=partial(self._most_addends, name),
            filter_shape=filter_shape,
        )

    def choose(
        self, op: str, caps: Capabilities, layer: Layer, algorithm: str | Tiling | None
    ) -> Candidate:
        if isinstance(algorithm, Tiling):
            family = self.choose(op, caps, layer, algorithm.algorithm)
            return family._replace(lower=partial(family.lower, kernel=algorithm))
        for name in [algorithm] if algorithm else self.preference(caps, layer):
            if not (obstacle := self.by_name[name].obstacle(caps, layer)):
                return self.by_name[name]
        others = [repr(n) for n, other in self.by_name.items() if not other.obstacle(caps, layer)]
        advice = (
            f"Leave algorithm= out, or use {', '.join(others)}." if others else "No other fits."
        )
        raise UnsupportedError(f"{op}: algorithm {name!r} {obstacle}. {advice}")

    def _lower(
        self, plan: Plan, *operands: Operand, algorithm: str | Tiling | None, **attributes: Any
    ) -> None:
        layer = _layer(*operands, **attributes)
        if algorithm is None and not layer.x.spec.is_image:
            algorithm = self._tuned(plan, layer)
        self.choose(plan.op, plan.caps, layer, algorithm).lower(plan, layer)

    def _tuned(self, plan: Plan, layer: Layer) -> str | None:
        """Fusion goes by the default, so its rivals must add as much as it was given to."""

        def as_choice(name: str) -> Choice:
            return Choice((plan.threads, 1, 1), (("algorithm", name),))

        def fitting(names: Iterable[str]) -> Iterator[str]:
            return (name for name in names if not self.by_name[name].obstacle(plan.caps, layer))

        def rivals() -> Iterator[Choice]:
            for name in fitting(self.rivals(layer)):
                if len(layer.addends) <= self.by_name[name].tensor_addends:
                    yield as_choice(name)

        if (default := next(fitting(self.preference(plan.caps, layer)), None)) is None:
            return None
        choice = plan.choose(_config_id(plan.op, layer), as_choice(default), rivals)
        return str(dict(choice.options)["algorithm"])

    def _most_addends(
        self,
        op: str,
        caps: Capabilities,
        *operands: Operand,
        algorithm: str | Tiling | None,
        **attributes: Any,
    ) -> int:
        layer = _layer(*operands, **attributes)
        candidate = self.choose(op, caps, layer, algorithm)
        return 1 if layer.x.spec.is_image else candidate.tensor_addends


def _config_id(op: str, layer: Layer) -> str:
    """Such as conv2d_f16_1x64x56x56_to_128x28x28_k3x3_s2x2_d1x1_p1x1_g1_add1."""
    x, window = layer.x.spec, layer.window
    sizes = {"k": window.size, "s": window.stride, "d": window.dilation, "p": window.before}
    return (
        f"{op}_{dtype_label(x.dtype)}_{shape_label(x.shape)}_to_"
        f"{shape_label(layer.out.spec.shape[1:])}_"
        f"{'_'.join(letter + shape_label(size) for letter, size in sizes.items())}_"
        f"g{layer.groups}_add{len(layer.addends)}"
    )


def _layer(
    out: Operand,
    x: Operand,
    weight: Operand,
    *addends: Operand,
    window: Window,
    groups: int,
    activation: str | None = None,
    constant_b: bool = False,
) -> Layer:
    if window.rank == 1:
        window = Window.of_one_pixel(1).joined(window)
        addends = tuple(_as_one_row(addend.broadcast(out.spec.shape)) for addend in addends)
        out, x, weight = map(_as_one_row, (out, x, weight))
    return Layer(out, x, weight, addends, window, groups, activation, constant_b)


def _as_one_row(x: Operand) -> Operand:
    (*outer, length), (*steps, step) = x.spec.shape, x.spec.strides
    return x.view(x.spec._replace(shape=(*outer, 1, length), strides=(*steps, 0, step)))


def on_tensors(_caps: Capabilities, layer: Layer) -> str | None:
    return "takes tensors, not images" if layer.x.spec.is_image else None


def with_kernel(kernel: Algorithm, caps: Capabilities, layer: Layer) -> str | None:
    if usable_tilings(caps, layer.x.spec.dtype, kernel):
        return None
    return (
        f"needs float16 and a device with float16 cooperative matrices (CooperativeMatrixKHR), "
        f"but got {layer.x.spec.dtype} on a device with {len(caps.matrix_shapes)} such shapes"
    )


def one_channel_each(_caps: Capabilities, layer: Layer) -> str | None:
    if layer.channels == 1:
        return None
    return f"needs one input channel in each group, but got {layer.channels}"


def short_window(_caps: Capabilities, layer: Layer) -> str | None:
    return too_long(layer.window.taps, MOST_TAPS)


def too_long(terms: int, most: int = DEEPEST_SUM) -> str | None:
    """For kernels in which one invocation makes a whole sum."""
    return f"sums at most {most:,} terms an output, but got {terms:,}" if terms > most else None
