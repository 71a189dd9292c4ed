"""A session pickles as its model and its options."""

import copy
import os
import pickle
import shutil
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

import gpurt
from gpurt._core import model_files
from gpurt._onnx import model as onnx_model
from tests.onnx.support import assert_alike, model, node
from tests.runtime.support import run_python
from tests.tflite import oracle

W = np.arange(37 * 41, dtype="float32").reshape(37, 41)
FEEDS = {"x": np.ones(41, "float32")}
EXTERNAL = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}


def adding(w=W):
    return model([node("Add", ["x", "w"], ["y"])], FEEDS, constants={"w": w, "unused": w})


def assert_adds(session):
    assert_alike(session.run(None, FEEDS), [W + 1])


def unpickled(session):
    return pickle.loads(pickle.dumps(session))


@pytest.fixture(params=[{}, EXTERNAL], ids=["whole", "external"])
def save(request, tmp_path):
    """Writes a model over the last, in the same files."""
    (path := tmp_path / "folder" / "model.onnx").parent.mkdir()

    def write(w=W):
        for file in path.parent.iterdir():
            file.write_bytes(b"")
        onnx.save(adding(w), path, **request.param)
        return path

    return write


@pytest.fixture
def large(monkeypatch):
    """Any model counts as too large to keep, and is read in several chunks."""
    monkeypatch.setattr(model_files, "_MOST_KEPT", 0)
    monkeypatch.setattr(model_files, "_CHUNK", 1000)


@pytest.mark.parametrize("duplicate", [unpickled, copy.deepcopy, copy.copy])
def test_a_copy_has_the_model_the_precision_and_the_callers_attributes(device, duplicate):
    made = model([node("MatMul", ["w", "x"], ["y"])], FEEDS, constants={"w": np.sin(W)})
    session = gpurt.InferenceSession(made, onnxruntime.SessionOptions(), "float16")
    session.labels = ["cat"]
    (want,) = session.run(None, FEEDS)
    other = duplicate(session)
    assert (other.device, other.labels, other.get_session_options()) == (device, ["cat"], None)
    assert other.get_inputs() == session.get_inputs()
    assert np.array_equal(other.run(None, FEEDS)[0], want)
    assert not np.array_equal(gpurt.InferenceSession(made).run(None, FEEDS)[0], want)


def test_what_the_caller_later_does_to_its_model_does_not_count(vulkan_device):
    made, buffer = adding(), bytearray(adding().SerializeToString())
    sessions = [gpurt.InferenceSession(x) for x in (made, buffer, memoryview(buffer))]
    made.graph.node[0].op_type, buffer[:] = "Sub", bytes(len(buffer))
    for session in sessions:
        assert_adds(unpickled(session))


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_needs_no_files_and_pickles_again(vulkan_device, large, save, protocol):
    data = pickle.dumps(gpurt.InferenceSession(path := save()), protocol)
    save(-W)
    assert_adds(pickle.loads(data))
    shutil.rmtree(path.parent)
    assert_adds(unpickled(pickle.loads(data)))


def test_a_small_model_outlasts_any_change_to_its_files(vulkan_device, save):
    session = gpurt.InferenceSession(save())
    save(-W)
    assert_adds(unpickled(session))


@pytest.mark.skipif(not model_files._DESCRIPTORS.is_dir(), reason="there is no /proc/self/fd")
def test_a_large_model_outlasts_the_deletion_of_its_files(vulkan_device, large, save):
    before = len([*model_files._DESCRIPTORS.iterdir()])
    session = gpurt.InferenceSession(path := save())
    for file in path.parent.iterdir():
        file.unlink()
    save(-W)
    assert_adds(unpickled(session))
    del session
    assert len([*model_files._DESCRIPTORS.iterdir()]) <= before


@pytest.mark.parametrize("other", [-W, W[:5]])
def test_a_large_model_that_is_overwritten_does_not_pickle(vulkan_device, large, save, other):
    session = gpurt.InferenceSession(path := save())
    times = {file: file.stat().st_mtime_ns for file in path.parent.iterdir()}
    save(other)
    for file, time in times.items():
        os.utime(file, ns=(time, time))
    with pytest.raises(gpurt.ModelError, match="has changed or gone since it was loaded"):
        pickle.dumps(session)
    assert_adds(session)
    save()
    assert_adds(unpickled(session))


