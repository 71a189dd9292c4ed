import pytest

from gpurt._compiler import backend, installed
from gpurt._core.errors import CompileError
from tests.compiler.support import use_empty_cache


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    return use_empty_cache(tmp_path / "cache", monkeypatch)


@pytest.fixture
def use_compilers(empty_cache, monkeypatch):
    def use(*found):
        for module in (installed, backend):
            monkeypatch.setattr(module, "candidates", lambda: found)

    return use


@pytest.fixture(params=["library", "program"])
def each_compiler(request, use_compilers):
    use_compilers(*(found for found in installed.candidates() if found.kind == request.param))
    try:
        backend.find_compiler()
    except CompileError:
        pytest.skip(f"no shaderc {request.param} works here")


@pytest.fixture
def compiler_runs(empty_cache, monkeypatch):
    """The actions that the compiler has been asked for."""
    compiler, actions = backend.find_compiler(), []
    run = compiler.run
    monkeypatch.setattr(compiler, "run", lambda *job: actions.append(job[0]) or run(*job))
    return actions
