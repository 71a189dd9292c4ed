"""What devices do but do not report. Vendors and drivers are named here and nowhere else."""

from dataclasses import replace

from gpurt._core.capabilities import Capabilities
from gpurt._drivers.vulkan.physical import PhysicalDevice

_AMD, _NVIDIA, _MESA = 0x1002, 0x10DE, 0x10005


def with_quirks(device: PhysicalDevice, caps: Capabilities) -> Capabilities:
    vendor = device.properties.vendorID
    if vendor == _MESA and caps.kind == "cpu":
        if caps.subgroup_size != 8:  # lavapipe lists matrices then too, but crashes compiling them.
            features = caps.features - {"CooperativeMatrixKHR"}
            caps = replace(caps, features=features, matrix_shapes=(), int8_matrix_shapes=())
        # lavapipe guards against endless loops with a counter, and does not say when it runs out.
        return replace(caps, max_loop_iterations=65_535, holds_fragments_once=True)
    if vendor == _NVIDIA:
        # Its conversion rounds to nearest even, which saves rounding by hand before each store.
        caps = replace(caps, packs_half_to_nearest=True, holds_fragments_once=True)
        if "VK_NV_shader_sm_builtins" in device.extensions:
            units = device.query("ShaderSMBuiltinsPropertiesNV").shaderSMCount
            return replace(caps, compute_units=units)
    if vendor == _AMD and "VK_AMD_shader_core_properties" in device.extensions:
        core = device.query("ShaderCorePropertiesAMD")
        arrays = core.shaderEngineCount * core.shaderArraysPerEngineCount
        return replace(caps, compute_units=arrays * core.computeUnitsPerShaderArray)
    return caps


def driver_version(device: PhysicalDevice) -> str:
    packed = device.properties.driverVersion
    if device.properties.vendorID == _NVIDIA:  # It packs four numbers where others pack three.
        return f"{packed >> 22}.{packed >> 14 & 0xFF}.{packed >> 6 & 0xFF:02}"
    return f"{packed >> 22}.{packed >> 12 & 0x3FF}.{packed & 0xFFF}"
