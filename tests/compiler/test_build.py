import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gpurt._compiler import build as builder
from gpurt._compiler.c_header import c_header
from gpurt._compiler.output_folder import BANNER, OutputFolder
from gpurt._core.errors import ArgumentError, CompileError
from tests.compiler.support import HEAD, RELU, compiled, contents, storing, tool, write

pytestmark = pytest.mark.usefixtures("empty_cache")

PROJECT = {
    "variants.json": {"act.comp": ["RELU"], "sub/fill.comp": {"vars": {"k": 2}}},
    "shaders/act.comp": RELU,
    "shaders/sub/fill.comp": HEAD + '#include "value.glsl"\nvoid main() { data[${k}] = VALUE; }',
    "shaders/sub/value.glsl": "#define VALUE 1.0\n",
}
NAMES = ["act", "act_RELU", "sub/fill"]
EVERY_FORMAT = frozenset({"spv", "glsl", "c"})


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "project", PROJECT)
    return tmp_path / "project"


def build(root, out="out", **options):
    return builder.build(
        builder.Request(root / "variants.json", root / "shaders", root / out, **options)
    )


def indexed(root):
    return json.loads((root / "out/index.json").read_text())["variants"]


def test_index_describes_the_outputs(root):
    assert build(root).built == NAMES
    assert contents(root / "out").keys() == {"index.json", *(f"{name}.spv" for name in NAMES)}
    record, spirv = indexed(root)["act_RELU"], (root / "out/act_RELU.spv").read_bytes()
    assert spirv == compiled(RELU, defines={"RELU": 1}).spirv
    assert record["files"] == {"act_RELU.spv": hashlib.sha256(spirv).hexdigest()}
    assert (record["macros"], record["target_env"]) == ({"RELU": 1}, "vulkan1.1")
    assert record["reflection"]["workgroup_size"] == [8, 1, 1]
    assert record["reflection"]["bindings"][0]["writes"]


def test_an_index_of_version_1_opens_whole(tmp_path):
    """Users keep such files. When the format changes, add a sample; never edit this one."""
    sample = shutil.copy(Path(__file__).parent / "formats/index-1.json", tmp_path / "index.json")
    records = OutputFolder(tmp_path).records
    assert list(records) == ["scale", "scale_RELU"]
    assert records == json.loads(sample.read_text())["variants"]


def test_output_is_the_same_in_any_folder_and_with_any_jobs(root, empty_cache):
    elsewhere = shutil.copytree(root, root.with_name("mes données"))
    build(root, jobs=1, formats=EVERY_FORMAT)
    shutil.rmtree(empty_cache / "spirv")
    build(elsewhere, jobs=4, formats=EVERY_FORMAT)
    assert contents(root / "out") == contents(elsewhere / "out")


CHANGES = {
    "same_content": (PROJECT, {}, []),
    "template": ({"shaders/act.comp": RELU + "\n"}, {}, ["act", "act_RELU"]),
    "include": ({"shaders/sub/value.glsl": "#define VALUE 2.0"}, {}, ["sub/fill"]),
    "variable": ({"variants.json": {"sub/fill.comp": {"vars": {"k": 3}}}}, {}, ["sub/fill"]),
    "requires": (
        {"variants.json": {"sub/fill.comp": {"vars": {"k": 2}, "requires": ["Int8"]}}},
        {},
        ["sub/fill"],
    ),
    "tampered_output": ({"out/act.spv": "junk"}, {}, ["act"]),
    "corrupt_index": ({"out/index.json": '{"version": 1, "vari'}, {}, NAMES),
    "macro": ({}, {"defines": {"N": 1}}, NAMES),
    "target": ({}, {"vulkan_version": (1, 2)}, NAMES),
    "formats": ({}, {"formats": EVERY_FORMAT}, NAMES),
}


@pytest.mark.parametrize("change", CHANGES)
def test_rebuilds_just_what_changed(root, change):
    files, options, rebuilt = CHANGES[change]
    build(root)
    write(root, files)
    assert build(root, **options).built == rebuilt
    build(root, "fresh", **options)
    assert contents(root / "out") == contents(root / "fresh")


def test_deleted_output_and_new_compiler_are_noticed(root, monkeypatch):
    build(root)
    (root / "out/act.spv").unlink()
    assert build(root).built == ["act"]
    monkeypatch.setattr(builder, "compiler_digest", lambda: "another")
    assert build(root).built == NAMES


