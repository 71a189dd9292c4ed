import subprocess
from pathlib import Path

import pytest

from gpurt._compiler import backend, installed
from gpurt._compiler.glslc import Glslc
from gpurt._compiler.installed import Candidate
from gpurt._compiler.options import parse_define
from gpurt._core.errors import CompileError
from tests.compiler.support import HEAD, compiled, storing, tool, write

TREE = {
    "src/k.comp": HEAD
    + """// ${not} {% a tag {{ {#
#include "near.glsl"
# /* not from src */ include <both.glsl>
#if 0
#include "absent.glsl"
#endif
// #include "absent.glsl"
const float m[1][2] = {{1.0, 2.0}};
#line 70
void main() { EMPTY data[0] = NEAR + BOTH + DEEP + TWICE(N) + m[0][1] + __LINE__; }""",
    "src/near.glsl": '#ifndef NEAR\n#define NEAR \\\n 1.0\n#include "sub/a.glsl"\n#endif',
    "src/both.glsl": "#define BOTH 2.0\n",
    "src/sub/a.glsl": b'// caf\xe9\n#include "b.glsl"\n#include "../near.glsl"\n',
    "src/sub/b.glsl": "#define DEEP 3.0\n",
    "one/near.glsl": "#error shadowed\n",
    "one/both.glsl": "#define BOTH 5.0\n",
    "two/both.glsl": "#error shadowed\n",
}


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.1", "vulkan1.3"])
def test_plain_glsl_gives_the_bytes_that_glslc_gives(tmp_path, each_compiler, target):
    write(tmp_path, TREE)
    macros = ["N=4", "EMPTY", "TWICE(x)=(2 * x)"]
    command = [tool("glslc"), "-O", f"--target-env={target}", "-Ione", "-Itwo", "-o-", "src/k.comp"]
    want = subprocess.check_output(command + [f"-D{macro}" for macro in macros], cwd=tmp_path)
    got = compiled(
        tmp_path / "src/k.comp",
        defines=dict(map(parse_define, macros)),
        include_dirs=[tmp_path / "one", tmp_path / "two"],
        target_env=target,
    )
    assert got.spirv == want


@pytest.mark.parametrize(
    ("include", "message"),
    [
        ("\n\nfloat f() { return oops; }", r"a\.glsl:3: 'oops'.*\n +float f"),
        ('\n#include "b.glsl"', r'a\.glsl:2: cannot find "b\.glsl" to include\. Looked in'),
        ("void f() { [[unroll]] for (;;) {} }", r"a\.glsl:1: .* GL_EXT_control_flow_attributes"),
        ("int\xa0a;", r"a\.glsl:1: .*U\+00A0"),
        ("#error no half floats", r"a\.glsl:1: .*no half floats"),
        ('#include "a.glsl"\n#include "a.glsl"\n', r"a\.glsl: .*is a guard missing"),
    ],
)
def test_errors_in_includes_name_the_include(tmp_path, each_compiler, include, message):
    write(tmp_path, {"a.glsl": include})
    with pytest.raises(CompileError, match=message):
        compiled(f'{HEAD}#include "a.glsl"\nvoid main() {{}}', include_dirs=[tmp_path])


@pytest.mark.parametrize("source", ["", "#version 450\n", "k.comp", "\0"])
def test_what_is_no_shader_is_refused(each_compiler, source):
    with pytest.raises(CompileError, match="source"):
        compiled(source)


def test_compiler_says_which_capabilities_it_knows(each_compiler):
    assert backend.knows_capability("Float16")
    assert not backend.knows_capability("NotInventedYet")


def test_a_compiler_that_is_killed_once_is_not_remembered_as_too_old(empty_cache, monkeypatch):
    compiler, deaths = backend.find_compiler(), [backend.Result(None, "ended with status -2")]
    run = compiler.run
    monkeypatch.setattr(compiler, "run", lambda *job: deaths.pop() if deaths else run(*job))
    assert backend.knows_capability("Float16")
    assert not deaths


def test_no_compiler_names_the_way_out(use_compilers):
    use_compilers()
    with pytest.raises(CompileError, match="gpurt setup"):
        compiled(storing("1.0"))


def test_glslc_stands_in_for_a_library_that_will_not_load(tmp_path, use_compilers):
    write(tmp_path, {"libshaderc.so.1": "junk"})
    broken = Candidate("library", tmp_path / "libshaderc.so.1")
    use_compilers(broken, Candidate("program", Path(tool("glslc"))))
    assert isinstance(backend.find_compiler(), Glslc)


def test_digest_follows_the_compilers_content(tmp_path, use_compilers):
    use_compilers(Candidate("program", tmp_path / "glslc"))
    digests = []
    for content in ("old", "newer", "old"):
        write(tmp_path, {"glslc": content})
        digests.append(installed.compiler_digest())
    assert digests[0] == digests[2] != digests[1]
