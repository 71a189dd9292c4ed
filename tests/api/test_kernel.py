"""Running a user's shader. `test_kernel_errors.py` has what is refused."""

import numpy as np
import pytest

import gpurt
from tests.runtime.support import AXPY, shader

# Neither buffer says what is done to it, and the output comes first.
UNQUALIFIED = shader("if (i < y.length()) y[i] = x[i] + 100.0;", "buffer float y", "buffer float x")


def arange(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def axpy(x, y, alpha=2):
    gpurt.Kernel(AXPY)(x, y, grid=x.size, n=x.size, alpha=alpha)


def require(device, feature):
    if feature not in device.capabilities.features:
        pytest.skip(f"the {device.driver} driver has no {feature} on this device")


@pytest.mark.parametrize("form", ["text", "str", "Path"])
def test_the_source_is_text_or_a_file(device, tmp_path, form):
    path = tmp_path / "añadir {1}.comp"
    path.write_text(AXPY)
    kernel = gpurt.Kernel({"text": AXPY, "str": str(path), "Path": path}[form])
    x, y = gpurt.asarray(arange(131)), gpurt.ones(131)
    kernel(x, y, grid=(131,), n=130, alpha=0.5)
    assert y.tolist() == [*(arange(130) * 0.5 + 1), 1]
    assert repr(kernel).endswith("(X, Y, n=, alpha=)>")


def test_templates_macros_includes_and_constants(device, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/far.glsl").write_text("const float FAR = 30.0;")
    (tmp_path / "near.glsl").write_text("const float NEAR = 40.0;")
    (tmp_path / "k.comp").write_text("""#version 450
        #include "lib/grid.glsl"
        #include "lib/math.glsl"
        #include "near.glsl"
        #include <far.glsl>
        layout(constant_id = 3) const int SIGNED = 1;
        layout(constant_id = 4) const float KEPT = 0.25;
        layout(constant_id = 7) const float REAL = 1.0;
        layout(constant_id = 9) const bool FLAG = false;
        layout(binding = 0) writeonly buffer Y { float y[]; };
        void main() {
            float values[] = {
                {% for term in terms %}${term}, {% endfor %}
                MACRO, NEAR, FAR, SIGNED, KEPT, REAL, float(FLAG), THREADS, gr_relu(vec4(-1)).x
            };
            y[gr_invocation()] = values[gr_invocation()];
        }
    """)
    kernel = gpurt.Kernel(
        tmp_path / "k.comp",
        defines={"MACRO": 2.5},
        variables={"terms": [7, 8, 9]},
        constants={"SIGNED": np.int64(-5), 7: 1.5, "FLAG": np.True_, "THREADS": 4},
        include_dirs=tmp_path / "more",
    )
    y = gpurt.ones(12)
    kernel(y, grid=12)
    assert y.tolist() == [7, 8, 9, 2.5, 40, 30, -5, 0.25, 1.5, 1, 4, 0]


def test_push_constants_of_each_type_and_layout(device):
    kernel = gpurt.Kernel("""#version 450
        struct Pair { int first; vec2 second; };
        layout(push_constant) uniform P {
            layout(offset = 4) int i; uint u; bool b; vec3 v; float a[2]; mat2x3 m; Pair pair;
        };
        layout(binding = 0) writeonly buffer Y { float y[]; };
        void main() {
            float values[] = {
                i, u - 4294967000u, float(b), v.x, v.z, a[0], a[1], m[0][2], m[1][0],
                pair.first, pair.second.y
            };
            y[gl_WorkGroupID.x] = values[gl_WorkGroupID.x];
        }
    """)
    y = gpurt.zeros(11)
    push = {"i": np.int8(-3), "u": 2**32 - 1, "b": True, "v": (1, 2, 3.5), "a": np.array([4, 5.0])}
    kernel(y, grid=11, m=arange(2, 3), **push, **{"pair.first": -8, "pair.second": [6, 7]})
    assert y.tolist() == [-3, 295, 1, 1, 3.5, 4, 5, 2, 3, -8, 7]


def test_wide_and_narrow_push_constants(vulkan_device):
    for feature in ("Int64", "Float64", "StoragePushConstant8", "StoragePushConstant16"):
        require(vulkan_device, feature)
    body = "if (i == 0) y[0] = int64_t(a) + int64_t(h * 2.0hf) + int64_t(d) + big + int64_t(last);"
    push = "int8_t a; float16_t h; double d; int64_t big; uint8_t last;"
    y = gpurt.asarray([0])
    kernel = gpurt.Kernel(shader(body, "buffer int64_t y", push=push))
    kernel(y, grid=1, a=-7, h=1.5, d=2.0**40 + 1, big=-(2**53) - 1, last=255)
    assert y.tolist() == [-7 + 3 + 2**40 + 1 - 2**53 - 1 + 255]


def test_a_grid_of_three_axes_and_gaps_between_bindings(device):
    kernel = gpurt.Kernel("""#version 450
        layout(local_size_x = 4, local_size_y = 2) in;
        layout(binding = 5) writeonly buffer Y { int y[]; };
        layout(binding = 3) readonly buffer Unused { float unused[]; };
        layout(binding = 1) readonly buffer Shape { int width, height; };
        void main() {
            ivec3 at = ivec3(gl_GlobalInvocationID);
            if (at.x < width && at.y < height)
                y[(at.z * height + at.y) * width + at.x] = 100 * at.z + 10 * at.y + at.x;
        }
    """)
    shape, expected = gpurt.asarray([7, 3], gpurt.int32), np.mgrid[:2, :3, :7].T @ [100, 10, 1]
    for grid, planes in (((7, 3), 1), ([7, 3, 2], 2), ((7, 0), 0)):
        y = gpurt.asarray(np.zeros((2, 3, 7), np.int32))
        kernel(shape, gpurt.empty(0), y, grid=grid)
        assert y.tolist() == (expected.T * (np.arange(2) < planes)[:, None, None]).tolist()


@pytest.mark.parametrize(
    ("dtype", "glsl", "feature"),
    [
        ("float32", "float", None),
        ("int32", "int", None),
        ("float16", "float16_t", "StorageBuffer16BitAccess"),
        ("int8", "int8_t", "StorageBuffer8BitAccess"),
    ],
)
def test_length_counts_exactly_the_elements(device, dtype, glsl, feature):
    if feature:
        require(device, feature)
    body = "if (i < x.length()) atomicAdd(y[0], 1000 + int(x[i]));"
    kernel = gpurt.Kernel(shader(body, f"readonly buffer {glsl} x", "buffer int y"))

    def count(x):
        y = gpurt.asarray([0], gpurt.int32)
        kernel(x, y, grid=64)
        return y

    for size in (1, 5, 8):
        x = gpurt.asarray(np.full(size, -2, dtype))
        assert count(x).item() == gpurt.compile(count)(x).item() == 998 * size
    with pytest.raises(gpurt.UnsupportedError, match=r"binding 0 \(X\).*empty.*length\(\)"):
        count(x[:0])


def test_words_hold_any_dtype(device):
    body = "if (i < y.length()) y[i] = packHalf2x16(unpackHalf2x16(y[i]) * 2.0);"
    y = gpurt.asarray(arange(9), gpurt.float16)
    gpurt.Kernel(shader(body, "buffer uint y"))(y[1:6], grid=3)
    assert y.tolist() == [0, 2, 4, 6, 8, 10, 6, 7, 8]


VIEWS = {
    "a prefix": lambda x: x[:2],
    "an offset": lambda x: x[1:],
    "transposed": lambda x: x.T,
    "reversed and strided": lambda x: x[::-1, 1::2],
    "one element": lambda x: x[1, 2, ...],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_go_in_dense_and_come_back(device, view):
    host = arange(3, 5)
    y, step = gpurt.asarray(host), arange(*view(host).shape or (1,)).reshape(view(host).shape)
    axpy(gpurt.asarray(step), view(y))
    axpy(view(gpurt.constant(host)), view(y))
    view(host)[...] += 2 * step + 2 * view(host)
    assert y.tolist() == host.tolist()


def test_a_broadcast_view_can_be_read(device):
    y = gpurt.zeros((2, 3))
    axpy(gpurt.broadcast_to(gpurt.asarray(arange(3)), (2, 3)), y)
    assert y.tolist() == [[0, 2, 4]] * 2


@pytest.mark.parametrize(
    ("written", "read"),
    [(np.s_[:], np.s_[:]), (np.s_[::2], np.s_[::2]), (np.s_[::2], np.s_[1::2])],
    ids=["whole", "the same view", "interleaved views"],
)
def test_a_shader_without_qualifiers_may_get_one_tensor_twice(device, written, read):
    host = arange(8)
    x = gpurt.asarray(host)
    gpurt.Kernel(UNQUALIFIED)(x[written], x[read], grid=8)
    host[written] = host[read] + 100
    assert x.tolist() == host.tolist()


def test_overlapping_views_need_a_readonly_qualifier(device):
    x = gpurt.asarray(arange(2, 2))
    for written, read in ((x, x.T), (x[0], x[:, 1])):
        with pytest.raises(gpurt.ArgumentError, match=r"0 \(Y\) and 1 \(X\).*overlap.*readonly"):
            gpurt.Kernel(UNQUALIFIED)(written, read, grid=4)
    axpy(x.T, x, alpha=10)
    assert x.tolist() == [[0, 21], [12, 33]]


def test_an_unguarded_write_harms_no_other_tensor(vulkan_device):
    physical = vulkan_device._context.driver._device.physical
    if "pipelineRobustness" not in physical.features or not physical.has_exact_bounds_checks():
        pytest.skip("this device cannot contain the accesses of single pipelines")
    tensors = [gpurt.zeros(3) for _ in range(40)]
    gpurt.Kernel(shader("y[i] = 1.0;", "writeonly buffer float y"))(tensors[20], grid=4096)
    assert [x.tolist() for x in tensors] == [[float(at == 20)] * 3 for at in range(40)]