def test_a_file_for_each_tensor_takes_few_descriptors(vulkan_device, large, tmp_path):
    weights = {f"w{at}": W[at] for at in range(30)}
    made = model([node("Sum", ["x", *weights], ["y"])], FEEDS, constants=weights)
    options = {"save_as_external_data": True, "all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(made, path := tmp_path / "model.onnx", **options)
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    session = gpurt.InferenceSession(path)
    assert len(os.listdir("/dev/fd")) <= before + 8  # noqa: PTH208
    assert_alike(unpickled(session).run(None, FEEDS), [W[:30].sum(0) + 1])


@pytest.mark.parametrize(("size", "message"), [(10, "is truncated"), (10**5, "changed while")])
def test_a_file_that_changes_while_it_is_read(save, monkeypatch, size, message):
    path, read = save(), model_files._File.read

    def resized_first(file, *piece):
        os.truncate(file.path, size)
        return read(file, *piece)

    monkeypatch.setattr(model_files._File, "read", resized_first)
    with pytest.raises(gpurt.ModelError, match=message):
        gpurt.InferenceSession(path)


def test_a_model_from_a_pipe(vulkan_device, large, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[adding().SerializeToString()]).start()
    assert_adds(unpickled(gpurt.InferenceSession(pipe)))


def test_a_proto_that_protobuf_cannot_write_runs_but_does_not_pickle(vulkan_device, monkeypatch):
    monkeypatch.setattr(onnx_model, "LARGEST_MESSAGE", W.nbytes)
    assert_adds(session := gpurt.InferenceSession(adding()))
    with pytest.raises(gpurt.UnsupportedError, match="over 2 GiB cannot be pickled"):
        pickle.dumps(session)


def test_a_tflite_model(device, large, tmp_path):
    x = oracle.Tensor((1,), "int8", 1.0, name="x")
    square = oracle.Operator("MUL", [x, x], oracle.Tensor((1,), "int8", 1.0))
    (path := tmp_path / "model").write_bytes(oracle.build(square))
    pickles = [pickle.dumps(gpurt.InferenceSession(x)) for x in (path, path.read_bytes())]
    path.unlink()
    for data in pickles:
        assert pickle.loads(data).run(None, {"x": np.int8([3, 4])})[0].tolist() == [9, 16]


def test_only_a_session_without_a_device_takes_the_receivers(vulkan_device, monkeypatch):
    choices = None, vulkan_device.index, vulkan_device.name, vulkan_device
    default, *chosen = [pickle.dumps(gpurt.InferenceSession(adding(), x)) for x in choices]
    monkeypatch.setenv("GPURT_DEVICE", "the receiver's")
    assert [pickle.loads(data).device for data in chosen] == [vulkan_device] * 3
    with pytest.raises(gpurt.DeviceError, match="the receiver's"):
        pickle.loads(default)


def test_a_spawned_worker_runs_a_session(vulkan_device, tmp_path):
    onnx.save(adding(), path := tmp_path / "model.onnx", **EXTERNAL)
    script = f"""
        import multiprocessing, shutil, numpy, gpurt
        session = gpurt.InferenceSession({str(path)!r})
        shutil.rmtree({str(tmp_path)!r})
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            (y,) = pool.apply(session.run, (None, dict(x=numpy.ones(41, "float32"))))
        print(y[1, 2])
    """
    assert run_python(script).stdout == "44.0\n"


def test_a_missing_model_leaves_a_later_fork_free_to_compute(vulkan_device):
    script = """
        import contextlib, os, gpurt
        with contextlib.suppress(FileNotFoundError):
            gpurt.InferenceSession("absent.onnx")
        if os.fork():
            os.wait()
        else:
            print((gpurt.ones(3) + 1).tolist())
    """
    assert run_python(script).stdout == "[2.0, 2.0, 2.0]\n"
