"""Each Vulkan call that can fail is made to. The validation layers watch the whole of it."""

import re
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gpurt
from gpurt._drivers.vulkan import adapters, api, instance, logical, memory, physical
from gpurt._drivers.vulkan.api import ffi, vk
from gpurt._drivers.vulkan.features import PUSH_DESCRIPTORS
from gpurt._runtime.profiling import profiling
from tests.interception import intercept

FULL, LOST, UNKNOWN = vk.VK_ERROR_OUT_OF_DEVICE_MEMORY, vk.VK_ERROR_DEVICE_LOST, -13
# What Vulkan makes, and the call that releases it.
KINDS = "Buffer CommandPool DescriptorPool DescriptorSetLayout DescriptorUpdateTemplate Fence"
KINDS += " Image ImageView PipelineCache PipelineLayout QueryPool Sampler ShaderModule Device"
RELEASES = {f"vkCreate{kind}": f"vkDestroy{kind}" for kind in KINDS.split()}
RELEASES |= {"vkAllocateMemory": "vkFreeMemory", "vkCreateComputePipelines": "vkDestroyPipeline"}
ON_THE_QUEUE = ["vkQueueSubmit", "vkWaitForFences", "vkGetFenceStatus", "vkGetQueryPoolResults"]
ON_A_DEVICE = [
    *RELEASES,
    *ON_THE_QUEUE,
    "vkAllocateCommandBuffers",
    "vkAllocateDescriptorSets",
    "vkBeginCommandBuffer",
    "vkBindBufferMemory",
    "vkBindImageMemory",
    "vkEndCommandBuffer",
    "vkFlushMappedMemoryRanges",
    "vkInvalidateMappedMemoryRanges",
    "vkMapMemory",
    "vkResetCommandPool",
    "vkResetFences",
]
WHILE_LISTING = {
    "vkCreateInstance": instance.instance.__wrapped__,
    "vkEnumerateInstanceExtensionProperties": instance.instance.__wrapped__,
    "vkEnumeratePhysicalDevices": instance.physical_handles.__wrapped__,
    "vkEnumerateDeviceExtensionProperties": partial(physical.physical_device.__wrapped__, 0),
}
WHILE_CLOSING = ["vkGetPipelineCacheData", "vkDeviceWaitIdle"]

HOST = np.arange(5000, dtype=np.float32)
SAMPLE = gpurt.Kernel("""#version 450
    layout(binding = 0) writeonly buffer Y { vec4 y; };
    layout(binding = 1) uniform sampler2D x;
    void main() { y = texelFetch(x, ivec2(1, 0), 0); }""")


def workload(device):
    x = gpurt.asarray(HOST, device=device)
    twice = gpurt.compile(lambda x: (x + x) + x)
    with device._context.lock:
        device._context.stream._submit()
        device._context.stream._may_run_dry()  # Polls, as otherwise only large work does.
    assert np.array_equal(twice(x).numpy(), 3 * HOST)
    with profiling(device._context) as profile:
        y = x + x
    assert len(profile.events) == 1
    assert np.array_equal(twice(y).numpy(), 6 * HOST)
    texel = gpurt.empty(4, device=device)
    SAMPLE(texel, gpurt.Image.from_tensor(x[:8].reshape((1, 4, 1, 2))), grid=1)
    assert texel.tolist() == [1, 3, 5, 7]


class Vulkan:
    """Counts the calls that succeed, and fails those that it is told to."""

    def __init__(self):
        self.calls, self.failures = Counter(), 0
        self.heal()

    def fail(self, name, result, *, after=0, times=10**9):
        self._name, self._result, self.failures = name, result, 0
        self._from, self._times = self.calls[name] + after, times

    def heal(self):
        self._name = None

    def __call__(self, name, call, *arguments):
        if name == self._name and self.calls[name] >= self._from and self.failures < self._times:
            self.failures += 1
            return self._result
        self.calls[name] += 1
        return call(*arguments)

    @property
    def alive(self):
        return +Counter({made: self.calls[made] - self.calls[x] for made, x in RELEASES.items()})


