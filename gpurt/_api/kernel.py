"""Runs a user's own shader on tensors and images."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpurt._api.assignment import assign
from gpurt._api.bindings import as_bound, bytes_to_bind, check_interface, check_together, checked
from gpurt._api.execute import Array, apply_into, shared_context
from gpurt._api.tensor import Tensor
from gpurt._api.uniforms import in_binding_order, uploaded_block
from gpurt._compiler.library import user_shader
from gpurt._compiler.shader import Sampler, Shader
from gpurt._core.capabilities import Triple
from gpurt._core.errors import ArgumentError, UnsupportedError
from gpurt._core.shapes import integers
from gpurt._core.spec import ceil_div
from gpurt._ops.custom import CUSTOM
from gpurt._ops.image_blit import CLEAR_SPARE_LANES
from gpurt._ops.plan import Dispatch
from gpurt._runtime.arguments import push_constants, specialization_constants
from gpurt._runtime.pipelines import require_image_support, workgroup_size
from gpurt._runtime.selection import open_context

__all__ = ["Kernel", "Sampler"]

PathLike = str | os.PathLike[str]

_SIGNS_OF_GLSL = re.compile(r"\n|#version|main\s*\(\s*(void)?\s*\)")
_MOST_INVOCATIONS = 2**32  # Along one axis, before gl_GlobalInvocationID wraps around.


class Kernel:
    """A compute shader, from GLSL or template text or from a file. Compiling needs no device.

    `defines` are macros, `variables` go to Jinja2, and `constants` set specialization constants by
    name or by id. `samplers` is one `Sampler` for all, or a dict of them by name or by binding.
    """

    def __init__(
        self,
        source: PathLike,
        defines: Mapping[str, object] | None = None,
        *,
        variables: Mapping[str, object] | None = None,
        constants: Mapping[str | int, float] | None = None,
        samplers: Sampler | Mapping[str | int, Sampler] | None = None,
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
        check_interface(self._shader)
        if samplers is not None:
            self._shader = _with_samplers(self._shader, samplers)
        self._constants = specialization_constants(self._shader, constants or {})
        self._workgroup_size = workgroup_size(self._shader, self._constants)
        if min(self._workgroup_size) < 1:
            raise ArgumentError(f"{self}: a workgroup cannot have size {self._workgroup_size}.")

    def __call__(self, /, *operands: Any, grid: int | Sequence[int] = (), **named: Any) -> None:
        """Takes tensors and images in binding order, and the grid in invocations.

        Push constants and the members of uniform blocks go by name; a matrix column by column. A
        block can also be given whole, as a dict, bytes or a tensor, in its place or by its name.
        The shader sees each tensor as dense, row-major data from element 0. The grid is rounded up
        to whole workgroups, so the shader must check its index.
        """
        shader, bindings = self._shader, self._shader.reflection.operands
        arrays = self._arrays(in_binding_order(shader, operands, named))
        caps = shared_context(shader.name, arrays).caps
        workgroups = self._workgroups(grid, caps.max_workgroups)
        pushed = push_constants(shader, named)
        if 0 in workgroups:
            return

        check_together(shader, arrays)
        dense = as_bound(bindings, arrays)
        written = [at for at, binding in enumerate(bindings) if binding.writes]
        read = [at for at, binding in enumerate(bindings) if not binding.writes]
        slots = tuple(map((written + read).index, range(len(bindings))))
        ranges = tuple(map(bytes_to_bind, bindings, arrays))
        dispatch = Dispatch(
            shader, slots, self._constants, pushed, workgroups, robust=True, ranges=ranges
        )
        apply_into(CUSTOM, [dense[i] for i in written], [dense[i] for i in read], dispatch=dispatch)
        for at in written:
            if isinstance(x := arrays[at], Tensor):
                assign(x, dense[at])
            elif x.shape[1] % 4:
                apply_into(CLEAR_SPARE_LANES, (x,), ())

    def __repr__(self) -> str:
        about = self._shader.reflection
        names = [b.name for b in about.operands] + [f"{p.name}=" for p in about.push_constants]
        return f"<gpurt.Kernel {self._shader.name}({', '.join(names)})>"

    def _arrays(self, values: Sequence[Any]) -> list[Array]:
        shader = self._shader
        given = [x._storage.context for x in values if isinstance(x, Array)]
        context = given[0] if given else open_context()
        require_image_support(shader, context.caps)
        return [
            uploaded_block(shader, binding, x, context)
            if binding.kind == "uniform_buffer" and not isinstance(x, Tensor)
            else checked(shader, binding, x)
            for binding, x in zip(shader.reflection.operands, values, strict=True)
        ]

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


def _with_samplers(shader: Shader, given: object) -> Shader:
    bindings = [binding for binding in shader.reflection.bindings if binding.samples]
    numbers: dict[object, int] = {key: b.binding for b in bindings for key in (b.binding, b.name)}
    chosen: Mapping[Any, Any] = (
        given if isinstance(given, Mapping) else dict.fromkeys(numbers, given)
    )
    for key, sampler in chosen.items():
        if key not in numbers:
            listing = ", ".join(f"{b.binding} {b.name}" for b in bindings) or "none"
            raise ArgumentError(f"{shader.name}: has no sampler {key!r}. It has: {listing}.")
        if not isinstance(sampler, Sampler):
            raise ArgumentError(
                f"Kernel: samplers must be a gpurt.Sampler, or a dict of them, but got {given!r}."
            )
    by_number = {numbers[key]: sampler for key, sampler in chosen.items()}
    return replace(shader, samplers=tuple(sorted(by_number.items())))
