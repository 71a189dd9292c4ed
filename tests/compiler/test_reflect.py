import struct
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurt._compiler import reflections
from gpurt._compiler.library import can_compile
from gpurt._compiler.options import Options
from gpurt._compiler.program import Program
from gpurt._compiler.reflect import reflect
from gpurt._compiler.shader import Binding, Member, Reflection, SpecConstant
from gpurt._compiler.sources import Source, SourceTree
from gpurt._compiler.spirv import Op
from gpurt._core.errors import CompileError
from tests.compiler.support import compiled
from tests.support import seeded

pytestmark = pytest.mark.usefixtures("empty_cache")
targets = pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.1", "vulkan1.3"])

BINDINGS = """
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 0) writeonly buffer Quads { uvec4 quads[]; };
layout(binding = 1) readonly buffer Mixed { int count; vec4 values[]; } unused;
layout(binding = 2) writeonly buffer Sized { vec3 points[2]; } outputs[3];
layout(set = 1, binding = 0) uniform Settings { float gains[2]; };
"""
PUSH = """
struct Pair { int a; bool b; };
layout(push_constant) uniform Params {
    float alpha; vec3 v; Pair pairs[2]; layout(row_major) mat2 m; layout(offset = 96) uint last[2];
};
"""
SPEC = """
layout(local_size_x = 32, local_size_x_id = 0, local_size_y = 2) in;
layout(constant_id = 0) const uint THREADS = 32;
layout(constant_id = 1) const int SHIFT = -7;
layout(constant_id = 2) const bool FAST = true;
layout(constant_id = 5) const float SCALE = 0.5;
"""


def reflected(declarations, body="", target=None):
    source = f"#version 450\n{declarations}\nvoid main() {{ {body} }}"
    return compiled(source, target_env=target).reflection


@targets
def test_buffers(target):
    gains = Member("gains", "float32", (0, 16))
    assert reflected(BINDINGS, "uint x = words[1]; quads[0].x = x;", target).bindings == (
        Binding(0, 0, "Words", "storage_buffer", 1, True, True, "uint32", 0),
        Binding(0, 1, "unused", "storage_buffer", 1, True, False, None, 16),
        Binding(0, 2, "outputs", "storage_buffer", 3, False, True, "float32", 28),
        Binding(1, 0, "Settings", "uniform_buffer", 1, True, False, "float32", 20, (gains,)),
    )


@pytest.mark.parametrize(
    ("declaration", "kind", "reads", "writes"),
    [
        ("layout(rgba32f) uniform writeonly image2D", "storage_image", False, True),
        ("layout(r32f) uniform readonly imageBuffer", "storage_texel_buffer", True, False),
        ("uniform samplerBuffer", "uniform_texel_buffer", True, False),
        ("uniform sampler2D", "combined_image_sampler", True, False),
        ("uniform texture2D", "sampled_image", True, False),
        ("uniform sampler", "sampler", True, False),
    ],
)
def test_images(declaration, kind, reads, writes):
    (binding,) = reflected(f"layout(binding = 0) {declaration} it;").bindings
    assert (binding.name, binding.kind, binding.reads, binding.writes) == (
        "it",
        kind,
        reads,
        writes,
    )


@pytest.mark.parametrize(
    ("declaration", "described"),
    [
        ("layout(rgba16f) uniform image2D", ("float32", "2D", "rgba16f")),
        ("layout(rgba32i) uniform iimage3D", ("int32", "3D", "rgba32i")),
        ("layout(r8ui) uniform uimage2DArray", ("uint32", "2DArray", "r8ui")),
        ("uniform writeonly image2D", ("float32", "2D", None)),
        ("uniform sampler2DShadow", ("float32", "2DShadow", None)),
        ("uniform itexture2DMS", ("int32", "2DMS", None)),
    ],
)
def test_image_types(declaration, described):
    (binding,) = reflected(f"layout(binding = 0) {declaration} it;").bindings
    assert (binding.scalar, binding.dimension, binding.format) == described


def test_push_constants():
    reflection = reflected(PUSH)
    assert reflection.push_bytes == 104
    assert reflection.push_constants == (
        Member("alpha", "float32", (0,)),
        Member("v", "float32", (16, 20, 24)),
        Member("pairs.a", "int32", (28, 36)),
        Member("pairs.b", "uint32", (32, 40)),
        Member("m", "float32", (48, 56, 52, 60)),
        Member("last", "uint32", (96, 100)),
    )


def test_huge_push_constants_are_refused():
    with pytest.raises(CompileError, match="400,000,000 bytes"):
        reflected("layout(push_constant) uniform Params { float all[100000000]; };")


@targets
def test_specialization_constants_and_workgroup(target):
    reflection = reflected(SPEC, target=target)
    assert reflection.workgroup_size == (32, 2, 1)
    assert reflection.workgroup_ids == (0, None, None)
    assert reflection.spec_constants == (
        SpecConstant(0, "THREADS", "uint32", 32),
        SpecConstant(1, "SHIFT", "int32", -7),
        SpecConstant(2, "FAST", "bool", True),
        SpecConstant(5, "SCALE", "float32", 0.5),
    )


