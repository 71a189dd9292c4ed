import gc
import struct
import sys
import weakref
from dataclasses import replace

import numpy as np
import pytest

from gpurt._compiler.library import user_shader
from gpurt._core.errors import DeviceError, OutOfMemoryError, UnsupportedError
from gpurt._drivers.interface import Launch, Region
from gpurt._drivers.kompute import KomputeDriver, kompute_capabilities
from gpurt._drivers.kompute import driver as driver_module
from gpurt._drivers.kompute.library import note_setup_failure
from gpurt._drivers.vulkan.adapters import list_adapters
from tests.runtime.support import run_python
from tests.support import unavailable

ADD = """
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
layout(push_constant) uniform P { uint first; uint addend; };
void main() { uint i = first + gl_WorkGroupID.x; y[i] = x[i] + addend; }
"""


@pytest.fixture
def open_driver():
    opened = []

    def open_driver(**limits):
        adapter = list_adapters()[0]
        caps = replace(kompute_capabilities(adapter.capabilities), **limits)
        try:
            opened.append(KomputeDriver(replace(adapter, capabilities=caps)))
        except DeviceError as error:
            unavailable(str(error))
        return opened[-1]

    yield open_driver
    for each in opened:
        each.close()


@pytest.fixture
def kompute(open_driver):
    return open_driver()


def pipeline_of(driver, body, constants=None):
    source = f"#version 450\n{body}"
    shader = user_shader(source, defines={}, variables={}, include_dirs=(), target_env=None)
    return driver.create_pipeline(shader, constants or {}, robust=False)


def adding(pipeline, addend, count, first=0):
    return Launch(pipeline, struct.pack("II", first, addend), (count, 1, 1))


def put(driver, values):
    data = np.array(values, np.uint32).view(np.uint8)
    region = Region(driver.allocate(data.size), 0, data.size)
    driver.upload(data, region)
    driver.barrier()
    return region


def get(driver, region):
    data = np.empty(region.nbytes, np.uint8)
    driver.download([(region, data)])
    return data.view(np.uint32).tolist()


class WatchedManager:
    """Counts what Kompute is asked to make, and tells which algorithms are still held."""

    def __init__(self, driver):
        self._manager, driver._manager = driver._manager, self
        self.calls = []
        self.algorithms = weakref.WeakSet()

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self._manager, name)

    def algorithm(self, *arguments):
        algorithm = self.__getattr__("algorithm")(*arguments)
        self.algorithms.add(algorithm)
        return algorithm


def test_capabilities_keep_only_what_needs_no_enabling():
    full = replace(
        list_adapters()[0].capabilities,
        vulkan_version=(1, 3),
        features=frozenset({"Shader", "GroupNonUniformArithmetic", "Float16", "Int64"}),
        matrix_shapes=((16, 16, 16),),
        memory_bytes=2**36,
        max_allocation_bytes=2**35,
    )
    caps = kompute_capabilities(full)
    assert caps.features == {"Shader", "GroupNonUniformArithmetic"}
    assert (caps.vulkan_version, caps.matrix_shapes, caps.binding_alignment) == ((1, 1), (), None)
    assert (caps.memory_bytes, caps.max_allocation_bytes) == (2**35, 2**32 - 4)


@pytest.mark.parametrize("nbytes", [1, 4, 7, 100_003])
def test_bytes_come_back_as_they_were_when_uploaded(kompute, nbytes):
    sent = np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)
    buffer = kompute.allocate(nbytes)
    region = Region(buffer, 0, buffer.nbytes)
    scratch, got = sent.copy(), np.empty_like(sent)
    kompute.upload(scratch, region)
    scratch[:] = 0
    kompute.download([(region, got)])
    np.testing.assert_array_equal(got, sent)


def test_copy_takes_what_a_shader_wrote(kompute):
    x, y, z = put(kompute, [1, 2]), put(kompute, [0, 0]), put(kompute, [0, 0])
    kompute.dispatch(adding(pipeline_of(kompute, ADD), 5, 2), [x, y])
    kompute.barrier()
    kompute.copy(y, z)
    assert get(kompute, z) == [6, 7]


def test_one_batch_may_repeat_a_pipeline_with_other_pushes_and_counts(kompute):
    x, y, add = put(kompute, [1] * 6), put(kompute, [0] * 6), pipeline_of(kompute, ADD)
    for addend, count, first in [(10, 1, 0), (20, 1, 1), (30, 3, 2)]:
        kompute.dispatch(adding(add, addend, count, first), [x, y])
    assert get(kompute, y) == [11, 21, 31, 31, 31, 0]


