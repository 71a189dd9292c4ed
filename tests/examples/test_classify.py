import json
import re
import socket

import numpy as np
import pytest
import safetensors.numpy

import gpurt
from examples import checkpoint


def only_line(done):
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ")
    return line


@pytest.mark.slow
def test_the_photograph_is_an_espresso(example, trained_model):
    done = example("classify.py")
    assert done.returncode == 0, done.stderr
    top = re.findall(r"^ +([\d.]+)%  (.+)$", done.stdout, re.MULTILINE)
    assert len(top) == 5
    assert top[0][1] == "espresso"
    assert float(top[0][0]) > 90
    assert gpurt.device().name in done.stdout
    assert re.search(r"first call +\d+ ms.*\nsteady state +[\d.]+ ms", done.stdout)


@pytest.mark.slow
def test_a_folder_of_float16_weights_works_offline(example, trained_model, tmp_path):
    weights = checkpoint.read(trained_model).weights
    halved = {name: values.astype(np.float16) for name, values in weights.items() if values.ndim}
    safetensors.numpy.save_file(halved, tmp_path / checkpoint.WEIGHTS)
    (tmp_path / checkpoint.CONFIG).write_bytes((trained_model / checkpoint.CONFIG).read_bytes())
    done = example("classify.py", "--model", ".", "--precision", "float32", HF_HUB_OFFLINE="1")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1].endswith("%  espresso")


def test_offline_mode_says_how_to_pass_a_folder(example, tmp_path):
    done = example("classify.py", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert done.returncode == 3
    assert re.search("cannot reach huggingface.co.*--model FOLDER", only_line(done))


def test_a_hub_that_refuses_connections_is_not_retried(example, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        done = example("classify.py", HF_ENDPOINT=endpoint, HF_HUB_CACHE=str(tmp_path))
    assert done.returncode == 3
    assert "cannot reach" in only_line(done)  # Each retry would log a line.


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["gone.jpg"], "cannot read gone.jpg: No such file"),
        ({"notes.jpg": "text"}, ["notes.jpg"], "notes.jpg is not an image"),
        ({}, ["--model", "./gone"], "./gone is neither a folder nor a model"),
        ({"config.json": "{}"}, ["--model", "."], "has no model.safetensors"),
        (
            {"config.json": "{", "model.safetensors": ""},
            ["--model", "."],
            "cannot read config.json",
        ),
        (
            {"config.json": "{}", "model.safetensors": "damaged"},
            ["--model", "."],
            "cannot read model.safetensors",
        ),
        (
            {"config.json": json.dumps({"model_type": "vit"}), "model.safetensors": ""},
            ["--model", "."],
            "has model_type 'vit'",
        ),
    ],
)
def test_a_bad_input_gets_one_line(example, tmp_path, files, arguments, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    done = example("classify.py", *arguments, HF_HUB_OFFLINE="1")
    assert done.returncode == 1
    assert message in only_line(done)


def test_a_missing_weight_is_named(example, tmp_path):
    (tmp_path / checkpoint.CONFIG).write_text("{}")
    safetensors.numpy.save_file({"other": np.ones(1, np.float32)}, tmp_path / checkpoint.WEIGHTS)
    done = example("classify.py", "--model", ".")
    assert done.returncode == 1
    assert "no weight named 'resnet.embedder" in only_line(done)
