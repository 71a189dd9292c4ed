"""What a device can do. Kernels are chosen from this, never from a vendor's or a driver's name."""

from dataclasses import dataclass
from typing import Literal

DeviceKind = Literal["discrete", "integrated", "virtual", "other", "cpu"]
Triple = tuple[int, int, int]


@dataclass(frozen=True)
class Capabilities:
    kind: DeviceKind
    vulkan_version: tuple[int, int]
    # The SPIR-V capabilities that a shader may declare, by their names in the specification.
    features: frozenset[str]
    # M x N x K of the cooperative matrices with float16 inputs and float32 sums.
    matrix_shapes: tuple[Triple, ...]
    subgroup_size: int
    compute_units: int
    max_workgroups: Triple
    max_workgroup_size: Triple
    max_invocations: int
    max_shared_bytes: int
    max_push_bytes: int
    max_bindings: int  # Storage buffers in a shader, as the next three count other kinds.
    max_storage_images: int
    max_sampled_images: int
    max_uniform_blocks: int
    max_uniform_bytes: int
    max_binding_bytes: int
    max_allocation_bytes: int
    memory_bytes: int
    # Whether shaders can bind images. If not, an image's texels lie in a buffer.
    binds_images: bool
    max_image_size: int  # In texels, for the width and for the height.
    filterable_dtypes: tuple[str, ...]  # Those of the images that a sampler can interpolate.
    # None where only whole buffers can be bound.
    binding_alignment: int | None
    # Iterations, over all of an invocation's loops, after which the device silently stops looping.
    max_loop_iterations: int | None
    # Whether packHalf2x16 rounds to nearest even; Vulkan also lets it truncate.
    packs_half_to_nearest: bool
    # M x N x K of the cooperative matrices with int8 inputs and int32 sums.
    int8_matrix_shapes: tuple[Triple, ...] = ()
    # Whether a subgroup holds each element of a cooperative matrix once. Some devices repeat them.
    holds_fragments_once: bool = False


@dataclass(frozen=True)
class Adapter:
    """A device as it is listed, before it is opened."""

    index: int
    name: str
    driver_version: str
    capabilities: Capabilities
    # What other tools know the device by, whatever its place in their lists.
    uuid: str | None = None
    pci_address: str | None = None  # Such as 0000:3b:00.0.
