"""Images and samplers. An image stays in the general layout, so global barriers order it too."""

from typing import Any

from gpurt._compiler.shader import Sampler
from gpurt._core.spec import Extent
from gpurt._drivers.vulkan.api import address, ffi, lib, vk
from gpurt._drivers.vulkan.logical import LogicalDevice
from gpurt._drivers.vulkan.memory import DEVICE_MEMORY, allocate_memory
from gpurt._drivers.vulkan.physical import PhysicalDevice

LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL
_COLOR = vk.VK_IMAGE_ASPECT_COLOR_BIT
# Every device can store to, sample and copy these.
_FORMATS = {
    "float32": vk.VK_FORMAT_R32G32B32A32_SFLOAT,
    "float16": vk.VK_FORMAT_R16G16B16A16_SFLOAT,
    "int32": vk.VK_FORMAT_R32G32B32A32_SINT,
}
_USAGE = (
    vk.VK_IMAGE_USAGE_STORAGE_BIT
    | vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
)


class Texture:
    """An image with a device allocation of its own, and the view that shaders bind."""

    def __init__(self, device: LogicalDevice, extent: Extent) -> None:
        self._device = device
        size = vk.VkExtent3D(max(extent.width, 1), max(extent.height, 1), 1)
        texel_format = _FORMATS[extent.dtype.name]
        info = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=texel_format,
            extent=size,
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=_USAGE,
        )
        self.image = device.create(self, "Image", info)
        allocate_memory(device, self, "Image", self.image, DEVICE_MEMORY)
        self.whole = vk.VkImageSubresourceRange(_COLOR, 0, 1, 0, 1)
        info = vk.VkImageViewCreateInfo(
            image=self.image,
            viewType=vk.VK_IMAGE_VIEW_TYPE_2D,
            format=texel_format,
            subresourceRange=self.whole,
        )
        self.id = address(device.create(self, "ImageView", info))
        layers = vk.VkImageSubresourceLayers(_COLOR, 0, 0, 1)
        self.whole_copy = vk.VkImageCopy(srcSubresource=layers, dstSubresource=layers, extent=size)

    def free(self) -> None:
        self._device.release(self)


def create_sampler(device: LogicalDevice, owner: object, sampler: Sampler, *, integer: bool) -> Any:
    blend = getattr(vk, f"VK_FILTER_{sampler.filter.upper()}")
    mode = getattr(vk, f"VK_SAMPLER_ADDRESS_MODE_{sampler.address_mode.upper()}")
    border = getattr(vk, f"VK_BORDER_COLOR_{'INT' if integer else 'FLOAT'}_TRANSPARENT_BLACK")
    info = vk.VkSamplerCreateInfo(
        magFilter=blend,
        minFilter=blend,
        addressModeU=mode,
        addressModeV=mode,
        addressModeW=mode,
        borderColor=border,
    )
    return device.create(owner, "Sampler", info)


def filterable_dtypes(device: PhysicalDevice) -> tuple[str, ...]:
    def filters(texel_format: int) -> bool:
        about = ffi.new("VkFormatProperties*")
        lib.vkGetPhysicalDeviceFormatProperties(device.handle, texel_format, about)
        linear = vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT
        return bool(about.optimalTilingFeatures & linear)

    return tuple(name for name in ("float32", "float16") if filters(_FORMATS[name]))