@pytest.mark.parametrize("bits", [0x7F800001, 0xFFFFFFFF, 0x80000000, 2**24 + 1, 1])
def test_push_and_specialization_constants_keep_their_bits(kompute, bits):
    body = """
    layout(constant_id = 0) const uint C = 0;
    layout(binding = 0) buffer Y { uint y[]; };
    layout(push_constant) uniform P { uint p; };
    void main() { y[0] = p; y[1] = C; }
    """
    y = put(kompute, [0, 0])
    launch = Launch(pipeline_of(kompute, body, {0: bits}), struct.pack("I", bits), (1, 1, 1))
    kompute.dispatch(launch, [y])
    assert get(kompute, y) == [bits, bits]


@pytest.mark.parametrize(("given", "d", "e"), [({}, 4, 5), ({7: 40}, 40, 5), ({9: 50}, 4, 50)])
def test_constants_that_are_not_given_keep_their_defaults(kompute, given, d, e):
    body = """
    layout(local_size_x = 3, local_size_x_id = 0) in;
    layout(constant_id = 1) const float A = 1.5;
    layout(constant_id = 2) const int B = -2;
    layout(constant_id = 4) const bool C = true;
    layout(constant_id = 7) const uint D = 4;
    layout(constant_id = 9) const uint E = 5;
    layout(binding = 0) buffer Y { uint y[6]; };
    void main() { y = uint[](gl_WorkGroupSize.x, uint(A * 2), uint(-B), uint(C), D, E); }
    """
    y = put(kompute, [0] * 6)
    kompute.dispatch(Launch(pipeline_of(kompute, body, given), b"", (1, 1, 1)), [y])
    assert get(kompute, y) == [3, 3, 2, 1, d, e]


def test_bindings_may_leave_gaps_and_have_their_exact_length(kompute):
    body = """
    layout(binding = 1) buffer X { uint x[]; };
    layout(binding = 3) buffer Y { uint y[]; };
    void main() { y[0] = x.length(); y[1] = y.length(); }
    """
    x, y = put(kompute, [0] * 37), put(kompute, [0, 0])
    kompute.dispatch(Launch(pipeline_of(kompute, body), b"", (1, 1, 1)), [x, y])
    assert get(kompute, y) == [37, 2]


def test_a_shader_may_bind_nothing(kompute):
    manager, empty = WatchedManager(kompute), pipeline_of(kompute, "void main() {}")
    kompute.dispatch(Launch(empty, b"", (1, 1, 1)), [])
    kompute.wait()
    assert [algorithm.is_init() for algorithm in manager.algorithms] == [True]


def test_a_buffer_may_be_bound_twice(kompute):
    x, add = put(kompute, [1, 2]), pipeline_of(kompute, ADD)
    kompute.dispatch(adding(add, 1, 2), [x, x])
    assert get(kompute, x) == [2, 3]
    kompute.free(x.buffer)


@pytest.mark.parametrize("workgroups", [(0, 1, 1), (2, 0, 1), (2, 1, 0)])
def test_an_empty_grid_runs_nothing(kompute, workgroups):
    x = put(kompute, [1, 2])
    launch = adding(pipeline_of(kompute, ADD), 1, 2)._replace(workgroups=workgroups)
    kompute.dispatch(launch, [x, x])
    assert get(kompute, x) == [1, 2]


@pytest.mark.parametrize(
    ("declaration", "fault"),
    [
        ("layout(binding = 0) uniform sampler2D u;", "is a combined image sampler"),
        ("layout(set = 1, binding = 0) buffer U { uint v; } u;", "is in set 1"),
        ("layout(binding = 0) buffer U { uint v; } u[2];", "is an array"),
        ("layout(binding = 8) buffer U { uint v; } u;", "has binding 8.* below 8"),
    ],
)
def test_what_kompute_cannot_bind_is_refused(open_driver, declaration, fault):
    with pytest.raises(UnsupportedError, match=fault):
        pipeline_of(open_driver(max_bindings=8), declaration + "\nvoid main() {}")


