"""Shaders as mobile runtimes write them: images, samplers and uniform blocks."""

import struct

import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, Image, Kernel, Sampler, ShapeError, UnsupportedError
from tests.recipes.images import assert_holds, values
from tests.support import lesser_device

SCALE = """#version 440 core
    layout(std430) buffer;
    layout(set = 0, binding = 0) FORMAT writeonly restrict mediump uniform image2D uOutput;
    layout(set = 0, binding = 1) uniform mediump sampler2D uInput;
    layout(set = 0, binding = 2) readonly uniform constBuffer { ivec2 size; vec4 shift; } uConst;
    layout(set = 0, binding = 3) readonly buffer gains { float data[]; } uGain;
    layout(local_size_x_id = 0, local_size_y_id = 1) in;
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID);
        if (any(greaterThanEqual(at, uConst.size))) return;
        imageStore(uOutput, at, texelFetch(uInput, at, 0) * uGain.data[0] + uConst.shift);
    }
"""
BLOCKS = """#version 450
    struct Pair { int a; float b; };
    layout(binding = 0) uniform First {
        float gains[2]; vec3 v; mat2 m; Pair pair; int size;
    } first;
    layout(binding = 1) writeonly buffer Y { float y[]; };
    layout(binding = 4) uniform Second { ivec2 SECOND; };
    layout(push_constant) uniform Push { float alpha; };
    void main() {
        float all[] = {
            first.gains[1], first.v.z, first.m[1][0], first.pair.b, first.size, SECOND.y, alpha
        };
        for (int i = 0; i < all.length(); i++) y[i] = all[i];
    }
"""
FIRST = {"gains": (0, 1), "v": (0, 0, 2), "m": (0, 0, 3, 0), "pair.a": 0, "pair.b": 4, "size": 5}


def shader(*declarations, body=""):
    lines = [f"layout(binding = {at}) {text};" for at, text in enumerate(declarations)]
    return "\n".join(["#version 450", *lines, f"void main() {{ {body} }}"])


def scaling(texels="layout(rgba32f)", **options):
    return Kernel(SCALE, {"FORMAT": texels}, constants={0: 4, 1: 2}, **options)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("texels", "dtype"), [("", "float32"), ("", "float16"), ("layout(rgba16f)", "float16")]
)
def test_a_mobile_shader_runs_as_it_is(vulkan_device, rng, texels, dtype, compiled):
    if not texels and "StorageImageWriteWithoutFormat" not in vulkan_device.capabilities.features:
        pytest.skip("no StorageImageWriteWithoutFormat here")
    kernel, gain = scaling(texels), gpurt.asarray([2.0])

    def twice(x):
        for shift in (1, 5):
            y = Image.zeros(x.shape, dtype)
            kernel(y, x, gain, grid=y.extent, size=y.extent, shift=[shift] * 4)
            x = y
        return x

    function = gpurt.compile(twice) if compiled else twice
    for _ in range(2):  # The shader fills the spare lanes too, but they come back as zeros.
        host = rng.integers(-99, 99, (2, 7, 3, 5)).astype(dtype)
        assert_holds(function(Image.from_tensor(host)), 4 * host + 7)


def test_an_integer_image_is_updated_in_place(vulkan_device, rng):
    body = """ivec2 at = ivec2(gl_GlobalInvocationID);
        imageStore(y, at, imageLoad(y, at) ^ texture(x, vec2(0.5)) ^ imageSize(y).x);"""
    kernel = Kernel(shader("layout(rgba32i) uniform iimage2D y", "uniform isampler2D x", body=body))
    host = values(rng, (1, 6, 2, 3), "int32")
    y = Image.from_tensor(host)
    kernel(y, Image.full((1, 4, 1, 1), 1), grid=y.extent)
    assert_holds(y, host ^ 7)


@pytest.mark.parametrize(
    ("sampler", "want"),
    [
        (None, [0, 2, 4, 0]),
        (Sampler(address_mode="clamp_to_edge"), [2, 2, 4, 4]),
        (Sampler(address_mode="repeat"), [4, 2, 4, 4]),
        (Sampler(address_mode="mirrored_repeat"), [2, 2, 4, 2]),
        (Sampler("linear"), [0, 2.5, 4, 0]),
    ],
)
@pytest.mark.parametrize("separate", [False, True])
def test_samplers(vulkan_device, sampler, want, separate):
    body = """uint i = gl_GlobalInvocationID.x;
        y[i] = texture(SAMPLED, vec2(vec4(-0.25, 0.375, 0.75, 1.75)[i], 0.5)).r;"""
    inputs = ("uniform sampler s", "uniform texture2D x") if separate else ("uniform sampler2D s",)
    kernel = Kernel(
        shader(*inputs, "buffer Y { float y[]; }", body=body),
        {"SAMPLED": "sampler2D(x, s)" if separate else "s"},
        samplers={"s": sampler} if separate and sampler else sampler,
    )
    y = gpurt.empty(4)
    kernel(Image.from_tensor(np.array([2, 4], "float16")), y, grid=4)
    assert y.tolist() == want