def test_removes_its_own_old_outputs_and_nothing_else(root):
    build(root, formats=frozenset({"c"}))
    write(root, {"variants.json": {}, "out/mine.spv": "mine", "out/act_RELU.h": "edited"})
    shutil.rmtree(root / "shaders/sub")
    assert build(root).removed == ["act_RELU", "sub/fill"]
    left = {path.name for path in (root / "out").iterdir()}
    assert left == {"index.json", "act.spv", "act.h", "mine.spv", "act_RELU.h"}


def test_a_shaders_folder_that_is_not_there_removes_nothing(root):
    write(root, {"variants.json": {"sub/fill.comp": {"vars": {"k": 2}}}})
    build(root)
    before = contents(root / "out")
    (root / "shaders").rename(root / "moved")
    with pytest.raises(CompileError, match=r"cannot look for templates in .*shaders: No such"):
        build(root)
    assert contents(root / "out") == before


def test_an_output_folder_that_cannot_be_written_is_named(root):
    with pytest.raises(ArgumentError, match=r"cannot write in .*variants\.json/out: "):
        build(root, "variants.json/out")


@pytest.mark.parametrize(
    ("name", "file"),
    [("../mine", "../mine.spv"), ("gone", "../mine.spv"), ("link/mine", "link/mine.spv")],
)
def test_forged_index_deletes_nothing_outside(root, name, file):
    build(root)
    (root / "out/link").symlink_to(root)
    forged = OutputFolder(root / "out")
    forged.add(name, forged.records["act"], {file: b"mine"})
    forged.save_index()
    assert build(root).errors == []
    assert (root / "mine.spv").read_bytes() == b"mine"


@pytest.mark.parametrize("link", ["sub", "sub/fill.spv", "sub/fill.h", "index.json"])
def test_a_link_leads_no_write_outside(root, tmp_path, link):
    outside = tmp_path / "outside"
    write(outside, {"sub/fill.spv": "mine", "sub/fill.h": BANNER, "index.json": "{"})
    before = contents(outside)
    (root / "out" / link).parent.mkdir(parents=True)
    (root / "out" / link).symlink_to(outside / link)
    errors = build(root, formats=EVERY_FORMAT).errors
    assert ["out of the output folder" in error for error in errors] == [True] * (link == "sub")
    assert contents(outside) == before


def test_the_output_folder_itself_may_be_a_link(root, tmp_path):
    (root / "out").symlink_to(tmp_path)
    assert build(root).built == NAMES


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_an_index_that_is_no_file_is_refused(root, make):
    (root / "out").mkdir()
    make(root / "out/index.json")
    with pytest.raises(ArgumentError, match="not gpurt's"):
        build(root)


def test_a_name_is_only_ever_an_identifier_in_a_c_header():
    header = c_header("1 a;int x/\N{SNOWMAN}/#y'", b"\0" * 4)
    assert "static const uint32_t shader_1_a_int_x____y__spv[1]" in header
    assert header.isascii()


def test_only_leaves_the_rest_alone(root):
    build(root)
    before = indexed(root)
    write(root, {"variants.json": {"act.comp": ["RELU"]}, "shaders/act.comp": RELU + "\n"})
    assert build(root, only=["*_RELU"]).built == ["act_RELU"]
    assert [name for name in NAMES if indexed(root)[name] != before[name]] == ["act_RELU"]
    assert (root / "out/sub/fill.spv").exists()
    with pytest.raises(ArgumentError, match="Did you mean 'act_RELU'"):
        build(root, only=["act_relu"])


def test_every_failure_is_reported_and_its_old_output_marked_stale(root):
    build(root)
    manifest = PROJECT["variants.json"] | {"acts.comp": [], "gone.comp": ["A", "B"]}
    write(root, {"variants.json": manifest, "shaders/act.comp": RELU.replace("0.0", "oops")})
    missing, gone, broken = build(root).errors
    assert "Did you mean 'act.comp'" in missing
    assert gone.startswith("gone.comp, variants gone, gone_A, gone_B:")
    assert broken.startswith("act.comp, variant act_RELU:")
    assert "act.comp:6: 'oops'" in broken
    stale = {name: record["stale"] for name, record in indexed(root).items()}
    assert stale == {"act": False, "act_RELU": True, "sub/fill": False}