def test_a_recording_replays_in_order_and_outlives_the_cache(open_driver, monkeypatch):
    monkeypatch.setattr(driver_module, "MAX_ALGORITHMS", 1)
    kompute = open_driver()
    x, y, add = put(kompute, [0] * 999), put(kompute, [0] * 999), pipeline_of(kompute, ADD)
    stages = [[(adding(add, 1, 999), [x, y])], [(adding(add, 10, 999), [y, x])]]
    recording = kompute.record(stages)
    del add, stages
    for _ in range(3):
        kompute.replay(recording)
        kompute.barrier()
    assert get(kompute, x) == [33] * 999


def test_sizes_are_checked_before_kompute_sees_them(open_driver):
    kompute = open_driver(memory_bytes=1000, max_allocation_bytes=600)
    with pytest.raises(OutOfMemoryError, match=r"1,099,511,627,776 bytes.*at most 600"):
        kompute.allocate(2**40)
    first = kompute.allocate(600)
    with pytest.raises(OutOfMemoryError, match="600 of 1,000 are in use"):
        kompute.allocate(404)
    kompute.free(first)
    assert get(kompute, put(kompute, [7] * 101)) == [7] * 101


def test_repeated_work_makes_no_new_objects(kompute):
    x, add = put(kompute, [0]), pipeline_of(kompute, ADD)
    manager = WatchedManager(kompute)
    for addend in range(1000):
        kompute.dispatch(adding(add, addend, 1), [x, x])
        kompute.barrier()
    assert get(kompute, x) == [sum(range(1000))]
    assert manager.calls == ["algorithm"]


def test_algorithms_are_bounded_and_go_with_their_buffer_or_pipeline(open_driver, monkeypatch):
    monkeypatch.setattr(driver_module, "MAX_ALGORITHMS", 3)
    kompute = open_driver()
    manager, add = WatchedManager(kompute), pipeline_of(kompute, ADD)
    regions = [put(kompute, [0]) for _ in range(5)]
    for region in regions:
        kompute.dispatch(adding(add, 1, 1), [region, region])
    assert [get(kompute, region) for region in regions] == [[1]] * 5
    assert len(manager.algorithms) == 3
    kompute.free(regions[-1].buffer)
    assert len(manager.algorithms) == 2
    del add
    gc.collect()
    kompute.wait()
    assert len(manager.algorithms) == 0


def test_a_build_that_garbles_tensors_is_refused(kompute, monkeypatch):
    tensor_class = type(kompute.allocate(4).handle)
    data = tensor_class.data
    # What an old pybind11 gives under NumPy 2: a stride of zero.
    monkeypatch.setattr(
        tensor_class, "data", lambda self: np.lib.stride_tricks.as_strided(data(self), strides=(0,))
    )
    with pytest.raises(DeviceError, match=r"wrong values.*gpurt setup --kompute"):
        KomputeDriver(list_adapters()[0])


def test_an_unknown_device_is_an_error(kompute):
    with pytest.raises(DeviceError, match="could not open"):
        KomputeDriver(replace(list_adapters()[0], index=99))


def test_without_kp_the_error_repeats_why_set_up_failed(monkeypatch, tmp_path):
    adapter = list_adapters()[0]
    monkeypatch.setenv("GPURT_CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "kp", None)
    monkeypatch.setattr(driver_module, "load_kompute", driver_module.load_kompute.__wrapped__)
    note_setup_failure("No C++ compiler.")
    with pytest.raises(DeviceError, match=r"gpurt setup --kompute.*No C\+\+ compiler"):
        KomputeDriver(adapter)


@pytest.mark.parametrize("ending", ["pass", "driver.close()", "fork_and_exit()"])
def test_a_program_exits_cleanly_with_its_logging_untouched(kompute, ending):
    done = run_python(f"""
        import logging, os, sys, warnings
        import numpy as np
        from gpurt._drivers.interface import Region
        from gpurt._drivers.kompute import KomputeDriver
        from gpurt._drivers.vulkan.adapters import list_adapters

        def fork_and_exit():
            warnings.simplefilter("ignore", DeprecationWarning)
            sys.exit(os.fork() and os.waitstatus_to_exitcode(os.wait()[1]))

        driver = KomputeDriver(list_adapters()[0])
        assert not logging.root.handlers
        cycle = [driver.allocate(8)]
        cycle.append(cycle)
        driver.upload(np.ones(8, np.uint8), Region(cycle[0], 0, 8))
        {ending}
    """)
    assert done.stderr == ""
