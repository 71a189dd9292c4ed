"""Runs a user's own shader on tensors."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpurt._api.execute import apply_into, fills_storage, require_writable, shared_context
from gpurt._api.manipulation import assign
from gpurt._api.tensor import Tensor
from gpurt._compiler.library import user_shader
from gpurt._compiler.shader import Binding, Shader
from gpurt._core.capabilities import Triple
from gpurt._core.errors import ArgumentError, ShapeError, UnsupportedError
from gpurt._core.shapes import integers
from gpurt._core.spec import ceil_div
from gpurt._ops.custom import CUSTOM
from gpurt._ops.plan import Dispatch
from gpurt._runtime.arguments import push_constants, specialization_constants
from gpurt._runtime.pipelines import workgroup_size

PathLike = str | os.PathLike[str]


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
        include_dirs: Sequence[PathLike] = (),
        target_env: str | None = None,
    ) -> None:
        for name, value in (
            ("defines", defines),
            ("variables", variables),
            ("constants", constants),
        ):
            if not isinstance(value, Mapping | None):
                raise ArgumentError(f"Kernel: {name} must be a dict, but got {value!r}.")
        if isinstance(include_dirs, str | os.PathLike):
            include_dirs = [include_dirs]
        self._shader = user_shader(
            _text_or_path(source),
            defines=defines or {},
            variables=variables or {},
            include_dirs=[Path(folder) for folder in include_dirs],
            target_env=target_env,
        )
        _check_interface(self._shader)
        self._constants = specialization_constants(self._shader, constants or {})
        self._workgroup_size = workgroup_size(self._shader, self._constants)
        if min(self._workgroup_size) < 1:
            raise ArgumentError(f"{self}: a workgroup cannot have size {self._workgroup_size}.")

    def __call__(self, /, *tensors: Tensor, grid: int | Sequence[int], **push: Any) -> None:
        """Takes tensors in binding order, the grid in invocations, and push constants by name.

        The shader sees each tensor as dense, row-major data from element 0. The grid is rounded up
        to whole workgroups, so the shader must check its index.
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

        # A copy also keeps the shader away from the neighbours of a view.
        dense = [x if fills_storage(x) and x._spec.is_contiguous else x.copy() for x in tensors]
        written = [at for at, binding in enumerate(bindings) if binding.writes]
        read = [at for at, binding in enumerate(bindings) if not binding.writes]
        slots = tuple(map((written + read).index, range(len(bindings))))
        dispatch = Dispatch(self._shader, slots, self._constants, pushed, workgroups, robust=True)
        apply_into(CUSTOM, [dense[i] for i in written], [dense[i] for i in read], dispatch=dispatch)
        for at in written:
            assign(tensors[at], dense[at])

    def __repr__(self) -> str:
        about = self._shader.reflection
        names = [b.name for b in about.bindings] + [f"{p.name}=" for p in about.push_constants]
        return f"<gpurt.Kernel {self._shader.name}({', '.join(names)})>"

    def _workgroups(self, grid: int | Sequence[int], limits: Triple) -> Triple:
        name, sizes = self._shader.name, integers(self._shader.name, "grid", grid)
        if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
            raise ArgumentError(
                f"{name}: grid is one to three counts of invocations, but got {grid!r}."
            )
        x, y, z = map(ceil_div, (*sizes, 1, 1), self._workgroup_size)
        if any(count > limit for count, limit in zip((x, y, z), limits, strict=True)):
            raise UnsupportedError(
                f"{name}: grid {sizes} makes {(x, y, z)} workgroups of {self._workgroup_size}, "
                f"past this device's limit of {limits}. Use larger workgroups, or more axes."
            )
        return x, y, z


def _text_or_path(source: object) -> str | Path:
    if isinstance(source, str) and ("\n" in source or "#version" in source or "{" in source):
        return source
    if isinstance(source, str | os.PathLike):
        return Path(source)
    raise ArgumentError(f"Kernel: takes GLSL text or a path, but got a {type(source).__name__}.")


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
    # Plain words are how portable shaders hold narrow types, so they take any dtype.
    held = "uint8" if x.dtype.kind == "b" else x.dtype.name
    if binding.scalar not in (None, "uint32", held):
        raise ArgumentError(
            f"{where}: holds {binding.scalar}, but the tensor is {x.dtype}. Convert the tensor, or "
            "declare the buffer as uint words and unpack them."
        )
    if x.nbytes + -x.nbytes % 4 < binding.min_bytes:
        raise ShapeError(
            f"{where}: needs {binding.min_bytes} bytes, but shape {x.shape} has {x.nbytes}."
        )
    if binding.writes:
        require_writable(f"{where}, which is not declared readonly", x)
