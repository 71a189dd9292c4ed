"""What an op is, and the plan of dispatches that its lowering fills in. No device is needed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

from gpurt._compiler.library import shipped_shader
from gpurt._compiler.shader import Shader
from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.dtypes import DType
from gpurt._core.errors import UnsupportedError
from gpurt._core.spec import Footprint, Shape, Spec, ceil_div
from gpurt._ops.limits import require_indexable, within_32_bits
from gpurt._runtime.arguments import push_constants, specialization_constants
from gpurt._runtime.pipelines import Constants
from gpurt._runtime.storage import footprint_of
from gpurt._runtime.submissions import ELEMENT_WORK, load_of, pieces

# An op's options, as hashable pairs of name and value.
Attributes = tuple[tuple[str, Any], ...]
_SIGNED_ID, _FIRST_FORMAT_ID = 31, 32


@dataclass(frozen=True, eq=False)
class Op:
    """`lower(plan, output, *inputs, **attributes)` takes operands and adds dispatches.

    `infer(*inputs, **attributes)` takes specs, raises if they are wrong, and gives the spec of a
    fresh output, all of which `lower` writes. Neither meets an image unless it `takes_images`.
    """

    name: str
    infer: Callable[..., Spec]
    lower: Callable[..., None]
    takes_images: bool = False


@dataclass(frozen=True, eq=False)
class Update:
    """Like an op, but it is given any number of outputs, which it may read or leave in part."""

    name: str
    lower: Callable[..., None]
    takes_images: bool = False


def refuse_images(op: Op | Update, specs: Iterable[Spec]) -> None:
    if not op.takes_images and any(spec.is_image for spec in specs):
        raise UnsupportedError(f"{op.name}: takes tensors, not images. Pass image.to_tensor().")


class Operand(NamedTuple):
    """A view of one of a plan's buffers: the outputs, then the inputs, then the temporaries."""

    slot: int
    spec: Spec

    def view(self, spec: Spec) -> "Operand":
        return Operand(self.slot, spec)

    def permute(self, axes: Sequence[int]) -> "Operand":
        return Operand(self.slot, self.spec.permute(axes))

    def broadcast(self, shape: Shape) -> "Operand":
        return Operand(self.slot, self.spec.broadcast(shape))


class Dispatch(NamedTuple):
    shader: Shader
    slots: tuple[int, ...]  # In the order of the shader's bindings.
    constants: Constants
    push: bytes
    workgroups: Triple
    robust: bool = False  # For a user's shader, whose indices may leave its buffers.
    # These two are as in a `Launch`.
    ranges: tuple[int, ...] | None = None
    load: float = 0


class Choice(NamedTuple):
    """One way to run a configuration, as a line of a tuning file has it."""

    workgroup: Triple
    options: tuple[tuple[str, int | str], ...] = ()

    @property
    def fields(self) -> tuple[str, ...]:
        return *map(str, self.workgroup), *(f"{name}={value}" for name, value in self.options)


class Offer(NamedTuple):
    config_id: str
    default: Choice
    candidates: Callable[[], Iterable[Choice]]  # The most promising first.

    def choices(self) -> list[Choice]:
        """The default, then the others."""
        return list(dict.fromkeys([self.default, *self.candidates()]))


Chooser = Callable[[Offer], Choice]


