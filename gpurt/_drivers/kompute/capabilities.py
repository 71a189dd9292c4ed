"""How much of a device Kompute lets a program use."""

from dataclasses import replace

from gpurt._core.capabilities import Capabilities

_VULKAN_VERSION = (1, 1)
# Kompute enables no device features. These need none: Vulkan 1.1 reports them as properties.
_FEATURES = frozenset(
    {
        "Matrix",
        "Shader",
        "GroupNonUniform",
        "GroupNonUniformArithmetic",
        "GroupNonUniformBallot",
        "GroupNonUniformClustered",
        "GroupNonUniformQuad",
        "GroupNonUniformShuffle",
        "GroupNonUniformShuffleRelative",
        "GroupNonUniformVote",
    }
)
_MAX_TENSOR_BYTES = 2**32 - 4  # It counts a tensor's bytes in 32 bits.


def kompute_capabilities(caps: Capabilities) -> Capabilities:
    """Narrows what the Vulkan query reported."""
    memory_bytes = caps.memory_bytes // 2  # Every tensor has a staging copy.
    max_allocation_bytes = min(caps.max_allocation_bytes, memory_bytes, _MAX_TENSOR_BYTES)
    return replace(
        caps,
        vulkan_version=min(caps.vulkan_version, _VULKAN_VERSION),
        features=caps.features & _FEATURES,
        matrix_shapes=(),
        int8_matrix_shapes=(),
        max_binding_bytes=min(caps.max_binding_bytes, max_allocation_bytes),
        max_allocation_bytes=max_allocation_bytes,
        memory_bytes=memory_bytes,
        binds_images=False,
        max_storage_images=0,
        max_sampled_images=0,
        filterable_dtypes=(),
        binding_alignment=None,
    )