@pytest.fixture
def vulkan(vulkan_device, monkeypatch):
    """On a device that takes every call: it pushes no descriptors, and must flush its memory."""
    described = physical.physical_device(vulkan_device.index)
    monkeypatch.setattr(described, "extensions", described.extensions - {PUSH_DESCRIPTORS})
    monkeypatch.setattr(memory, "_COHERENT", 0)
    monkeypatch.setattr("gpurt._drivers.vulkan.driver._POLL_SECONDS", 0)
    # Or the count of calls would depend on how soon the device finishes.
    monkeypatch.setattr("gpurt._drivers.vulkan.queue._SLEEP_NANOSECONDS", 10**12)
    intercept(monkeypatch, {"vkGetFenceStatus": lambda *_: vk.VK_NOT_READY})
    faulty = Vulkan()
    names = [*ON_A_DEVICE, *RELEASES.values(), *WHILE_LISTING, *WHILE_CLOSING]
    intercept(monkeypatch, {name: partial(faulty, name) for name in names})
    return faulty


def test_every_call_that_can_fail_is_listed():
    source = "".join(path.read_text() for path in Path(api.__file__).parent.glob("*.py"))
    named = set(re.findall(r"(?:lib\.|\")(vk\w+)\b(?!\{)", source))
    kinds = set(re.findall(r'create\(\s*\w+, "(\w+)"', source)) - logical._IRREGULAR.keys()
    named |= {f"vkCreate{kind}" for kind in kinds}
    types = {name: ffi.typeof(f"PFN_{name}").result for name in named}
    fallible = {name for name, result in types.items() if result is ffi.typeof("VkResult")}
    fallible -= {"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"}  # It has its own test.
    binds = {"vkBindBufferMemory", "vkBindImageMemory"}  # Their names are put together.
    assert fallible | binds == {*ON_A_DEVICE, *WHILE_LISTING, *WHILE_CLOSING}


def places(vulkan, open_device, name, every):
    """How many calls succeed before each failure, and how many of them opening takes."""
    before = vulkan.calls[name]
    device = open_device()
    opening = vulkan.calls[name] - before
    workload(device)
    device._context.close()
    count = vulkan.calls[name] - before
    assert count
    return range(count) if every else sorted({0, min(opening, count - 1)}), opening


EVERY = pytest.mark.parametrize(
    "every", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["first", "every"]
)


@EVERY
@pytest.mark.parametrize("name", ON_A_DEVICE)
def test_running_out_of_memory_once_goes_unnoticed(vulkan, vulkan_device, open_anew, name, every):
    counts, opening = places(vulkan, partial(open_anew, vulkan_device), name, every)
    for count in (count for count in counts if count >= opening):
        vulkan.fail(name, FULL, after=count, times=1)
        workload(device := open_anew(vulkan_device))
        device._context.close()
        assert (vulkan.failures, vulkan.alive) == (1, {})


@EVERY
@pytest.mark.parametrize("name", ON_A_DEVICE)
def test_a_lasting_failure_raises_and_leaks_nothing(vulkan, vulkan_device, open_anew, name, every):
    counts, opening = places(vulkan, partial(open_anew, vulkan_device), name, every)
    errors = {FULL: gpurt.OutOfMemoryError, UNKNOWN: gpurt.DeviceError}
    # Making room waits, which leaves nothing to ask about, and a fence to use again.
    if name == "vkGetFenceStatus" or (name == "vkCreateFence" and every):
        del errors[FULL]
    for count in counts:
        for result, error in errors.items():
            vulkan.fail(name, result, after=count)
            if count < opening:
                with pytest.raises(error, match=name):
                    open_anew(vulkan_device)
            else:
                device = open_anew(vulkan_device)
                with pytest.raises(error, match=name):
                    workload(device)
                vulkan.heal()
                if result == FULL or name not in ON_THE_QUEUE:
                    workload(device)
                device._context.close()
            assert not vulkan.alive


@pytest.mark.parametrize("name", ["vkCreateComputePipelines", "vkBindImageMemory", "vkQueueSubmit"])
def test_failures_do_not_pile_up_objects(vulkan, vulkan_device, open_anew, name):
    device, alive = open_anew(vulkan_device), []
    vulkan.fail(name, FULL)
    for _ in range(5):
        with suppress(gpurt.OutOfMemoryError):
            workload(device)
        device._context.pipelines._recent.clear()
        alive.append(vulkan.alive)
    assert vulkan.failures >= 5
    assert alive[1] == alive[-1]


