"""Creates each pipeline once, after checking that the device can run it."""

import threading
from collections import Counter, deque
from collections.abc import Hashable
from math import prod
from typing import Any
from weakref import WeakValueDictionary

from gpurt._compiler.reflections import reflect_cached
from gpurt._compiler.shader import Reflection, Shader
from gpurt._core.capabilities import Capabilities, Triple
from gpurt._core.errors import UnsupportedError
from gpurt._drivers.interface import Driver

# Each specialization constant's id and bits.
Constants = tuple[tuple[int, int], ...]

_RECENT_KEPT = 64


class Pipelines:
    """One lasts while it is in use, or recent. Threads may create different ones side by side."""

    def __init__(self, driver: Driver, caps: Capabilities) -> None:
        self._driver = driver
        self._caps = caps
        self._alive: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._recent: deque[Any] = deque(maxlen=_RECENT_KEPT)
        self._being_made: dict[Hashable, threading.Lock] = {}

    def get(self, shader: Shader, constants: Constants, *, robust: bool) -> Any:
        key = shader.spirv, shader.samplers, constants, robust
        if (pipeline := self._alive.get(key)) is not None:
            return pipeline
        try:
            with self._being_made.setdefault(key, threading.Lock()):
                if (pipeline := self._alive.get(key)) is None:
                    require_support(shader, constants, self._caps)
                    pipeline = self._alive[key] = self._driver.create_pipeline(
                        shader, dict(constants), robust=robust
                    )
                    self._recent.append(pipeline)
        finally:
            self._being_made.pop(key, None)
        return pipeline


def workgroup_size(shader: Shader, constants: Constants) -> Triple:
    chosen: dict[int | None, int] = dict(constants)
    about = shader.reflection
    x, y, z = map(chosen.get, about.workgroup_ids, about.workgroup_size)
    return x, y, z


def require_image_support(shader: Shader, caps: Capabilities) -> None:
    for binding in shader.reflection.bindings:
        if (binding.is_image or binding.samples) and not caps.binds_images:
            raise UnsupportedError(
                f"{shader.name}: binding {binding.binding} ({binding.name}) is a "
                f"{binding.kind.replace('_', ' ')}, but this driver binds only buffers. Use "
                "gpurt.device(driver='vulkan'), or a buffer and image.to_tensor()."
            )


def require_support(shader: Shader, constants: Constants, caps: Capabilities) -> None:
    require_image_support(shader, caps)
    if missing := shader.requires - caps.features:
        raise UnsupportedError(
            f"{shader.name} needs {', '.join(sorted(missing))}, which this device does not offer "
            "through this driver. `gpurt devices` lists what it has."
        )
    about, size = shader.reflection, workgroup_size(shader, constants)
    specialized = reflect_cached(shader.spirv, constants)
    uniforms = _uniform_bytes(about)
    grown = (size > uniforms[at] for at, size in _uniform_bytes(specialized).items())
    if specialized.push_bytes > about.push_bytes or any(grown):
        raise UnsupportedError(
            f"{shader.name}: a specialization constant cannot size push constants or a uniform "
            "block. Use a macro."
        )
    has_matrices = caps.matrix_shapes or caps.int8_matrix_shapes
    whole_subgroups = has_matrices and size[0] % caps.subgroup_size == 0
    if "CooperativeMatrixKHR" in shader.requires and not whole_subgroups:
        raise UnsupportedError(
            f"{shader.name}: cooperative matrices need a device that lists matrix shapes, and a "
            f"local_size_x that is a multiple of its subgroup size, {caps.subgroup_size}; "
            f"got {size[0]}."
        )
    kinds = Counter(binding.kind for binding in about.bindings)
    sampled = kinds["combined_image_sampler"] + max(kinds["sampled_image"], kinds["sampler"])
    needs: list[tuple[str, Any, Any]] = [
        ("Vulkan version", shader.vulkan_version, caps.vulkan_version),
        ("invocations per workgroup", prod(size), caps.max_invocations),
        *zip((f"local_size_{axis}" for axis in "xyz"), size, caps.max_workgroup_size, strict=True),
        ("bytes of shared memory", specialized.shared_bytes, caps.max_shared_bytes),
        ("bytes of push constants", about.push_bytes, caps.max_push_bytes),
        ("storage buffers", kinds["storage_buffer"], caps.max_bindings),
        ("storage images", kinds["storage_image"], caps.max_storage_images),
        ("sampled images", sampled, caps.max_sampled_images),
        ("uniform blocks", len(uniforms), caps.max_uniform_blocks),
        ("bytes in a uniform block", max(uniforms.values(), default=0), caps.max_uniform_bytes),
    ]
    for what, needed, limit in needs:
        if needed > limit:
            raise UnsupportedError(
                f"{shader.name} is past this device's limit on {what}: it needs {needed}, and the "
                f"limit is {limit}."
            )


def _uniform_bytes(about: Reflection) -> dict[int, int]:
    return {b.binding: b.min_bytes for b in about.bindings if b.kind == "uniform_buffer"}
