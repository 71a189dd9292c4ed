"""Compute pipelines, and the driver's cache of their machine code on disk."""

from collections.abc import Mapping
from typing import Any

from gpurt._compiler.shader import Shader
from gpurt._compiler.spirv import with_defaults
from gpurt._core import cache
from gpurt._core.errors import Error
from gpurt._core.spec import round_up
from gpurt._drivers.vulkan.api import NULL, chain, ffi, lib, vk
from gpurt._drivers.vulkan.descriptors import Descriptors
from gpurt._drivers.vulkan.logical import LogicalDevice

_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_REQUIRE_FULL_SUBGROUPS = 2  # The `vulkan` package lacks this stage flag.
# Where a stray write may land. A buffer holds other tensors too, so the first is the one to have.
_WITHIN_BINDING = vk.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_2_EXT
_WITHIN_BUFFER = vk.VK_PIPELINE_ROBUSTNESS_BUFFER_BEHAVIOR_ROBUST_BUFFER_ACCESS_EXT
_WITHIN_IMAGE = vk.VK_PIPELINE_ROBUSTNESS_IMAGE_BEHAVIOR_ROBUST_IMAGE_ACCESS_2_EXT
# Each process reads all of the cache, and no entry can leave it, so past this it starts afresh.
_LARGEST_CACHE = 64 << 20


class PipelineCache:
    def __init__(self, device: LogicalDevice) -> None:
        self._device = device
        about = device.physical.properties
        numbers = f"{about.vendorID:x}-{about.deviceID:x}-{about.driverVersion:x}"
        self._key = f"{numbers}-{bytes(about.pipelineCacheUUID).hex()}"
        blob = cache.load("pipelines", self._key) or b""
        self._saved_bytes = len(blob)
        data = ffi.from_buffer(blob)
        info = vk.VkPipelineCacheCreateInfo(initialDataSize=len(blob))
        info.pInitialData = data
        self.handle = device.create(self, "PipelineCache", info)

    def save(self) -> None:
        size = ffi.new("size_t*")
        failed = lib.vkGetPipelineCacheData(self._device.handle, self.handle, size, NULL)
        if failed or size[0] == self._saved_bytes:
            return
        if size[0] > _LARGEST_CACHE:
            cache.store("pipelines", self._key, b"")
            return
        data = ffi.new("char[]", size[0])
        if lib.vkGetPipelineCacheData(self._device.handle, self.handle, size, data) == 0:
            cache.store("pipelines", self._key, ffi.buffer(data, size[0])[:])
            self._saved_bytes = size[0]


class _Module:
    """Of no use once its pipeline is made."""

    def __init__(self, device: LogicalDevice, spirv: bytes) -> None:
        info = vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv)
        self.handle = device.create(self, "ShaderModule", info)


class Pipeline:
    def __init__(
        self,
        device: LogicalDevice,
        machine_code: PipelineCache,
        shader: Shader,
        constants: Mapping[int, int],
        robust: bool,
    ) -> None:
        self.descriptors = descriptors = Descriptors(device, shader)
        self.layout = self._create_layout(device, shader.reflection.push_bytes)
        self.template = descriptors.count and descriptors.create_template(device, self.layout)
        self.handle = self._compile(device, machine_code, shader, constants, robust)

    def _create_layout(self, device: LogicalDevice, push_bytes: int) -> Any:
        size = round_up(push_bytes, 4)
        info = vk.VkPipelineLayoutCreateInfo(
            pSetLayouts=[self.descriptors.set_layout],
            pPushConstantRanges=[vk.VkPushConstantRange(_COMPUTE, 0, size)] if size else [],
        )
        return device.create(self, "PipelineLayout", info)

    def _compile(
        self,
        device: LogicalDevice,
        machine_code: PipelineCache,
        shader: Shader,
        constants: Mapping[int, int],
        robust: bool,
    ) -> Any:
        uses_matrices = "CooperativeMatrixKHR" in shader.requires
        # The validation layers judge a matrix's size by the defaults, not by the specialization.
        spirv = with_defaults(shader.spirv, constants) if uses_matrices else shader.spirv
        module = _Module(device, spirv)
        values = ffi.new("uint32_t[]", list(constants.values()))
        specialization = vk.VkSpecializationInfo(
            pMapEntries=[vk.VkSpecializationMapEntry(n, 4 * i, 4) for i, n in enumerate(constants)],
            dataSize=ffi.sizeof(values),
            pData=values,
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=_COMPUTE, module=module.handle, pName="main", pSpecializationInfo=specialization
        )
        options = []
        if uses_matrices:
            # Tiles are dealt out by subgroup, so the driver must not choose another size.
            stage.flags = _REQUIRE_FULL_SUBGROUPS
            size = device.physical.query("SubgroupProperties").subgroupSize
            pinned = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo
            options.append(pinned(requiredSubgroupSize=size))
        if robust and "pipelineRobustness" in device.physical.features:
            options.append(_robustness(device))
        chain(stage, *options)

        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
        try:
            return device.create(self, "Pipeline", info, machine_code.handle, 1)
        except Error as error:
            raise type(error)(f"{shader.name}: {error}") from None


def _robustness(device: LogicalDevice) -> Any:
    exact_buffers, exact_images = device.physical.has_exact_bounds_checks()
    buffers = _WITHIN_BINDING if exact_buffers else _WITHIN_BUFFER
    return vk.VkPipelineRobustnessCreateInfoEXT(
        storageBuffers=buffers, uniformBuffers=buffers, images=_WITHIN_IMAGE if exact_images else 0
    )