@pytest.mark.parametrize(
    ("size", "length"),
    [
        ("(THREADS + 1) * 3 / 2 % 40", 9),
        ("10 + SHIFT / 2", 7),
        ("-(SHIFT >> 1)", 4),
        ("uint(SHIFT) >> 28", 15),
        ("FAST && SHIFT < 0 ? THREADS << 1 : 1", 64),
        ("gl_WorkGroupSize.x * gl_WorkGroupSize.y", 64),
        ("(uvec2(THREADS, 3) * uvec2(2, 5)).yx.x", 15),
    ],
)
def test_shared_memory_is_sized_at_the_defaults(size, length):
    reflection = reflected(f"{SPEC} shared vec3 tile[{size}][2]; shared bool done;")
    assert reflection.shared_bytes == length * 2 * 12 + 4


def test_cooperative_matrices_with_specialized_sizes():
    if not can_compile("CooperativeMatrixKHR"):
        pytest.skip("the compiler is too old for CooperativeMatrixKHR")
    shader = compiled("""#version 450
        #pragma use_vulkan_memory_model
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
        layout(local_size_x = 32) in;
        layout(constant_id = 0) const uint M = 16;
        layout(binding = 0) buffer Out { float16_t halves[]; };
        #define TILE coopmat<float16_t, gl_ScopeSubgroup, M, M, gl_MatrixUseAccumulator>
        void main() { coopMatStore(TILE(1.0), halves, 0, M, gl_CooperativeMatrixLayoutRowMajor); }
    """)
    assert shader.requires >= {"CooperativeMatrixKHR", "Float16", "StorageBuffer16BitAccess"}
    assert "Shader" not in shader.requires
    assert shader.reflection.bindings[0].scalar == "float16"


@cache
def unoptimized_module():
    text = f"#version 450\n{BINDINGS}{PUSH}{SPEC} shared int s[THREADS / 2]; void main() {{}}"
    return Program(Source("k", text, None), Options({}, {}), SourceTree([])).spirv(optimize=False)


@seeded(100)
@given(st.dictionaries(st.integers(0, 999), st.integers(0, 70) | st.integers(0, 2**32 - 1)))
def test_a_damaged_module_is_reflected_or_refused(damage):
    module = bytearray(unoptimized_module())
    for position, word in damage.items():
        struct.pack_into("<I", module, 4 * position % len(module), word)
    with suppress(CompileError):
        assert isinstance(reflect(bytes(module)), Reflection)


def module_of(*instructions):
    """Each is an opcode and its operands. The workgroup is 1 x 1 x 1."""
    words = [0x07230203, 0x10000, 0, 999, 0]
    for op, *operands in [(Op.EXECUTION_MODE, 1, 17, 1, 1, 1), *instructions]:
        words += [(1 + len(operands)) << 16 | op, *operands]
    return struct.pack(f"<{len(words)}I", *words)


UINT, MOST = (Op.TYPE_INT, 2, 32, 0), (Op.CONSTANT, 2, 3, 2**32 - 1)


def pushed(type_id):
    return (Op.TYPE_POINTER, 90, 9, type_id), (Op.VARIABLE, 90, 91, 9)


def test_a_small_module_cannot_ask_for_vast_work():
    pair, nested = (Op.CONSTANT_COMPOSITE, 2, 4, 3, 3), (Op.CONSTANT_COMPOSITE, 2, 5, 4, 4)
    product = (Op.SPEC_CONSTANT_OP, 2, 6, 132, 5, 4)
    assert reflect(module_of(UINT, MOST, pair, nested, product)).push_bytes == 0
    empty_rows = (Op.TYPE_RUNTIME_ARRAY, 4, 2), (Op.TYPE_ARRAY, 5, 4, 3)
    assert reflect(module_of(UINT, MOST, *empty_rows, *pushed(5))).push_constants[0].offsets == ()
    doubling = [(Op.TYPE_STRUCT, n + 1, n, n) for n in range(2, 50)]
    with pytest.raises(CompileError, match="100,000 members"):
        reflect(module_of(*doubling, *pushed(50)))


@pytest.mark.parametrize(
    "types",
    [
        [(Op.TYPE_ARRAY, 4, 4, 3)],
        [(Op.TYPE_RUNTIME_ARRAY, 4, 5), (Op.TYPE_RUNTIME_ARRAY, 5, 4)],
        [(Op.TYPE_STRUCT, 4, 2, 2, 4)],
    ],
)
def test_a_type_that_holds_itself_is_refused(types):
    with pytest.raises(CompileError, match="is used early"):
        reflect(module_of(UINT, MOST, (Op.DECORATE, 91, 33, 0), *types, *pushed(4)))


def test_a_block_may_refer_to_itself():
    linked_list = """
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next[2]; int value; };
        layout(push_constant) uniform Params { Node head; };
    """
    assert reflected(linked_list).push_constants == (Member("head", "uint64", (0,)),)


def test_a_reflection_comes_back_from_the_cache_as_it_was(monkeypatch):
    parts = BINDINGS, PUSH, SPEC, "shared float tile[THREADS];"
    fresh = reflected("".join(parts), "tile[0] = 1;")
    spirv = compiled(f"#version 450\n{SPEC}void main() {{}}").spirv
    sizes = [reflections.reflect_cached(spirv, ((0, n),)).workgroup_size for n in (8, 16)]
    assert sizes == [(8, 2, 1), (16, 2, 1)]
    monkeypatch.setattr(reflections, "reflect", None)
    assert repr(reflected("".join(parts), "tile[0] = 1;")) == repr(fresh)
