import json
import os

import pytest

from tests.compiler.support import use_empty_cache
from tests.runtime.support import run_python

KINDS = "spirv", "pipelines", "compilers", "layers"
# Prints how often the compiler ran, and the bytes of pipeline cache that the device started with.
SCRIPT = """
    import json, gpurt
    from gpurt._compiler.program import Program

    runs, spirv = [], Program.spirv
    Program.spirv = lambda *arguments, **options: runs.append(1) or spirv(*arguments, **options)
    loaded = gpurt.device()._context.driver._machine_code._saved_bytes
    x = gpurt.asarray([1.0, 2.0])
    assert (x + x).tolist() == [2, 4]
    print(json.dumps([len(runs), loaded]))
"""


@pytest.fixture
def cache(vulkan_device, tmp_path, monkeypatch):
    return use_empty_cache(tmp_path / "cache", monkeypatch)


def run(*before):
    done = run_python(*before, SCRIPT)
    assert not done.stderr
    return tuple(count > 0 for count in json.loads(done.stdout))


def test_both_caches_are_used_and_mended(cache):
    cold, warm = (True, False), (False, True)
    assert [run(), run()] == [cold, warm]
    for path in [*cache.glob("spirv/*"), *cache.glob("pipelines/*")]:
        data = path.read_bytes()
        path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert [run(), run()] == [cold, warm]


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["swapped", "pipes"])
def test_no_file_in_the_cache_can_mislead_or_block(cache, damage):
    run()
    paths = [path for kind in KINDS for path in cache.glob(f"{kind}/*")]
    contents = [path.read_bytes() for path in paths]
    for at, path in enumerate(paths):
        path.unlink()
        os.mkfifo(path) if damage == "pipes" else path.write_bytes(contents[at - 1])
    (cache / "layers").mkdir(exist_ok=True)
    os.mkfifo(cache / "layers/stray.json")
    assert [run(), run()] == [(True, False), (False, True)]


def test_a_pipeline_cache_that_has_grown_too_large_starts_afresh(cache):
    run()
    run("""
        from gpurt._drivers.vulkan import pipelines
        pipelines._LARGEST_CACHE = 0
        pipelines.PipelineCache._saved_bytes = property(lambda _: 1, lambda *_: None)
    """)
    assert run() == (False, False)


def test_a_process_can_leave_the_pipeline_cache_as_it_was(cache):
    run("import gpurt; gpurt.device()._context.driver.saves_caches = False")
    assert run() == (False, False)


def test_caches_that_cannot_be_written_only_cost_time(cache):
    for name in KINDS:
        (cache / name).touch()  # Unlike a permission, a file in the way also stops root.
    assert run() == (True, False)
