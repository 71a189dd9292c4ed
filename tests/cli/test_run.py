import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.onnx.support import assert_alike, model, node
from tests.runtime.support import run_python

X = np.random.default_rng(0).standard_normal((5, 7), np.float32)
W = np.random.default_rng(1).standard_normal((7, 7), np.float32)
LAYERS = [
    node("MatMul", ["in/x:0", "w"], ["a"], "first"),
    node("MatMul", ["a", "w"], ["file"], "second"),
]


def save(nodes=LAYERS, outputs=("file",), weight=W):
    shapes = {"in/x:0": ["rows", 7]}
    onnx.save(model(nodes, {"in/x:0": X}, outputs, {"w": weight}, shapes=shapes), "m.onnx")


@pytest.fixture
def gpurt_run(tmp_path, monkeypatch, run_cli):
    """Runs m.onnx in a folder that also has x.npy."""
    monkeypatch.chdir(tmp_path)
    save()
    np.save("x.npy", X)

    def run(*arguments, status=0):
        return run_cli("run", "m.onnx", *arguments, status=status)

    return run


def test_given_inputs_give_saved_and_checked_outputs(gpurt_run, device):
    out, err = gpurt_run("--input", "in/x:0=x.npy", "-o", "result", "--check")
    with np.load("result") as saved:
        assert saved.files == ["file"]
        assert_alike(saved["file"], X @ W @ W)
    parts = [device.name, "load: ", "'in/x:0'  float32  (5, 7)  min ", "'file'  float32  (5, 7)"]
    parts += ["first run: ", "later run: ", "check against onnxruntime", "check passed"]
    assert [part for part in parts if part not in out] == []
    assert ("random" in out, err) == (False, "")


def test_random_inputs_follow_the_seed_and_the_sizes(gpurt_run, vulkan_device):
    def output(seed):
        out, _ = gpurt_run("--dim", "rows=5", "--seed", seed, "-o", "out.npz")
        assert f"random, with seed {seed}" in out
        assert "(5, 7)  not given: random in [0, 1)" in out
        with np.load("out.npz") as saved:
            return saved["file"].tolist()

    assert output("1") == output("1") != output("2")


def test_a_run_that_fails_on_random_inputs_says_how_to_change_them(gpurt_run, vulkan_device):
    save([node("MatMul", ["w", "in/x:0"], ["file"], "product")])
    _, err = gpurt_run(status=1)
    assert "'product'" in err
    assert "use --input or --dim" in err
    gpurt_run("--dim", "rows=7")


def test_sequences_and_odd_names_are_printed_as_text_and_saved(gpurt_run, vulkan_device):
    name = "[red]\x1b[2J\nparts"
    save([node("SplitToSequence", ["in/x:0"], [name])], [name])
    out, _ = gpurt_run("--input", "x.npy", "-o", "out.npz", "--check")
    assert f"{name!r}  sequence  of 5  float32 (1, 7), " in out
    assert "\x1b" not in out
    with np.load("out.npz") as saved:
        assert_alike(np.concatenate([saved[f"{name}[{at}]"] for at in range(5)]), X)


def test_an_overflow_fails_the_check_and_names_its_node(gpurt_run, vulkan_device):
    save(weight=W * 300)
    out, err = gpurt_run("-i", "x.npy", "--check", "--precision", "float16", status=1)
    assert "'file'  DIFFERS" in out
    assert "first node that differs is 'second' (MatMul), in its output 'file'" in err
    assert "--precision float32" in err


def test_the_tolerance_can_be_chosen(gpurt_run, vulkan_device):
    arguments = "-i", "x.npy", "--check", "--precision", "float16"
    assert "tolerance of 0.02" in gpurt_run(*arguments).out
    assert "'first' (MatMul)" in gpurt_run(*arguments, "--tolerance", "1e-6", status=1).err


def test_random_nodes_are_explained(gpurt_run, vulkan_device):
    save([node("RandomNormalLike", ["in/x:0"], ["file"], "noise")])
    out, _ = gpurt_run("--check")
    assert "not checked: 'noise' (RandomNormalLike)" in out
    assert "nothing could be checked" in out


def test_a_profile_is_printed_and_traced(gpurt_run, vulkan_device):
    out, _ = gpurt_run("-i", "x.npy", "--profile", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert f"in {len(slices)} dispatches" in out
    assert all(event["name"] in out and event["dur"] >= 0 for event in slices)
    for name in ("'first'", "'second'"):
        assert name in out
        assert any(name in (event["args"]["node"] or "") for event in slices)


def test_a_profile_needs_timestamps_before_any_work(gpurt_run, device, monkeypatch):
    monkeypatch.setitem(vars(device._context.driver), "timestamp", lambda: None)
    out, err = gpurt_run("--profile", "trace.json", status=1)
    assert (out, "needs GPU timestamps" in err, Path("trace.json").exists()) == ("", True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o nowhere/out.npz", "cannot write nowhere/out.npz"),
        ("--profile .", "not a regular file"),
        ("-o m.onnx", "different files"),
        ("-o same --profile same", "different files"),
        ("--dim rows=-1", "NAME=SIZE"),
        ("--dim columns=1", "symbolic sizes are: 'rows'"),
        ("--tolerance 1", "goes with --check"),
        ("--check --tolerance nan", "at least 0"),
        ("--input missing.npy", "cannot read missing.npy"),
        ("--input y=x.npy", "no input 'y'"),
    ],
)
def test_a_wrong_argument_stops_it_before_the_run(gpurt_run, vulkan_device, arguments, message):
    out, err = gpurt_run(*arguments.split(), status=1)
    assert "outputs" not in out
    assert err.startswith("error: ")
    assert message in err


def test_a_wrong_array_leaves_an_earlier_result_alone(gpurt_run, vulkan_device):
    np.save("x.npy", X.T)
    Path("out.npz").write_text("earlier")
    _, err = gpurt_run("-i", "x.npy", "-o", "out.npz", status=1)
    assert "'in/x:0'" in err
    assert Path("out.npz").read_text() == "earlier"


def test_without_onnx_it_says_what_to_install():
    script = """
        import sys
        sys.modules["onnx"], sys.argv[1:] = None, ["run", "m.onnx"]
        from gpurt._cli.app import main
        main()
    """
    assert "pip install" in run_python(script, status=1).stderr
