import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpurt._compiler import library, shipped
from gpurt._compiler.build import Request, build
from gpurt._compiler.library import can_compile, shipped_shader, shipped_variants
from gpurt._compiler.options import target_env_name
from gpurt._core.errors import CompileError, UnsupportedError
from tests.compiler.support import HEAD, compiled, storing, tool, write

INCLUDING = f'{HEAD}#include "value.glsl"\nvoid main() {{ data[0] = VALUE; }}'


@pytest.mark.slow
@pytest.mark.parametrize("variant", shipped_variants(), ids=lambda variant: variant.name)
def test_shipped_variant_passes_spirv_val(variant):
    if unknown := [name for name in variant.requires if not can_compile(name)]:
        pytest.skip(f"the compiler is too old for {unknown}")
    shader = shipped_shader(variant.template, frozenset(variant.labels))
    command = [tool("spirv-val"), "--target-env", target_env_name(shader.vulkan_version), "-"]
    done = subprocess.run(command, input=shader.spirv, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_unknown_shipped_variants_are_named():
    template = shipped_variants()[0].template
    with pytest.raises(CompileError, match=f"Did you mean '{template}'"):
        shipped_shader(template + "x", frozenset())
    with pytest.raises(CompileError, match=r"\['NOPE'\].*It has"):
        shipped_shader(template, frozenset({"NOPE"}))


def test_variant_beyond_the_compiler_is_unsupported(monkeypatch):
    monkeypatch.setattr(library, "can_compile", lambda _: False)
    variant = next(variant for variant in shipped_variants() if variant.requires)
    with pytest.raises(UnsupportedError, match="too old"):
        shipped_shader.__wrapped__(variant.template, frozenset(variant.labels))


def test_a_build_warms_the_runtimes_cache(tmp_path, compiler_runs):
    variant = next(variant for variant in shipped_variants() if not variant.requires)
    build(Request(shipped.MANIFEST, shipped.SHADERS, tmp_path, only=[f"{variant.name}.spv"]))
    compiler_runs.clear()
    shader = shipped_shader.__wrapped__(variant.template, frozenset(variant.labels))
    assert shader.spirv == (tmp_path / f"{variant.name}.spv").read_bytes()
    assert compiler_runs == []


def test_cache_is_keyed_by_every_input(compiler_runs):
    source = storing("N + ${k}")
    first = {"defines": {"N": 1}, "variables": {"k": 1}}
    changes = [{}, {"defines": {"N": 2}}, {"variables": {"k": 4}}, {"target_env": "vulkan1.2"}]
    cold = [compiled(source, **first | change) for change in changes]
    compiler_runs.clear()
    assert [compiled(source, **first | change) for change in changes] == cold
    assert len({shader.spirv for shader in cold}) == len(changes)
    assert compiler_runs == []


def test_edited_and_shadowed_includes_are_noticed(tmp_path, empty_cache):
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder, value in [("second", "1.0"), ("second", "2.0"), ("first", "3.0")]:
        write(tmp_path, {f"{folder}/value.glsl": f"#define VALUE {value}"})
        assert compiled(INCLUDING, include_dirs=folders).spirv == compiled(storing(value)).spirv


@pytest.mark.parametrize("damage", [lambda _: b"", lambda d: d[:-9], lambda d: d[:-1] + b"\xff"])
def test_damaged_cache_only_costs_time(empty_cache, damage):
    want = compiled(storing("1.0"))
    for entry in [*empty_cache.glob("spirv/*"), *empty_cache.glob("compilers/*")]:
        entry.write_bytes(damage(entry.read_bytes()))
    assert compiled(storing("1.0")) == want


def test_users_can_include_the_shipped_library(empty_cache):
    assert compiled('#version 450\n#include "lib/grid.glsl"\nvoid main() {}').spirv


def test_threads_get_their_own_results(empty_cache):
    with ThreadPoolExecutor(8) as pool:
        got = pool.map(lambda k: compiled(storing("${k}"), variables={"k": k % 8}).spirv, range(24))
    assert list(got) == [compiled(storing(k % 8)).spirv for k in range(24)]