class Plan:
    def __init__(
        self, op: str, caps: Capabilities, operands: int, chooser: Chooser | None = None
    ) -> None:
        self.op = op
        self.caps = caps
        self.dispatches: list[Dispatch] = []
        self.temporaries: list[Footprint] = []
        self.chosen: dict[str, Choice] = {}
        self._operands = operands
        self._chooser = chooser
        # The size of a workgroup, for kernels that have no reason to prefer another.
        self.threads = 256 if most_threads(caps) >= 256 else 128
        self.takes_any_threads = True  # So far, no kernel has a reason.

    def temporary(self, spec: Spec) -> Operand:
        self.temporaries.append(footprint_of(self.op, spec, self.caps))
        return Operand(self._operands + len(self.temporaries) - 1, spec)

    def choose(
        self, config_id: str, default: Choice, candidates: Callable[[], Iterable[Choice]]
    ) -> Choice:
        """Offers the tuner a choice. `config_id` says all that decides the candidates."""
        if self._chooser is None:
            return default
        choice = self.chosen[config_id] = self._chooser(Offer(config_id, default, candidates))
        return choice

    def dispatch(
        self,
        template: str | Shader,
        macros: Iterable[str | None],
        operands: Sequence[Operand],
        *,
        workgroups: int | tuple[int, int],
        constants: Mapping[str, Any],
        push: Mapping[str, Any],
        work: int = 0,
    ) -> None:
        """Adds a shipped variant, or a shader made at run time. Both build on `lib/grid.glsl`.

        `work` is its multiply-adds, if it does much more than pass over its operands once. It may
        then run in pieces. Like a folded grid, those may overshoot `workgroups` by far.
        """
        labels = frozenset(filter(None, macros))
        shader = shipped_shader(template, labels) if isinstance(template, str) else template
        if "THREADS" in constants or not _works_alone(shader):
            self.takes_any_threads = False
        given = {"THREADS": self.threads, "PACKS_HALF_TO_NEAREST": self.caps.packs_half_to_nearest}
        given |= _integer_formats(shader, [operand.spec.dtype for operand in operands])
        slots = tuple(operand.slot for operand in operands)
        require_indexable(self.op, shader.name, (operand.spec for operand in operands))
        with within_32_bits(self.op):
            specialized = specialization_constants(shader, given | dict(constants))
            pushed = push_constants(shader, push)
        count = workgroups if isinstance(workgroups, int) else prod(workgroups)
        load = load_of(work + ELEMENT_WORK * sum(x.spec.size for x in operands), self.caps)
        # One pass over what a device can bind is never too long.
        if work and (cut := pieces(count, load, self.caps)):
            for width, shift in cut:
                placed = specialization_constants(shader, {"IN_PIECES": True, "PIECE_SHIFT": shift})
                piece = Dispatch(shader, slots, specialized + placed, pushed, (width, 1, 1))
                self.dispatches.append(piece._replace(load=load * width / count))
            return
        grid = self._folded(count) if isinstance(workgroups, int) else (*workgroups, 1)
        self.dispatches.append(Dispatch(shader, slots, specialized, pushed, grid, load=load))

    def _folded(self, workgroups: int) -> Triple:
        most_x, most_y, _ = self.caps.max_workgroups
        y = ceil_div(workgroups, most_x)
        if y > most_y:
            raise UnsupportedError(
                f"{self.op}: needs {workgroups:,} workgroups, but this device runs at most "
                f"{most_x * most_y:,} at once. Work in smaller parts."
            )
        return ceil_div(workgroups, y), y, 1


def _works_alone(shader: Shader) -> bool:
    """Whether an invocation has nothing to do with the others of its workgroup."""
    in_subgroups = any(name.startswith(("Group", "Cooperative")) for name in shader.requires)
    return not (in_subgroups or shader.reflection.shared_bytes)


def _integer_formats(shader: Shader, dtypes: Sequence[DType]) -> dict[str, int]:
    """The constants of `lib/buffers.glsl` and `lib/integer.glsl` that the shader declares."""
    formats = [value for dtype in dtypes for value in (8 * dtype.itemsize, dtype.kind == "i")]
    by_id = dict(enumerate(formats, _FIRST_FORMAT_ID))
    by_id[_SIGNED_ID] = dtypes[min(1, len(dtypes) - 1)].kind == "i"
    return {c.name: by_id[c.id] for c in shader.reflection.spec_constants if c.id in by_id}


def most_threads(caps: Capabilities) -> int:
    """In a workgroup that lies along one axis, as all of gpurt's do. It is at least 128."""
    return min(caps.max_invocations, caps.max_workgroup_size[0])


def dtype_label(dtype: DType) -> str:
    """As in a configuration's id: f16, i8."""
    return f"{dtype.kind}{8 * dtype.itemsize}"


def shape_label(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "1"


def type_macro(dtype: DType) -> str:
    """The type of `lib/types.glsl` that computes with a dtype."""
    return f"FP{8 * dtype.itemsize}" if dtype.kind == "f" else bits_macro(dtype)


def bits_macro(*dtypes: DType) -> str:
    """The type that moves elements of these dtypes untouched."""
    return "INT64" if any(dtype.itemsize == 8 for dtype in dtypes) else "INT"
