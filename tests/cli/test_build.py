import json
import subprocess
import sys

import pytest

from gpurt._compiler.library import shipped_variants
from tests.compiler.support import HEAD, RELU, contents, use_empty_cache, write


@pytest.fixture
def gpurt_build(tmp_path, monkeypatch):
    use_empty_cache(tmp_path / "cache", monkeypatch)

    def run(*arguments, python=()):
        command = [sys.executable, *python, "-m", "gpurt", "build", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_defaults_then_a_lean_rebuild(tmp_path, gpurt_build):
    write(tmp_path, {"variants.json": {"a.comp": ["RELU"]}, "shaders/a.comp": RELU + "${''}"})
    first = gpurt_build()
    assert (first.stdout, first.stderr) == ("build/spirv: 2 built, 0 up to date.\n", "")
    again = gpurt_build(python=["-X", "importtime"])
    assert again.stdout == "build/spirv: 0 built, 2 up to date.\n"
    imported = {line.split("|")[-1].strip() for line in again.stderr.splitlines()}
    assert imported & {"typer", "numpy", "jinja2", "cffi", "rich"} == {"typer"}


def test_every_option(tmp_path, gpurt_build):
    source = HEAD + "#include <v.glsl>\nvoid main() { data[N] = VALUE; }\n"
    files = {
        "mes données/m.json": '{"é.comp": [], "other.comp": []}'.encode("utf-16"),
        "my src/é.comp": source.replace("\n", "\r\n").encode("utf-8-sig"),
        "my inc/v.glsl": "#define VALUE 2.5".encode("utf-16"),
    }
    write(tmp_path, files)
    done = gpurt_build(
        *("mes données/m.json", "--shaders", "my src", "-o", "o ut", "-DN=7", "-I", "my inc"),
        *("--only", "é*", "-j2", "--target-env=vulkan1.2", "--emit", "glsl,c"),
    )
    assert done.returncode == 0, done.stderr
    written = contents(tmp_path / "o ut")
    assert written.keys() == {"é.spv", "é.glsl", "é.h", "index.json"}
    assert b"data[7]=2.5" in written["é.glsl"].replace(b" ", b"")
    assert json.loads(written["index.json"])["variants"]["é"]["target_env"] == "vulkan1.2"


def test_templates_without_a_manifest_are_not_passed_over(tmp_path, gpurt_build):
    write(tmp_path, {"shaders/mine.comp": RELU})
    done = gpurt_build()
    assert done.returncode == 1
    assert "no ./variants.json for the templates in ./shaders" in done.stderr


def test_without_a_manifest_builds_the_shipped_one(tmp_path, gpurt_build):
    output = next(f"{v.name}.spv" for v in shipped_variants() if not v.requires)
    assert gpurt_build("--only", output).returncode == 0
    assert output in contents(tmp_path / "build/spirv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.json"], "a.comp:4: '#error' : no\n      #error no //\\x1b[2J"),
        (["absent.json"], "cannot read absent.json"),
        (["--shaders", "shaders"], "no ./variants.json"),
        (["m.json", "-DX=1\n#error"], "one line"),
        (["m.json", "--emit", "spirv"], "spv,glsl,c"),
        (["m.json", "--target-env", "1.3"], "vulkan1.0 to"),
        (["m.json", "-o", "m.json"], "is a file"),
    ],
)
def test_faults_are_told_without_a_traceback(tmp_path, gpurt_build, arguments, message):
    write(tmp_path, {"m.json": {}, "shaders/a.comp": HEAD + "#error no //\x1b[2J\n"})
    done = gpurt_build(*arguments)
    assert done.returncode == 1
    assert done.stderr.startswith("error: ")
    assert message in done.stderr
