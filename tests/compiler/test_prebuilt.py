"""The SPIR-V that a wheel carries."""

import shutil

import pytest

from gpurt._compiler import backend, prebuild, shipped
from gpurt._compiler.build import Request, build
from gpurt._compiler.variants import load_variants
from gpurt._core.errors import CompileError
from tests.compiler.support import HEAD, compiled, contents, storing, write

TREE = {
    "variants.json": {"a.comp": ["TWICE"], "b.comp": {"requires": ["Float16"]}},
    "shaders/a.comp": f'{HEAD}#include "value.glsl"\nvoid main() {{ data[0] = VALUE; }}',
    "shaders/b.comp": storing("2.0"),
    "shaders/value.glsl": "#define VALUE 1.0",
}


@pytest.fixture
def wheel(tmp_path, monkeypatch, empty_cache):
    """Prebuilds TREE as if it were gpurt's own, and returns a function that builds it."""
    write(tmp_path, TREE)
    manifest, shaders = tmp_path / "variants.json", tmp_path / "shaders"
    monkeypatch.setattr(shipped, "SHADERS", shaders)
    monkeypatch.setattr(shipped, "PREBUILT", tmp_path / "prebuilt")
    build(Request(manifest, shaders, tmp_path / "compiled"))
    prebuild.prebuild(load_variants(manifest, shaders), shipped.PREBUILT)
    shutil.rmtree(empty_cache / "spirv")
    return lambda **options: build(Request(manifest, shaders, tmp_path / "out", **options))


def modules(folder):
    return {name: data for name, data in contents(folder).items() if name.endswith(".spv")}


def test_it_serves_a_build_and_the_runtime_with_no_compiler(wheel, tmp_path, use_compilers):
    use_compilers()
    assert not backend.has_compiler()
    assert len(wheel().built) == 3
    assert modules(tmp_path / "out") == modules(tmp_path / "compiled")
    shader = compiled(tmp_path / "shaders/a.comp")
    assert (shader.spirv, shader.reflection.workgroup_size) == (
        modules(tmp_path / "out")["a.spv"],
        (8, 1, 1),
    )


def test_it_spares_a_compiler_the_work(wheel, compiler_runs):
    assert backend.has_compiler()
    assert len(wheel().built) == 3
    assert set(compiler_runs) <= {"assemble"}


@pytest.mark.parametrize(
    ("edits", "options"),
    [
        ({"shaders/a.comp": storing("3.0")}, {}),
        ({"shaders/value.glsl": "#define VALUE 3.0"}, {}),
        ({}, {"defines": {"N": 1}}),
        ({}, {"vulkan_version": (1, 2)}),
    ],
)
def test_it_is_never_used_for_other_inputs(wheel, tmp_path, use_compilers, edits, options):
    write(tmp_path, edits)
    use_compilers()
    with pytest.raises(CompileError, match=r"^found no working .* Run `gpurt setup`"):
        wheel(**options)


def test_a_damaged_entry_is_compiled_again(wheel, tmp_path):
    for entry in shipped.PREBUILT.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    wheel()
    assert modules(tmp_path / "out") == modules(tmp_path / "compiled")


def test_what_its_compiler_was_too_old_for_is_skipped(wheel, tmp_path, use_compilers, monkeypatch):
    monkeypatch.setattr(prebuild, "knows_capability", lambda _: False)
    variants = load_variants(tmp_path / "variants.json", shipped.SHADERS)
    with pytest.raises(CompileError, match="too old for Float16"):
        prebuild.prebuild(variants, shipped.PREBUILT)
    use_compilers()
    assert wheel().skipped == ["b"]
