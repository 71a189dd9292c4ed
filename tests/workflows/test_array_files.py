import io
import zipfile

import numpy as np
import pytest

import gpurt
from gpurt._workflows.array_files import read_arrays, write_arrays
from gpurt._workflows.destinations import writable
from tests.support import assert_identical


def saved(save, *arrays, **named):
    content = io.BytesIO()
    save(content, *arrays, **named)
    return content.getvalue()


def zipped(name, data):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(name, data)
    return content.getvalue()


NPY, NPZ = (saved(save, np.arange(99.0)) for save in (np.save, np.savez_compressed))
OBJECTS = np.array([{}, None])
FAULTY = {
    "empty": (b"", "not a .npy or .npz"),
    "text": (b"1,2,3\n", "not a .npy or .npz"),
    "short_header": (NPY[:20], "truncated or damaged"),
    "short_data": (NPY[:-8], "truncated or damaged"),
    "short_archive": (NPZ[:-30], "truncated or damaged"),
    "damaged_archive": (NPZ[:80] + bytes(20) + NPZ[100:], "truncated or damaged"),
    "other_archive": (zipped("notes.txt", "hello"), "not an array"),
    "objects": (saved(np.save, OBJECTS), "never unpickled"),
    "objects_in_archive": (saved(np.savez, x=OBJECTS), "never unpickled"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_a_faulty_file_is_named(tmp_path, case):
    content, message = FAULTY[case]
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(gpurt.ArgumentError, match=rf"x\.npy .*{message}"):
        read_arrays(tmp_path / "x.npy")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(gpurt.ArgumentError, match=r"cannot read .*x\.npy: No such file"):
        read_arrays(tmp_path / "x.npy")


def test_a_foreign_byte_order_is_made_native(tmp_path):
    x = np.arange(6, dtype=np.int32).reshape(2, 3)
    np.save(tmp_path / "x.npy", x.astype(x.dtype.newbyteorder()).T)
    assert_identical(read_arrays(tmp_path / "x.npy"), x.T)


def test_any_name_is_written_to_exactly_the_path(tmp_path):
    names = ["file", "allow_pickle", "/a/b:0", "../up", "x.npy", "größe", "items[1]"]
    arrays = {name: np.full(at, at) for at, name in enumerate(names)}
    items = [np.array(True), np.ones((2, 0), np.float16)]
    write_arrays(tmp_path / "out", arrays | {"items": items, "absent": None})
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    want = arrays | {"items[0]": items[0], "items[1]_": items[1]}
    with np.load(tmp_path / "out") as got:
        assert got.files == list(want)
        for name, array in want.items():
            assert_identical(got[name], array)


@pytest.mark.parametrize("name", [".", "missing/out.npz", "file/out.npz", "x" * 300])
def test_an_unwritable_path_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(gpurt.ArgumentError, match="cannot write"):
        writable(tmp_path / name)


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("target")
    assert writable(tmp_path / "link") == tmp_path.resolve() / "target"
    assert not (tmp_path / "target").exists()
