import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpurt._compiler.variants import load_variants
from gpurt._core.errors import CompileError
from tests.compiler.support import write
from tests.support import seeded, shared_file


def expand(folder, manifest):
    write(folder, {"variants.json": manifest, "shaders/.keep": ""})
    return {v.name: v for v in load_variants(folder / "variants.json", folder / "shaders")}


def test_mnn_manifest_expands_to_149_names(tmp_path):
    variants = expand(tmp_path, shared_file("cases/mnn-macro.json").read_bytes())
    assert len(variants) == 149
    assert variants["matmul_output_TRANSPOSE_BIAS"].options.defines == {"TRANSPOSE_BIAS": 1}


def test_list_gives_the_base_and_one_variant_per_macro(tmp_path):
    variants = expand(tmp_path, {"a/b.comp": ["X", "Y"], "c.comp": [], "d.comp": {}})
    assert list(variants) == ["a/b", "a/b_X", "a/b_Y", "c", "d"]


def test_axes_cross_in_order_less_exclusions(tmp_path):
    entry = {
        "axes": {"precision": ["FP32", "FP16"], "activation": [None, "RELU", "RELU6"]},
        "exclude": [{"precision": "FP16", "activation": [None, "RELU6"]}],
    }
    variants = expand(tmp_path, {"k.comp": entry})
    assert list(variants) == ["k_FP32", "k_FP32_RELU", "k_FP32_RELU6", "k_FP16_RELU"]
    assert variants["k_FP32"].labels == ("FP32",)
    assert variants["k_FP32"].options.variables == {"precision": "FP32", "activation": None}


def test_values_add_to_their_entry(tmp_path):
    wide = {"name": "8x8", "defines": {"TILE": 8}, "vars": {"k": 5}, "requires": ["Int8"]}
    entry = {
        "axes": {"tile": [wide, {"name": "SMALL"}]},
        "defines": {"TILE": 4},
        "vars": {"k": 3},
        "requires": ["Float16"],
        "target_env": "vulkan1.3",
        "optimize": False,
    }
    wide, small = expand(tmp_path, {"k.comp": entry}).values()
    assert wide.options == ({"TILE": 8}, {"k": 5, "tile": "8x8"}, (1, 3), False)
    assert wide.requires == {"Float16", "Int8"}
    assert small.options.defines == {"TILE": 4, "SMALL": 1}


def test_unlisted_templates_build_their_base_unless_excluded(tmp_path):
    write(tmp_path / "shaders", dict.fromkeys(["a/new.COMP", "off.comp", ".#a.comp", "b.glsl"], ""))
    assert list(expand(tmp_path, {"off.comp": {"exclude": [{}]}})) == ["a/new"]


@pytest.mark.parametrize("key", ["Conv/Direct.comp", "conv/direct.COMP", "conv/direct"])
def test_a_template_that_is_spelt_another_way_is_named(tmp_path, key):
    write(tmp_path, {"shaders/conv/direct.comp": ""})
    with pytest.raises(CompileError, match=rf"lists '{key}', but .* is 'conv/direct\.comp'"):
        expand(tmp_path, {key: ["RELU"]})


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_encodings_and_windows_habits(tmp_path, encoding):
    text = '{\r\n"mes données\\\\é.comp": ["X"]\r\n}'
    assert list(expand(tmp_path, text.encode(encoding))) == ["mes données/é", "mes données/é_X"]


def test_a_manifest_of_the_first_format_gives_the_same_variants(tmp_path):
    """Users keep such files. When the format grows, add a sample; never edit this one."""
    variants = load_variants(Path(__file__).parent / "formats/manifest-1.json", tmp_path)
    common = {"TILE": 8, "GAIN": 0.5, "FAST": 1, "EMPTY": "", "TWICE(x)": "(2 * x)"}
    taps = {"taps": [1, {"a": None}]}
    assert {v.name: (*v.options, v.requires) for v in variants} == {
        "argmax": ({}, {}, (1, 1), True, set()),
        "argmax_ARGMIN": ({"ARGMIN": 1}, {}, (1, 1), True, set()),
        "conv/pointwise_FP32": (
            common | {"FP32": 1},
            taps | {"precision": "FP32", "activation": None},
            (1, 3),
            False,
            {"Int8"},
        ),
        "conv/pointwise_FP16_RELU6": (
            common | {"FP16": 1, "CLAMP": 6.0},
            taps | {"top": 6, "precision": "FP16", "activation": "RELU6"},
            (1, 3),
            False,
            {"Int8", "Float16"},
        ),
    }


def entry(**fields):
    return {"k.comp": fields}


