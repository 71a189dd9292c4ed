"""Model files and their external data, whole and damaged."""

import gzip

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import gpurt
from tests.onnx.support import assert_alike, assert_matches, model, node
from tests.support import lesser_device

W = np.arange(37 * 41, dtype="float32").reshape(37, 41)
FEEDS = {"x": np.ones(41, "float32")}
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%b\nsize 6068\n" % (b"0" * 64)


def adding():
    constant = node("Constant", [], ["c"], value=numpy_helper.from_array(W[0]))
    return model([constant, node("Sum", ["x", "w", "c"], ["y"])], FEEDS, constants={"w": W})


def assert_runs(source):
    assert_alike(gpurt.InferenceSession(source).run(None, FEEDS), [W + W[0] + 1])


@pytest.fixture
def saved(tmp_path):
    """A model in a folder of its own, with its tensors in `weights.bin`."""
    (path := tmp_path / "model" / "model.onnx").parent.mkdir()
    options = {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save(adding(), path, save_as_external_data=True, **options)
    return path


def edit(path, **facts):
    made = onnx.load(path, load_external_data=False)
    for entry in made.graph.initializer[0].external_data:
        entry.value = str(facts.get(entry.key, entry.value))
    path.write_bytes(made.SerializeToString())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (POINTER, "Git LFS pointer.*git lfs pull"),
        (b"\xef\xbb\xbf" + POINTER.replace(b"\n", b"\r\n"), "Git LFS pointer"),
        (b"\n<!DOCTYPE html><html>", "a web page"),
        (b"PK\x03\x04\x00\x00", "a zip archive"),
        (gzip.compress(b"model", mtime=0), "a gzip archive"),
        (b'{"model_type": "bert"}', "JSON"),
        (b'\x10\0\0\0\0\0\0\0{"weight": {}}', "safetensors"),
        (bytes(range(255, 0, -1)), "truncated, corrupt or of another format"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_that_is_no_model_is_named_for_what_it_is(tmp_path, data, message):
    (path := tmp_path / "model.onnx").write_bytes(data)
    with pytest.raises(gpurt.ModelError, match=message) as raised:
        gpurt.InferenceSession(path)
    assert str(path) in str(raised.value)
    with pytest.raises(gpurt.ModelError, match=message):
        gpurt.InferenceSession(data)


def test_a_file_cut_anywhere_is_truncated():
    data = adding().SerializeToString()
    for size in range(1, len(data)):
        with pytest.raises(gpurt.ModelError, match="truncated"):
            gpurt.InferenceSession(data[:size])


def test_what_is_not_a_file(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no model file at .*absent\.onnx"):
        gpurt.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(gpurt.ModelError, match="Is a directory"):
        gpurt.InferenceSession(tmp_path)
    with pytest.raises(gpurt.ArgumentError, match=r"a path, bytes or an onnx\.ModelProto"):
        gpurt.InferenceSession(adding().graph)


def test_external_data_is_found_from_any_working_folder(device, saved, monkeypatch):
    monkeypatch.chdir(saved.parents[1])
    assert_runs("model/model.onnx")
    assert_runs(onnx.load(saved))
    monkeypatch.chdir(saved.parent)
    assert_runs("model.onnx")


def test_external_data_in_a_subfolder(vulkan_device, saved):
    (saved.parent / "data").mkdir()
    (saved.parent / "data" / "w").write_bytes(b"skip" + W.tobytes())
    edit(saved, location="./data/w", offset=4)
    assert_runs(saved)


def test_a_hub_cache_links_both_files_into_one_folder(vulkan_device, saved, tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    for number, path in enumerate([*saved.parent.iterdir()]):
        path.symlink_to(path.rename(blobs / str(number)))
    assert_runs(saved)


@pytest.mark.parametrize(
    "location", ["../outside.bin", "sub/../../outside.bin", "{root}/outside.bin", "link", "..\\x"]
)
def test_external_data_outside_the_folder_is_refused(saved, tmp_path, location):
    (outside := tmp_path / "outside.bin").write_bytes(W.tobytes())
    (saved.parent / "link").symlink_to(outside)
    edit(saved, location=location.format(root=tmp_path))
    with pytest.raises(gpurt.ModelError, match=r"Tensor 'w' .* outside the model's folder"):
        gpurt.InferenceSession(saved)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.with_name("weights.bin").unlink(), "'weights.bin', which is missing"),
        (lambda path: path.with_name("weights.bin").write_bytes(POINTER), "Git LFS pointer"),
        (lambda path: edit(path, offset=10**6), "has only"),
        (lambda path: edit(path, offset=-4), "from offset -4"),
        (lambda path: edit(path, length=8), "takes 6,068 bytes, not 8"),
        (lambda path: edit(path, offset="soon"), "'soon'"),
        (lambda path: edit(path, location=""), "missing"),
    ],
)
def test_damaged_external_data(saved, damage, message):
    damage(saved)
    with pytest.raises(gpurt.ModelError, match=f"Tensor 'w'.*{message}"):
        gpurt.InferenceSession(saved)


def test_external_data_needs_a_folder(saved):
    with pytest.raises(gpurt.ModelError, match="no folder"):
        gpurt.InferenceSession(saved.read_bytes())


@pytest.mark.parametrize(
    "damage",
    [
        lambda w: setattr(w, "raw_data", w.raw_data[:-4]),
        lambda w: w.dims.append(2**50),
        lambda w: w.dims.append(-1),
        lambda w: setattr(w, "data_type", 999),
        lambda w: setattr(w, "data_type", 0),
    ],
)
def test_a_damaged_tensor_is_named(damage):
    made = adding()
    damage(made.graph.initializer[0])
    with pytest.raises(gpurt.ModelError, match=r"Tensor 'w', of shape .* cannot be read"):
        gpurt.InferenceSession(made)


@pytest.mark.parametrize("indices", [[3, 50], [[0, 3], [1, 9]]])
def test_a_sparse_initializer(vulkan_device, indices):
    made = model([node("Add", ["x", "w"], ["y"])], FEEDS)
    values = helper.make_tensor("w", TensorProto.FLOAT, [2], [5, 7])
    places = numpy_helper.from_array(np.int64(indices))
    made.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2, 41]))
    assert_matches(made, FEEDS)


def test_a_weight_past_the_binding_limit_is_named(vulkan_device):
    with (
        lesser_device(max_binding_bytes=4096),
        pytest.raises(gpurt.OutOfMemoryError, match=r"at most 4,096.*\n  in ONNX weight 'w'"),
    ):
        gpurt.InferenceSession(adding())