@pytest.mark.parametrize("name", ["vkEndCommandBuffer", "vkQueueSubmit", "vkWaitForFences"])
def test_queued_work_outlasts_a_lack_of_memory(vulkan, vulkan_device, open_anew, name):
    x = gpurt.zeros(5, device=open_anew(vulkan_device))
    for _ in range(7):
        x += 1
    vulkan.fail(name, FULL)
    with pytest.raises(MemoryError):
        x.numpy()
    assert vulkan.failures == 2
    vulkan.heal()
    assert x.tolist() == [7] * 5


@pytest.mark.parametrize(
    "name", ["vkAllocateMemory", "vkCreateComputePipelines", "vkEndCommandBuffer", "vkQueueSubmit"]
)
def test_the_pool_is_freed_before_the_second_try(vulkan_device, open_anew, monkeypatch, name):
    device, freed = open_anew(vulkan_device), []
    x = gpurt.asarray(HOST, device=device)
    gpurt.empty(4 << 20, device=device)  # That leaves an unused buffer of 16 MiB.
    device.synchronize()
    monkeypatch.setitem(vars(driver := device._context.driver), "free", freed.append)
    intercept(monkeypatch, {name: lambda call, *arguments: call(*arguments) if freed else FULL})
    assert np.array_equal((x + x).numpy(), 2 * HOST)
    assert gpurt.empty(5 << 20, device=device).nbytes == 20 << 20
    assert [buffer.nbytes for buffer in freed] == [16 << 20]
    type(driver).free(driver, *freed)


@pytest.mark.parametrize("name", ON_THE_QUEUE)
def test_a_lost_device_stays_lost_and_others_go_on(vulkan, vulkan_device, open_anew, name):
    device = open_anew(vulkan_device)
    x = gpurt.asarray(HOST, device=device)
    vulkan.fail(name, LOST, times=1)
    with pytest.raises(gpurt.DeviceError, match=f"{name} failed with .*DEVICE_LOST.*Restart"):
        workload(device)
    for attempt in (x.numpy, device.synchronize, lambda: [x + x for _ in range(100)]):
        with pytest.raises(gpurt.DeviceError, match="DEVICE_LOST"):
            attempt()
    vulkan.fail("vkDeviceWaitIdle", LOST, after=1)
    device._context.close()
    assert not vulkan.alive
    workload(open_anew(vulkan_device))


def test_a_lost_device_whose_waits_only_time_out_is_noticed(vulkan, vulkan_device, open_anew):
    x = gpurt.asarray(HOST, device=open_anew(vulkan_device))
    vulkan.fail("vkQueueSubmit", LOST, after=1)
    with pytest.MonkeyPatch.context() as patch:
        intercept(patch, {"vkWaitForFences": lambda *_: vk.VK_TIMEOUT})
        with pytest.raises(gpurt.DeviceError, match="DEVICE_LOST"):
            x.numpy()


@pytest.mark.parametrize("name", WHILE_LISTING)
def test_a_failure_to_list_devices_raises(vulkan, name):
    vulkan.fail(name, vk.VK_ERROR_OUT_OF_HOST_MEMORY)
    with pytest.raises(gpurt.OutOfMemoryError, match="OUT_OF_HOST_MEMORY"):
        WHILE_LISTING[name]()


def test_a_failure_to_list_matrix_shapes_raises(vulkan_device, monkeypatch):
    if not vulkan_device.capabilities.matrix_shapes:
        pytest.skip("this device has no cooperative matrices")
    monkeypatch.setattr(adapters, "instance_function", lambda _: lambda *_: FULL)
    with pytest.raises(gpurt.OutOfMemoryError, match="CooperativeMatrix"):
        adapters.list_adapters.__wrapped__()


@pytest.mark.parametrize("after", [0, 1])
def test_machine_code_that_cannot_be_read_is_not_saved(
    vulkan, vulkan_device, open_anew, monkeypatch, after
):
    monkeypatch.setattr("gpurt._core.cache.load", lambda *_: None)
    device, saved = open_anew(vulkan_device), []
    monkeypatch.setattr("gpurt._core.cache.store", lambda *entry: saved.append(entry))
    device._context.driver.saves_caches = True
    vulkan.fail("vkGetPipelineCacheData", FULL, after=after)
    device._context.close()
    assert (vulkan.failures, saved, vulkan.alive) == (1, [], {})