def test_a_failure_loses_nothing_and_a_repair_restores_everything(root):
    build(root, formats=EVERY_FORMAT)
    before = contents(root / "out")
    write(root, {"shaders/act.comp": RELU + "oops"})
    assert build(root).failed == ["act", "act_RELU"]
    assert contents(root / "out") | {"index.json": b""} == before | {"index.json": b""}
    write(root, {"shaders/act.comp": RELU})
    assert build(root).built == ["act", "act_RELU"]
    assert contents(root / "out") == before


@pytest.mark.parametrize("first_line", ["", "#verison 450", "#version 45", "#version 300 es"])
def test_a_version_without_compute_shaders_is_one_short_error(first_line, capfd):
    with pytest.raises(CompileError, match="#version 450"):
        compiled(f"{first_line}\nvoid main() {{}}")
    assert capfd.readouterr() == ("", "")


def test_linked_folders_are_searched_once(root):
    write(root, {"more/extra.comp": RELU})
    (root / "shaders/linked").symlink_to(root / "more")
    (root / "more/back").symlink_to(root / "shaders")
    assert build(root).built == [*NAMES, "linked/extra"]


def test_variant_beyond_the_compiler_is_skipped(root, monkeypatch):
    monkeypatch.setattr(builder, "knows_capability", lambda _: False)
    write(root, {"variants.json": {"sub/fill.comp": {"requires": ["CooperativeMatrixKHR"]}}})
    report = build(root)
    assert (report.built, report.skipped, report.errors) == (["act"], ["sub/fill"], [])
    assert "too old for CooperativeMatrixKHR" in report.warnings[0]


def test_unread_macros_warn_on_every_build(root):
    axes = {"op": ["ABS"], "mode": ["VALUE", "TESTED", "TYPO"]}
    source = '#include "value.glsl" // TYPO\n{% if "TESTED" in defines %}{% endif %}'
    source = storing("${op | lower}(1.0)") + source
    write(root, {"variants.json": {"sub/fill.comp": {"axes": axes}}})
    write(root, {"shaders/sub/fill.comp": source, "shaders/sub/value.glsl": "#undef VALUE"})
    for _ in range(2):
        assert build(root, defines={"RELU": 1, "STRAY": 1}).warnings == [
            "no template reads the macro STRAY, given with -D.",
            "sub/fill.comp never reads the macro TYPO.",
        ]


def test_emitted_glsl_stands_alone(root, each_compiler):
    build(root, formats=EVERY_FORMAT)
    for name in NAMES:
        glsl = (root / f"out/{name}.glsl").read_text()
        assert compiled(glsl).spirv == (root / f"out/{name}.spv").read_bytes()


def test_c_header_embeds_the_module(root):
    build(root, formats=EVERY_FORMAT)
    program = """#include <stdio.h>
        #include "out/sub/fill.h"
        #include "out/sub/fill.h"
        int main(void) { fwrite(sub_fill_spv, sizeof sub_fill_spv, 1, stdout); }"""
    write(root, {"main.c": program})
    subprocess.run([tool("cc"), "-Wall", "-Werror", "main.c", "-o", "dump"], cwd=root, check=True)
    assert subprocess.check_output(root / "dump") == (root / "out/sub/fill.spv").read_bytes()


def test_c_identifiers_must_differ(root):
    write(root, {"shaders/sub_fill.comp": RELU})
    assert build(root).errors == []
    with pytest.raises(CompileError, match="same C identifier"):
        build(root, formats=EVERY_FORMAT)


@pytest.mark.parametrize("file", ["act.h", "act.glsl"])
def test_a_file_written_by_hand_is_never_overwritten(root, file):
    build(root, formats=EVERY_FORMAT)
    write(root, {"out/index.json": "damaged", f"out/{file}": "mine"})
    assert build(root, formats=EVERY_FORMAT).failed == ["act"]
    assert (root / "out" / file).read_text() == "mine"


def test_another_programs_index_is_never_overwritten(root):
    write(root, {"out/index.json": {"pages": [1]}})
    with pytest.raises(ArgumentError, match="not gpurt's"):
        build(root)
    assert json.loads((root / "out/index.json").read_text()) == {"pages": [1]}


def test_an_include_is_never_overwritten(root):
    write(root, {"shaders/sub/value.comp": RELU})
    (error,) = build(root, "shaders", formats=EVERY_FORMAT).errors
    assert "is a source" in error
    assert (root / "shaders/sub/value.glsl").read_text() == PROJECT["shaders/sub/value.glsl"]
