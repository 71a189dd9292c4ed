"""Each profile is what it says. These run under their own `--profile` only."""

from dataclasses import replace

import numpy as np
import pytest

import gpurt
from gpurt._compiler.library import can_compile
from tests import validation
from tests.profiles import SUBGROUP_SIZES
from tests.runtime.support import capabilities, shader
from tests.support import unavailable


@pytest.mark.profile("minimum")
def test_the_device_has_only_what_vulkan_guarantees(vulkan_device):
    caps = vulkan_device.capabilities
    own = ("kind", "subgroup_size", "compute_units", "memory_bytes")
    quirks = ("max_loop_iterations", "packs_half_to_nearest", "holds_fragments_once")
    least = capabilities(features=frozenset(["GroupNonUniform"]))
    assert caps == replace(least, **{name: getattr(caps, name) for name in (*own, *quirks)})


@pytest.mark.profile("minimum")
def test_the_layers_object_to_a_feature(vulkan_device, validation_log, monkeypatch):
    if not validation.is_installed():
        unavailable("the validation layers are not installed")
    pipelines, caps = vulkan_device._context.pipelines, vulkan_device.capabilities
    monkeypatch.setattr(pipelines, "_caps", replace(caps, features=frozenset(["Int64"])))
    squaring = shader("x[i] = uint(uint64_t(x[i]) * x[i] >> 32);", "buffer uint x")
    pipelines.get(gpurt.Kernel(squaring)._shader, (), robust=False)
    assert "shaderInt64" in validation_log.read()


@pytest.mark.profile("minimum")
@pytest.mark.parametrize("call", ["vkFlushMappedMemoryRanges", "vkInvalidateMappedMemoryRanges"])
def test_host_memory_is_stale_without(vulkan_device, monkeypatch, call):
    from tests.interception import intercept  # It opens the loader.

    first, second = np.random.default_rng().integers(256, size=(2, 4097), dtype="uint8")
    assert (gpurt.asarray(first).numpy() == first).all()
    intercept(monkeypatch, {call: lambda *_: 0})
    assert (gpurt.asarray(second).numpy() != second).any()


@pytest.mark.profile("debian")
def test_the_driver_and_the_compiler_are_debian_s(vulkan_device):
    assert vulkan_device.name.startswith("llvmpipe (LLVM 15.")
    assert not can_compile("CooperativeMatrixKHR")


@pytest.mark.profile(*SUBGROUP_SIZES)
def test_subgroups_have_the_size_that_was_asked_for(vulkan_device, profile):
    counting = shader("x[i] = subgroupAdd(1u);", "writeonly buffer uint x").replace(
        "\n", "\n#extension GL_KHR_shader_subgroup_arithmetic : require\n", 1
    )
    sizes = gpurt.zeros(64, dtype="uint32")
    gpurt.Kernel(counting)(sizes, grid=(64,))
    assert sizes.tolist() == [SUBGROUP_SIZES[profile]] * 64
