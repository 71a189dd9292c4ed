"""Shaders and their includes, as editors save them, and the limits on including."""

import pytest

from gpurt._core.errors import CompileError
from tests.compiler.support import HEAD, compiled, storing, write

pytestmark = pytest.mark.usefixtures("empty_cache")

SHADER = f'// © Société\n{HEAD}#include "lib\\value.glsl"\nvoid main() {{ data[0] = VALUE; }}'
INCLUDE = "/* naïve */\n#define VALUE \\\n 2.0"


@pytest.mark.parametrize(
    ("encoding", "line_end"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n"), ("cp1252", "\r")],
)
def test_a_shader_and_its_include_compile_however_they_were_saved(tmp_path, encoding, line_end):
    for name, text in {"k.comp": SHADER, "lib/value.glsl": INCLUDE}.items():
        write(tmp_path, {name: text.replace("\n", line_end).encode(encoding)})
    assert compiled(tmp_path / "k.comp").spirv == compiled(storing("2.0")).spirv


@pytest.mark.parametrize(
    ("line", "encoding"),
    [("int\xa0a;", "cp1252"), ('#include "é.glsl"', "cp1252"), ("// 機能\nint a;", "shift_jis")],
)
def test_another_encoding_is_named_where_it_matters(tmp_path, line, encoding):
    write(tmp_path, {"k.comp": f"{HEAD}{line}\nvoid main() {{}}".encode(encoding), "é.glsl": ""})
    with pytest.raises(CompileError, match="not UTF-8"):
        compiled(tmp_path / "k.comp")


@pytest.mark.parametrize("name", ["absent.comp", "", "a\0b", "a" * 999])
def test_a_path_that_cannot_be_read_is_named(tmp_path, name):
    with pytest.raises(CompileError, match="cannot read"):
        compiled(tmp_path / name)


def including(folder, depth, times):
    for level in range(1, depth + 1):
        write(folder, {f"{level}.glsl": f'#include "{level + 1}.glsl"\n' * times * (level < depth)})
    return compiled(f'{storing("1.0")}#include "1.glsl"', include_dirs=[folder])


def test_includes_are_limited_in_depth_and_in_number(tmp_path, each_compiler):
    assert including(tmp_path, 32, 1).spirv == including(tmp_path, 8, 2).spirv
    with pytest.raises(CompileError, match=r"33\.glsl: includes nest over 32 deep"):
        including(tmp_path, 33, 1)
    with pytest.raises(CompileError, match="reached 4,096 times"):
        including(tmp_path, 32, 2)