FAULTS = [
    ("", "empty"),
    ('{\n"é.comp": []}'.encode("cp1252"), "line 2 .* not UTF-8"),
    ("[]", "must be an object"),
    ('{\n"k.comp": ["A",]}', "line 2.*no comma"),
    ("{ // why\n}", "no comments"),
    ("// Scales.\n#version 450\n", "This is a shader"),
    ("[" * 100_000, "nested too deeply"),
    ('{"k.comp": [], "k.comp": []}', "duplicate key 'k.comp'"),
    ({"k.comp": [], "./k.comp": []}, "listed twice"),
    ({"k.comp": "A"}, "a list of macros or an object"),
    ({"k.comp": ["A", "A"]}, "listed twice"),
    ({"k.comp": ["TILE=8"]}, "use 'defines'"),
    ({"k.comp": ["8X"]}, "cannot name a macro"),
    ({"k.comp": ["A" * 300]}, "Shorten"),
    ({"k.comp": ["A"], "k_A.comp": []}, "collide.*k.comp.*k_A.comp"),
    ({"k.comp": ["A", "a"]}, "collide"),
    *(({path: []}, "inside the shaders folder") for path in ("../k.comp", "/k.comp", "C:\\k.comp")),
    *(({path: []}, "keeps for a device") for path in ("nul.comp", "a/COM1.x.comp", "Aux/k.comp")),
    ({"a./k.comp": []}, "which Windows drops"),
    ({"a/..\\..\\k.comp": []}, "'..'"),
    ({"a/" * 600 + "k.comp": []}, "over 1024 bytes"),
    (entry(axis={}), "unknown key 'axis'.*Did you mean 'axes'"),
    (entry(axes={"a": []}), "axis 'a'.*at least one"),
    (entry(axes={"a": [{"name": "../X", "defines": {}}]}), "file's name"),
    (entry(axes={"a": [{"name": "X", "define": {}}]}), "unknown key 'define'"),
    (entry(axes={"a": ["X", None], "b": ["X", None]}), "collide"),
    (entry(axes={a: [{"name": a, "defines": {"N": a}}] for a in "ab"}), "axis 'b' sets N"),
    (entry(axes={"a": ["X"]}, vars={"a": 1}), "both an axis"),
    (entry(axes={"a": ["X"]}, exclude=[{"b": "X"}]), "unknown key 'b'"),
    (entry(axes={"a": ["X"]}, exclude=[{"a": "Y"}]), 'no value "Y"'),
    (entry(axes={f"a{n}": ["X", "Y"] for n in range(60)}), "100,000 variants"),
    (entry(axes={a: [*"ABCDEFGHIJ"] for a in "abcde"}, exclude=[{"a": "A"}] * 50), "5,000,000"),
    (entry(vars={"v": json.loads("[" * 40 + "]" * 40)}), "more than 32 levels"),
    (entry(axes={"a": ["X"]}, exclude=[{"a": [["X"]]}]), "no value a list"),
    (entry(requires=["float16"]), "Did you mean 'Float16'"),
    (entry(target_env="opengl"), "vulkan1.0 to"),
    (entry(optimize="no"), "true or false"),
    *((entry(defines={"X": text}), "one line") for text in ("1\n#error", "1 \\", "1 /*", [1])),
]


@pytest.mark.parametrize(("manifest", "message"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_faults_are_named(tmp_path, manifest, message):
    with pytest.raises(CompileError, match=message):
        expand(tmp_path, manifest)


def test_every_faulty_entry_is_reported(tmp_path):
    with pytest.raises(CompileError, match=r"(?s)a\.comp.*c\.comp"):
        expand(tmp_path, {"a.comp": 1, "b.comp": [], "c.comp": 2})


WORDS = st.sampled_from(
    ["axes", "exclude", "defines", "vars", "requires", "name", "target_env", "optimize", "A", "B"]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)
ENTRIES = JSON | st.fixed_dictionaries(
    {"axes": st.dictionaries(WORDS, st.lists(WORDS | JSON, max_size=3), max_size=2)},
    optional={"exclude": st.lists(JSON, max_size=2), "defines": JSON},
)


@seeded(100)
@given(st.dictionaries(st.just("k.comp") | st.text("a./\\: \0", max_size=6), ENTRIES, max_size=2))
def test_any_json_is_refused_or_stays_in_the_output_folder(tmp_path_factory, manifest):
    folder = tmp_path_factory.getbasetemp().resolve() / "any-json"
    with suppress(CompileError):
        for name in expand(folder, json.dumps(manifest)):
            assert (folder / f"{name}.spv").resolve().is_relative_to(folder)
