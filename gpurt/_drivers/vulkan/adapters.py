"""Lists the devices that gpurt can use, in terms that the layers above understand."""

from functools import cache
from uuid import UUID

from gpurt._core.capabilities import Adapter, Capabilities, DeviceKind, Triple
from gpurt._core.threads import CORES
from gpurt._drivers.loader import no_driver_error
from gpurt._drivers.vulkan.api import listed, text, vk
from gpurt._drivers.vulkan.features import CORE_FEATURES, FEATURE_GROUPS, SUBGROUP_CAPABILITIES
from gpurt._drivers.vulkan.images import filterable_dtypes
from gpurt._drivers.vulkan.instance import instance_function, physical_handles
from gpurt._drivers.vulkan.physical import PhysicalDevice, physical_device
from gpurt._drivers.vulkan.quirks import driver_version, with_quirks

_KINDS: dict[int, DeviceKind] = {
    vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: "discrete",
    vk.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: "integrated",
    vk.VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: "virtual",
    vk.VK_PHYSICAL_DEVICE_TYPE_CPU: "cpu",
}
# Core Vulkan does not count compute units. A guess only steers the choice of tiles.
_TYPICAL_UNITS = {"discrete": 32, "cpu": CORES}
_MATRIX_FEATURES = {
    "cooperativeMatrix",
    "computeFullSubgroups",
    "subgroupSizeControl",
    "vulkanMemoryModelDeviceScope",
}
# The feature that their elements need, and the types of the operands and of the sums.
_FLOAT16_MATRICES = (
    "shaderFloat16",
    vk.VK_COMPONENT_TYPE_FLOAT16_KHR,
    vk.VK_COMPONENT_TYPE_FLOAT32_KHR,
)
_INT8_MATRICES = "shaderInt8", vk.VK_COMPONENT_TYPE_SINT8_KHR, vk.VK_COMPONENT_TYPE_SINT32_KHR


@cache
def list_adapters() -> tuple[Adapter, ...]:
    devices = [physical_device(index) for index in range(len(physical_handles()))]
    adapters = tuple(
        Adapter(
            index,
            text(device.properties.deviceName),
            driver_version(device),
            with_quirks(device, _capabilities(device)),
            _uuid(device),
            _pci_address(device),
        )
        for index, device in enumerate(devices)
        if device.version >= (1, 1) and device.compute_queue_family() is not None
    )
    if not adapters:
        raise no_driver_error()
    return adapters


def _uuid(device: PhysicalDevice) -> str:
    ids = device.query("IDProperties")  # Held, since its array does not keep it alive.
    return str(UUID(bytes=bytes(ids.deviceUUID)))


def _pci_address(device: PhysicalDevice) -> str | None:
    if "VK_EXT_pci_bus_info" not in device.extensions:
        return None
    bus = device.query("PCIBusInfoPropertiesEXT")
    return f"{bus.pciDomain:04x}:{bus.pciBus:02x}:{bus.pciDevice:02x}.{bus.pciFunction:x}"


def _capabilities(device: PhysicalDevice) -> Capabilities:
    limits = device.properties.limits
    kind = _KINDS.get(device.properties.deviceType, "other")
    memory = device.memory_bytes
    allocation = min(device.query("Maintenance3Properties").maxMemoryAllocationSize, memory)
    if device.version >= (1, 3):
        allocation = min(allocation, device.query("Maintenance4Properties").maxBufferSize)
    return Capabilities(
        kind=kind,
        vulkan_version=device.version,
        features=_spirv_capabilities(device),
        matrix_shapes=_matrix_shapes(device, _FLOAT16_MATRICES),
        subgroup_size=device.query("SubgroupProperties").subgroupSize,
        compute_units=_TYPICAL_UNITS.get(kind, 8),
        max_workgroups=tuple(limits.maxComputeWorkGroupCount),
        max_workgroup_size=tuple(limits.maxComputeWorkGroupSize),
        max_invocations=limits.maxComputeWorkGroupInvocations,
        max_shared_bytes=limits.maxComputeSharedMemorySize,
        max_push_bytes=limits.maxPushConstantsSize,
        max_bindings=limits.maxPerStageDescriptorStorageBuffers,
        max_storage_images=limits.maxPerStageDescriptorStorageImages,
        max_sampled_images=min(
            limits.maxPerStageDescriptorSampledImages, limits.maxPerStageDescriptorSamplers
        ),
        max_uniform_blocks=limits.maxPerStageDescriptorUniformBuffers,
        max_uniform_bytes=limits.maxUniformBufferRange,
        max_binding_bytes=min(limits.maxStorageBufferRange, allocation) // 4 * 4,
        max_allocation_bytes=allocation,
        memory_bytes=memory,
        binds_images=True,
        max_image_size=limits.maxImageDimension2D,
        filterable_dtypes=filterable_dtypes(device),
        binding_alignment=limits.minStorageBufferOffsetAlignment,
        max_loop_iterations=None,
        packs_half_to_nearest=False,
        int8_matrix_shapes=_matrix_shapes(device, _INT8_MATRICES),
    )


def _spirv_capabilities(device: PhysicalDevice) -> frozenset[str]:
    allowed = CORE_FEATURES | {f: c for group in FEATURE_GROUPS for f, c in group.fields.items()}
    names = {name for field in device.features for name in allowed[field]}
    operations = device.query("SubgroupProperties").supportedOperations
    return frozenset(names | {n for bit, n in SUBGROUP_CAPABILITIES.items() if operations & bit})


def _matrix_shapes(device: PhysicalDevice, kind: tuple[str, int, int]) -> tuple[Triple, ...]:
    feature, operands, sums = kind
    if not device.features >= {feature, *_MATRIX_FEATURES}:
        return ()
    pinnable = device.query("SubgroupSizeControlProperties").requiredSubgroupSizeStages
    if not pinnable & vk.VK_SHADER_STAGE_COMPUTE_BIT:
        return ()
    offers = listed(
        instance_function("vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"),
        "VkCooperativeMatrixPropertiesKHR",
        device.handle,
        tag=vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR,
    )
    shapes = (
        (offer.MSize, offer.NSize, offer.KSize)
        for offer in offers
        if offer.AType == offer.BType == operands
        and offer.CType == offer.ResultType == sums
        and not offer.saturatingAccumulation
        and offer.scope == vk.VK_SCOPE_SUBGROUP_KHR
    )
    return tuple(dict.fromkeys(shapes))