def test_uniform_blocks_go_by_member_by_name_or_by_place(device):
    kernel, whole = Kernel(BLOCKS, {"SECOND": "other"}), gpurt.asarray([9, 0, 6], "int32")
    calls = [
        lambda y: kernel(y, grid=1, alpha=7, other=(0, 6), **FIRST),
        lambda y: kernel(y, grid=1, alpha=7, first=FIRST, Second=struct.pack("2i", 0, 6)),
        lambda y: kernel(FIRST, y, whole[1:], grid=1, alpha=7),
        lambda y: kernel(y, grid=1, alpha=7, Second=gpurt.asarray([6] * 50_000, "int32"), **FIRST),
    ]
    for call in (*calls, *map(gpurt.compile, calls)):
        call(y := gpurt.zeros(7))
        assert y.tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_a_uniform_block_sees_what_the_device_has_just_written(device):
    source = shader("uniform U { float u; }", "buffer Y { float y[]; }", body="y[0] = u + 1;")
    kernel, a, b = Kernel(source), gpurt.zeros(1), gpurt.zeros(1)

    def two_steps():
        kernel(a, b, grid=1)
        kernel(b, a, grid=1)

    fast = gpurt.compile(two_steps)
    for step in (two_steps, two_steps, fast, fast):
        step()
    assert a.item() == 8


@pytest.mark.parametrize(
    ("named", "kind", "words"),
    [
        (FIRST, ArgumentError, r"size= could mean.*first=\{'size'"),
        ({"first": FIRST}, ArgumentError, r"Second members are \(size\), but size is missing"),
        ({"first": FIRST, "size": 1}, ArgumentError, "size holds 2 int32, but got 1"),
        ({"first": FIRST, "Second": b"1234"}, ShapeError, "needs 8 bytes, but got 4"),
        ({"first": FIRST, "Second": np.zeros(2, "i")}, ArgumentError, "dict.*bytes.*ndarray"),
    ],
)
def test_a_bad_uniform_block_is_refused(vulkan_device, named, kind, words):
    with pytest.raises(kind, match=words):
        Kernel(BLOCKS, {"SECOND": "size"})(gpurt.zeros(7), grid=1, alpha=1, **named)


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: Kernel(shader("uniform sampler3D x")), UnsupportedError, "3D image.*is 2D"),
        (lambda: Kernel(shader("uniform usampler2D x")), UnsupportedError, "uint32"),
        (lambda: scaling("layout(rgba8)"), UnsupportedError, "rgba8.*rgba32f"),
        (lambda: scaling(samplers="linear"), ArgumentError, "gpurt.Sampler.*'linear'"),
        (lambda: scaling(samplers={0: Sampler()}), ArgumentError, "no sampler 0.*1 uInput"),
        (lambda: Sampler("cubic"), ArgumentError, "nearest, linear, but got 'cubic'"),
    ],
)
def test_what_no_image_fits_is_refused_at_once(make, kind, words):
    with pytest.raises(kind, match=words):
        make()


def test_operands_that_do_not_fit_are_refused(vulkan_device):
    image, tensor = Image.zeros((1, 4, 2, 2)), gpurt.ones(4)
    for kernel, operands, kind, words in [
        (scaling(), (tensor, image, tensor), ArgumentError, "takes an image.*from_tensor"),
        (scaling(), (image, image, image), ArgumentError, "takes a tensor.*to_tensor"),
        (scaling(), (image, image), ArgumentError, "takes 4.*or 3 and uniforms by name"),
        (scaling(), (image.astype("float16"), image, tensor), ArgumentError, "rgba32f.*rgba16f"),
        (scaling(), (image, image.astype("int32"), tensor), ArgumentError, "float32.*int32"),
        (scaling(), (image, image[:0], tensor), UnsupportedError, "empty image"),
        (scaling(samplers=Sampler("linear")), (image, image, tensor), UnsupportedError, "only fl"),
    ]:
        with lesser_device(filterable_dtypes=("float16",)), pytest.raises(kind, match=words):
            kernel(*operands, grid=1, size=(1, 1), shift=[0] * 4)


def test_a_uniform_block_past_the_limit_is_refused(device):
    most = device.capabilities.max_uniform_bytes
    if most > 1 << 20:
        pytest.skip("this device puts no small limit on a uniform block")
    block = f"uniform U {{ vec4 u[{most // 16 + 1}]; }}"
    kernel = Kernel(shader(block, "buffer Y { vec4 y; }", body="y = u[0];"))
    with pytest.raises(UnsupportedError, match=f"uniform block.*{most + 16}.*{most}"):
        kernel(bytes(most + 16), gpurt.zeros(4), grid=1)


@pytest.mark.parametrize("device", ["kompute"], indirect=True)
def test_kompute_refuses_images(device):
    image = Image.zeros((1, 4, 2, 2))
    with pytest.raises(UnsupportedError, match=r"\(uOutput\) is a storage image.*driver='vulkan'"):
        scaling()(image, image, gpurt.ones(1), grid=1, size=(1, 1), shift=[0] * 4)
