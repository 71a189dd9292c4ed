import numpy as np
import pytest

import gpurt
from gpurt import ArgumentError, CompileError, Kernel, ShapeError, UnsupportedError
from tests.runtime.support import AXPY, shader

SIZED = """#version 450
    layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const uint WORDS = 1;
    layout(constant_id = 2) const bool FLAG = false;
    layout(binding = 0) buffer Y { vec4 head; float y[]; };
    shared float tile[WORDS * 2];
    void main() {
        tile[gl_LocalInvocationIndex] = head.x;
        barrier();
        y[0] = tile[uint(head.y)] + float(FLAG);
    }
"""


def with_declaration(text, body=""):
    return f"#version 450\nlayout({text};\nvoid main() {{ {body} }}"


@pytest.mark.parametrize(
    ("source", "options", "kind", "words"),
    [
        (AXPY.encode(), {}, ArgumentError, "text or a path.*b'#version"),
        ("absent.comp", {}, CompileError, "absent.comp"),
        ("", {}, ArgumentError, "text or a path"),
        (AXPY, {"defines": ["RELU"]}, ArgumentError, r"defines must be a dict.*\['RELU'\]"),
        (AXPY, {"defines": {"two words": 1}}, gpurt.Error, "two words"),
        (AXPY, {"include_dirs": [5]}, ArgumentError, r"include_dirs.*\[5\]"),
        (AXPY, {"include_dirs": None}, ArgumentError, "include_dirs.*None"),
        (AXPY, {"target_env": "opengl"}, gpurt.Error, "opengl"),
        (AXPY, {"target_env": 1.2}, gpurt.Error, "1.2"),
        (SIZED, {"constants": {"WORD": 1}}, ArgumentError, "'WORD'. It has: 0, 1 WORDS"),
        (SIZED, {"constants": {"WORDS": -1}}, ArgumentError, "uint32.*cannot hold -1"),
        (SIZED, {"constants": {"WORDS": 1.5}}, ArgumentError, "uint32.*cannot hold 1.5"),
        (SIZED, {"constants": {"FLAG": 2}}, ArgumentError, "bool.*cannot hold 2"),
        (SIZED, {"constants": {0: 0}}, ArgumentError, r"cannot have size \(0, 1, 1\)"),
        (shader(""), {}, ArgumentError, "declares no buffer"),
        (shader("", "buffer float y", push="uint grid;"), {}, ArgumentError, "Rename"),
        (with_declaration("binding = 0) uniform U { int u; }"), {}, ArgumentError, "no buffer or"),
        (
            with_declaration("set = 1, binding = 0) buffer B { int b; }"),
            {},
            UnsupportedError,
            "t 1",
        ),
        (
            with_declaration("binding = 0) buffer B { int b; } b[2]"),
            {},
            UnsupportedError,
            "count 2",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_kernel_is_refused_when_it_is_made(source, options, kind, words):
    with pytest.raises(kind, match=words):
        Kernel(source, **options)


def test_a_compile_error_names_the_line_that_the_user_wrote(tmp_path):
    source = "#version 450\n{% for _ in range(5) %}\nfloat f();\n{% endfor %}\nint a = typo;\n"
    with pytest.raises(CompileError, match=r"<source>:5.*typo"):
        Kernel(source)
    (tmp_path / "mine.comp").write_text(source.replace("typo", "${absent}"))
    with pytest.raises(CompileError, match=r"mine\.comp:5.*absent"):
        Kernel(tmp_path / "mine.comp")


CALLS = {
    "too few tensors": ({"y": ...}, ArgumentError, r"takes 2 tensors.*0: X, 1: Y.*got 1"),
    "an array": ({"x": np.ones(4)}, ArgumentError, r"binding 0 \(X\).*ndarray.*asarray"),
    "another dtype": (
        {"x": lambda: gpurt.asarray([1, 2, 3, 4])},
        ArgumentError,
        "holds float32, but the tensor is int64",
    ),
    "a constant output": ({"y": lambda: gpurt.constant([1.0] * 4)}, ArgumentError, "constant"),
    "a broadcast output": (
        {"y": lambda: gpurt.broadcast_to(gpurt.ones(1), (4,))},
        ArgumentError,
        r"\(Y\), which is not declared readonly.*broadcast",
    ),
    "a misspelt constant": ({"n": ..., "m": 4}, ArgumentError, "n is missing and m is not one"),
    "a negative count": ({"n": -1}, ArgumentError, "n has type uint32.*-1"),
    "a fractional count": ({"n": 2.5}, ArgumentError, "n has type uint32.*2.5"),
    "a huge float": ({"alpha": 1e50}, ArgumentError, r"alpha has type float32.*1e\+50"),
    "text": ({"alpha": "1"}, ArgumentError, "alpha has type float32.*'1'"),
    "a set": ({"alpha": {1.0}}, ArgumentError, "alpha has type float32"),
    "two values": ({"alpha": (1, 2)}, ArgumentError, "holds 1 float32, but got 2"),
    "no grid": ({"grid": ...}, ArgumentError, "grid.*invocations"),
    "an empty grid": ({"grid": ()}, ArgumentError, "one to three"),
    "four axes": ({"grid": (1, 1, 1, 1)}, ArgumentError, "one to three"),
    "a negative grid": ({"grid": -4}, ArgumentError, "one to three.*-4"),
    "a fractional grid": ({"grid": 4.0}, ArgumentError, "grid must be an integer"),
    "a grid past the limit": ({"grid": (4, 2**31)}, UnsupportedError, "2147483648.*limit"),
    "a grid past 32 bits": ({"grid": 2**32 + 1}, UnsupportedError, "4294967297"),
}


@pytest.mark.parametrize(("changes", "kind", "words"), CALLS.values(), ids=CALLS)
def test_a_bad_call_changes_nothing(device, changes, kind, words):
    kernel, x, y = Kernel(AXPY), gpurt.ones(4), gpurt.ones(4)
    good = {"grid": 4, "n": 4, "alpha": 2}
    bad = {"x": x, "y": y, **good, **changes}
    bad = {name: v() if callable(v) else v for name, v in bad.items() if v is not ...}
    with pytest.raises(kind, match=words):
        kernel(*[bad.pop(name) for name in "xy" if name in bad], **bad)
    kernel(x, y, **good)
    assert y.tolist() == [3] * 4


def test_what_the_device_cannot_run_is_refused(device):
    caps, y = device.capabilities, gpurt.zeros(5)
    with pytest.raises(ShapeError, match=r"needs 16 bytes, but shape \(3,\) has 12"):
        Kernel(SIZED)(y[:3], grid=1)
    with pytest.raises(UnsupportedError, match=f"invocations.*{caps.max_invocations}"):
        Kernel(SIZED, constants={0: caps.max_invocations + 1})(y, grid=1)
    with pytest.raises(UnsupportedError, match=f"shared memory.*{caps.max_shared_bytes + 8}"):
        Kernel(SIZED, constants={"WORDS": caps.max_shared_bytes // 8 + 1})(y, grid=1)
    push = f"float many[{caps.max_push_bytes // 4 + 1}];"
    with pytest.raises(UnsupportedError, match=f"push constants.*{caps.max_push_bytes + 4}"):
        Kernel(shader("y[i] = many[i];", "buffer float y", push=push))(
            y, grid=1, many=np.zeros(caps.max_push_bytes // 4 + 1)
        )
    Kernel(SIZED, constants={"FLAG": True})(y, grid=1)
    assert y.tolist() == [0, 0, 0, 0, 1]


def test_a_missing_feature_is_named(device):
    extension = "#extension GL_EXT_shader_realtime_clock : require\nlayout(local"
    source = shader("y[0] = clockRealtime2x32EXT().x;", "buffer uint y")
    with pytest.raises(UnsupportedError, match=r"needs ShaderClockKHR.*gpurt devices"):
        Kernel(source.replace("layout(local", extension))(gpurt.zeros(1), grid=1)


def test_a_constant_cannot_grow_the_push_constants(device):
    source = shader("y[i] = a[i];", "buffer float y", push="float a[N];")
    source = source.replace("layout(push", "layout(constant_id = 0) const int N = 2; layout(push")
    with pytest.raises(UnsupportedError, match="cannot size push constants"):
        Kernel(source, constants={"N": 4})(gpurt.ones(4), grid=4, a=(1, 2))


def test_cooperative_matrices_need_whole_subgroups(vulkan_device):
    if not (shapes := vulkan_device.capabilities.matrix_shapes):
        pytest.skip("no CooperativeMatrixKHR here")
    source = """#version 450
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(local_size_x = 3) in;
        layout(binding = 0) buffer Y { float y[]; };
        #define SUMS coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
        void main() { coopMatStore(SUMS(1.0), y, 0, N, gl_CooperativeMatrixLayoutRowMajor); }
    """
    kernel = Kernel(source, {"M": shapes[0][0], "N": shapes[0][1]}, target_env="vulkan1.3")
    with pytest.raises(UnsupportedError, match=r"multiple of its subgroup size.*got 3"):
        kernel(gpurt.ones(256), grid=3)
