"""Runs a user's own shader on tensors."""

import os
import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from gpurt._api.execute import apply_into, fills_storage, require_writable, shared_context
from gpurt._api.manipulation import assign
from gpurt._api.tensor import Tensor
from gpurt._compiler.library import user_shader
from gpurt._compiler.shader import Binding, Shader
from gpurt._compiler.spirv import measured_bindings
from gpurt._core.capabilities import Triple
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import integers
from gpurt._core.spec import Spec, ceil_div, merge_axes, round_up
from gpurt._ops.custom import CUSTOM
from gpurt._ops.plan import Dispatch
from gpurt._runtime.arguments import push_constants, specialization_constants
from gpurt._runtime.pipelines import workgroup_size
from gpurt._runtime.pool import whole_words
from gpurt._runtime.storage import Storage

__all__ = ["Kernel"]

PathLike = str | os.PathLike[str]

_SIGNS_OF_GLSL = re.compile(r"\n|#version|main\s*\(\s*(void)?\s*\)")
_MOST_INVOCATIONS = 2**32  # Along one axis, before gl_GlobalInvocationID wraps around.
# A block of mixed types, or of plain words, which is how portable shaders hold narrow types.
_ANY_DTYPE = (None, "uint32")


class Kernel:
    """A compute shader, from GLSL or template text or from a file. Compiling needs no device.

    `defines` are macros, `variables` go to Jinja2, and `constants` set specialization constants by
    name or by id.
    """

    def __init__(
        self,
        source: PathLike,
        defines: Mapping[str, object] | None = None,
        *,
        variables: Mapping[str, object] | None = None,
        constants: Mapping[str | int, float] | None = None,
        include_dirs: PathLike | Sequence[PathLike] = (),
        target_env: str | None = None,
    ) -> None:
        for name, value in (
            ("defines", defines),
            ("variables", variables),
            ("constants", constants),
        ):
            if not isinstance(value, Mapping | None):
                raise ArgumentError(f"Kernel: {name} must be a dict, but got {value!r}.")
        self._shader = user_shader(
            _text_or_path(source),
            defines=defines or {},
            variables=variables or {},
            include_dirs=_folders(include_dirs),
            target_env=target_env,
        )
        _check_interface(self._shader)
        self._constants = specialization_constants(self._shader, constants or {})
        self._workgroup_size = workgroup_size(self._shader, self._constants)
        if min(self._workgroup_size) < 1:
            raise ArgumentError(f"{self}: a workgroup cannot have size {self._workgroup_size}.")

    def __call__(self, /, *tensors: Tensor, grid: int | Sequence[int] = (), **push: Any) -> None:
        """Takes tensors in binding order, the grid in invocations, and push constants by name.

        The shader sees each tensor as dense, row-major data from element 0. The grid is rounded up
        to whole workgroups, so the shader must check its index. A matrix is given column by column.
        """
        bindings = self._shader.reflection.bindings
        if len(tensors) != len(bindings):
            listing = ", ".join(f"{b.binding}: {b.name}" for b in bindings)
            raise ArgumentError(
                f"{self._shader.name}: takes {len(bindings)} tensors, one for each binding "
                f"({listing}), but got {len(tensors)}."
            )
        for binding, x in zip(bindings, tensors, strict=True):
            _check_tensor(self._shader.name, binding, x)
        caps = shared_context(self._shader.name, tensors).caps
        workgroups = self._workgroups(grid, caps.max_workgroups)
        pushed = push_constants(self._shader, push)
        if 0 in workgroups:
            return

        _check_together(self._shader, tensors)
        dense = _as_dense(tensors)
        written = [at for at, binding in enumerate(bindings) if binding.writes]
        read = [at for at, binding in enumerate(bindings) if not binding.writes]
        slots = tuple(map((written + read).index, range(len(bindings))))
        ranges = tuple(map(_bytes_to_bind, bindings, tensors))
        dispatch = Dispatch(
            self._shader, slots, self._constants, pushed, workgroups, robust=True, ranges=ranges
        )
        apply_into(CUSTOM, [dense[i] for i in written], [dense[i] for i in read], dispatch=dispatch)
        for at in written:
            assign(tensors[at], dense[at])

    def __repr__(self) -> str:
        about = self._shader.reflection
        names = [b.name for b in about.bindings] + [f"{p.name}=" for p in about.push_constants]
        return f"<gpurt.Kernel {self._shader.name}({', '.join(names)})>"

    def _workgroups(self, grid: int | Sequence[int], limits: Sequence[int]) -> Triple:
        name, sizes = self._shader.name, integers(self._shader.name, "grid", grid)
        if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
            raise ArgumentError(
                f"{name}: grid= takes one to three counts of invocations, but got {grid!r}."
            )
        x, y, z = map(ceil_div, (*sizes, 1, 1), self._workgroup_size)
        indexable = (_MOST_INVOCATIONS // size for size in self._workgroup_size)
        limits = tuple(map(min, limits, indexable))
        if any(count > limit for count, limit in zip((x, y, z), limits, strict=True)):
            raise UnsupportedError(
                f"{name}: grid {sizes} makes {(x, y, z)} workgroups of {self._workgroup_size}, "
                f"past this device's limit of {limits}. Use larger workgroups, or more axes."
            )
        return x, y, z


def _text_or_path(source: object) -> str | Path:
    if isinstance(source, str) and _SIGNS_OF_GLSL.search(source):
        return source
    if isinstance(source, str | os.PathLike) and source:
        return Path(source)
    raise ArgumentError(f"Kernel: takes GLSL text or a path, but got {source!r:.60}.")


def _folders(given: PathLike | Sequence[PathLike]) -> list[Path]:
    try:
        return list(map(Path, [given] if isinstance(given, str | os.PathLike) else given))
    except TypeError:
        raise ArgumentError(f"Kernel: include_dirs must be paths, but got {given!r}.") from None


def _check_interface(shader: Shader) -> None:
    about = shader.reflection
    if not about.bindings:
        raise ArgumentError(f"{shader.name}: declares no buffer, so it can have no result.")
    for binding in about.bindings:
        if (binding.kind, binding.set, binding.count) != ("storage_buffer", 0, 1):
            raise UnsupportedError(
                f"{shader.name}: binding {binding.binding} ({binding.name}) is a {binding.kind} "
                f"(count {binding.count}) in set {binding.set}. A Kernel takes single storage "
                "buffers in set 0, and push constants."
            )
    if any(member.name == "grid" for member in about.push_constants):
        raise ArgumentError(f"{shader.name}: grid= is Kernel's own. Rename that push constant.")


def _check_tensor(kernel: str, binding: Binding, x: object) -> None:
    where = f"{kernel}, binding {binding.binding} ({binding.name})"
    if not isinstance(x, Tensor):
        raise ArgumentError(f"{where}: takes a tensor, but got a {type(x).__name__}. Use asarray.")
    held = "uint8" if x.dtype.kind == "b" else x.dtype.name
    if binding.scalar not in (*_ANY_DTYPE, held):
        raise ArgumentError(
            f"{where}: holds {binding.scalar}, but the tensor is {x.dtype}. Convert the tensor, or "
            "declare the buffer as uint words and unpack them."
        )
    if round_up(x.nbytes, 4) < binding.min_bytes:
        raise ShapeError(
            f"{where}: needs {binding.min_bytes} bytes, but shape {x.shape} has {x.nbytes}."
        )
    if binding.writes:
        require_writable(f"{where}, which is not declared readonly", x)


def _check_together(shader: Shader, tensors: Sequence[Tensor]) -> None:
    bound = list(zip(shader.reflection.bindings, tensors, strict=True))
    for binding, x in bound:
        if not x.size and binding.binding in measured_bindings(shader.spirv):
            raise UnsupportedError(
                f"{shader.name}, binding {binding.binding} ({binding.name}): Vulkan cannot bind an "
                "empty tensor, so length() would not be 0. Pass the count as a push constant."
            )
    for (a, x), (b, y) in combinations([pair for pair in bound if pair[0].writes], 2):
        # Each would be copied back, and the one that the shader left alone would undo the other.
        if x._storage is y._storage and _order(x) != _order(y) and _overlap(x, y):
            raise ArgumentError(
                f"{shader.name}: bindings {a.binding} ({a.name}) and {b.binding} ({b.name}) may "
                "both be written, but their views overlap. Declare one readonly, or pass a copy."
            )


def _overlap(x: Tensor, y: Tensor) -> bool:
    memory = np.empty(x._storage.nbytes // x.dtype.itemsize, np.uint8)  # Never touched.
    specs = (x._spec, y._spec)
    a, b = (np.ndarray(s.shape, np.uint8, memory, s.offset, s.strides) for s in specs)
    return bool(x.size and y.size and np.shares_memory(a, b))


def _order(x: Tensor) -> Spec:
    """Equal for views of one storage that list the same elements in the same order."""
    return merge_axes([x._spec])[0]


def _as_dense(tensors: Sequence[Tensor]) -> list[Tensor]:
    """A copy also keeps the shader away from a view's neighbours. Equal views share one."""
    copies: dict[tuple[Storage, Spec], Tensor] = {}
    dense = list(tensors)
    for at, x in enumerate(tensors):
        if not (fills_storage(x) and x._spec.is_contiguous):
            if (key := (x._storage, _order(x))) not in copies:
                copies[key] = x.copy()
            dense[at] = copies[key].reshape(x.shape)
    return dense


def _bytes_to_bind(binding: Binding, x: Tensor) -> int:
    """An array of narrow elements must end with the tensor, or length() would count padding."""
    return x.nbytes if x.size and binding.scalar not in _ANY_DTYPE else whole_words(x.nbytes)
