"""The optional Vulkan features that gpurt enables, and the SPIR-V capabilities that they allow."""

from typing import NamedTuple

from gpurt._drivers.vulkan.api import vk


class FeatureGroup(NamedTuple):
    struct: str  # Between "VkPhysicalDevice" and the end of the struct's name.
    extension: str | None
    core_since: tuple[int, int] | None
    fields: dict[str, tuple[str, ...]]


CORE_FEATURES = {
    "shaderFloat64": ("Float64",),
    "shaderInt64": ("Int64",),
    "shaderInt16": ("Int16",),
    "shaderStorageImageReadWithoutFormat": ("StorageImageReadWithoutFormat",),
    "shaderStorageImageWriteWithoutFormat": ("StorageImageWriteWithoutFormat",),
}

FEATURE_GROUPS = (
    FeatureGroup(
        "16BitStorageFeatures",
        None,
        (1, 1),
        {
            "storageBuffer16BitAccess": ("StorageBuffer16BitAccess",),
            "uniformAndStorageBuffer16BitAccess": ("UniformAndStorageBuffer16BitAccess",),
            "storagePushConstant16": ("StoragePushConstant16",),
        },
    ),
    FeatureGroup(
        "8BitStorageFeatures",
        "VK_KHR_8bit_storage",
        (1, 2),
        {
            "storageBuffer8BitAccess": ("StorageBuffer8BitAccess",),
            "uniformAndStorageBuffer8BitAccess": ("UniformAndStorageBuffer8BitAccess",),
            "storagePushConstant8": ("StoragePushConstant8",),
        },
    ),
    FeatureGroup(
        "ShaderFloat16Int8Features",
        "VK_KHR_shader_float16_int8",
        (1, 2),
        {"shaderFloat16": ("Float16",), "shaderInt8": ("Int8",)},
    ),
    FeatureGroup(
        "VulkanMemoryModelFeatures",
        "VK_KHR_vulkan_memory_model",
        (1, 2),
        {
            "vulkanMemoryModel": ("VulkanMemoryModel",),
            "vulkanMemoryModelDeviceScope": ("VulkanMemoryModelDeviceScope",),
        },
    ),
    FeatureGroup(
        "ShaderAtomicInt64Features",
        "VK_KHR_shader_atomic_int64",
        (1, 2),
        {"shaderBufferInt64Atomics": ("Int64Atomics",), "shaderSharedInt64Atomics": ()},
    ),
    FeatureGroup(
        "ShaderAtomicFloatFeaturesEXT",
        "VK_EXT_shader_atomic_float",
        None,
        {
            "shaderBufferFloat32Atomics": (),
            "shaderBufferFloat32AtomicAdd": ("AtomicFloat32AddEXT",),
            "shaderSharedFloat32Atomics": (),
            "shaderSharedFloat32AtomicAdd": (),
        },
    ),
    FeatureGroup(
        "ShaderIntegerDotProductFeatures",
        "VK_KHR_shader_integer_dot_product",
        (1, 3),
        {
            "shaderIntegerDotProduct": (
                "DotProduct",
                "DotProductInputAll",
                "DotProductInput4x8Bit",
                "DotProductInput4x8BitPacked",
            )
        },
    ),
    FeatureGroup(
        "CooperativeMatrixFeaturesKHR",
        "VK_KHR_cooperative_matrix",
        None,
        {"cooperativeMatrix": ("CooperativeMatrixKHR",)},
    ),
    FeatureGroup(
        "ShaderSubgroupExtendedTypesFeatures",
        "VK_KHR_shader_subgroup_extended_types",
        (1, 2),
        {"shaderSubgroupExtendedTypes": ()},
    ),
    FeatureGroup(
        "ScalarBlockLayoutFeatures", "VK_EXT_scalar_block_layout", (1, 2), {"scalarBlockLayout": ()}
    ),
    FeatureGroup(
        "UniformBufferStandardLayoutFeatures",
        "VK_KHR_uniform_buffer_standard_layout",
        (1, 2),
        {"uniformBufferStandardLayout": ()},
    ),
    FeatureGroup(
        "SubgroupSizeControlFeatures",
        None,
        (1, 3),
        {"subgroupSizeControl": (), "computeFullSubgroups": ()},
    ),
    # Shaders for Vulkan 1.3 need it to take their workgroup size from a specialization constant.
    FeatureGroup("Maintenance4Features", None, (1, 3), {"maintenance4": ()}),
    FeatureGroup(
        "PipelineRobustnessFeaturesEXT",
        "VK_EXT_pipeline_robustness",
        None,
        {"pipelineRobustness": ()},
    ),
)

PUSH_DESCRIPTORS = "VK_KHR_push_descriptor"
# Enabled where they are offered; they have no feature to switch on.
PLAIN_EXTENSIONS = (
    PUSH_DESCRIPTORS,
    "VK_KHR_portability_subset",
    "VK_KHR_shader_non_semantic_info",
)

SUBGROUP_CAPABILITIES = {
    vk.VK_SUBGROUP_FEATURE_BASIC_BIT: "GroupNonUniform",
    vk.VK_SUBGROUP_FEATURE_VOTE_BIT: "GroupNonUniformVote",
    vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT: "GroupNonUniformArithmetic",
    vk.VK_SUBGROUP_FEATURE_BALLOT_BIT: "GroupNonUniformBallot",
    vk.VK_SUBGROUP_FEATURE_SHUFFLE_BIT: "GroupNonUniformShuffle",
    vk.VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT: "GroupNonUniformShuffleRelative",
    vk.VK_SUBGROUP_FEATURE_CLUSTERED_BIT: "GroupNonUniformClustered",
    vk.VK_SUBGROUP_FEATURE_QUAD_BIT: "GroupNonUniformQuad",
}
