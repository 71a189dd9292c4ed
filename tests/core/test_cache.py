import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpurt._core import cache, files


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPURT_CACHE_DIR", str(tmp_path))
    cache.store("kind", "key", b"blob")
    return tmp_path / "kind"


def test_an_entry_that_is_cut_or_changed_anywhere_is_missing(folder):
    stored = (folder / "key").read_bytes()
    assert cache.load("kind", "key") == b"blob"
    for at, byte in enumerate(stored):
        for damaged in (stored[:at], stored[:at] + bytes([byte ^ 1]) + stored[at + 1 :]):
            (folder / "key").write_bytes(damaged)
            assert cache.load("kind", "key") is None


def sparse(path):
    path.touch()
    os.truncate(path, 1 << 36)


IMPOSTORS = {
    "another_entry": lambda path: shutil.copy(path.with_name("key"), path),
    "pipe": os.mkfifo,
    "loop": lambda path: path.symlink_to(path),
    "huge": sparse,
    "folder": os.mkdir,
}


@pytest.mark.parametrize("impostor", IMPOSTORS)
def test_what_stands_in_an_entrys_place_is_missing(folder, impostor):
    IMPOSTORS[impostor](folder / "other")
    assert cache.load("kind", "other") is None
    cache.store("kind", "other", b"new")
    assert cache.load("kind", "other") == (None if impostor == "folder" else b"new")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_write_that_fails_halfway_leaves_the_old_entry_and_nothing_else(
    folder, monkeypatch, code
):
    def write_half(path, data):
        path.write_text("half")
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", write_half)
    cache.store("kind", "key", b"new")
    assert cache.load("kind", "key") == b"blob"
    assert [*folder.iterdir()] == [folder / "key"]


def test_the_cache_stays_near_its_limit_and_keeps_what_was_used_last(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_KIND_BYTES", 40 << 12)
    monkeypatch.setattr(cache, "_TRIM_EVERY_BYTES", 4 << 12)
    (abandoned := folder / ".gpurt-1.partial").touch()
    for n in range(200):
        cache.store("kind", str(n), b"blob")
        os.utime(folder / str(n), (n, n))
    kept = {path.name for path in folder.iterdir()}
    assert kept >= {"key", *map(str, range(161, 200))}
    assert len(kept) < 60
    assert not abandoned.exists()


def test_a_writer_whose_file_is_tidied_away_starts_again(folder, monkeypatch):
    def tidy_first(partial, target):
        monkeypatch.undo()
        files.remove_partial_files(folder)
        partial.replace(target)

    monkeypatch.setattr(Path, "replace", tidy_first)
    files.write_atomically(folder / "key", b"new")
    assert (folder / "key").read_bytes() == b"new"


def test_readers_among_writers_see_whole_entries(folder):
    blobs = [bytes([n]) * (n << 12) for n in range(8)]

    def store_and_load(blob):
        cache.store("kind", "key", blob)
        return cache.load("kind", "key")

    with ThreadPoolExecutor(8) as threads:
        assert {*threads.map(store_and_load, blobs * 25)} <= {*blobs}


@pytest.mark.parametrize("chosen", ["", "~/cache"])
def test_with_no_home_folder_nothing_is_kept(tmp_path, monkeypatch, chosen):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPURT_CACHE_DIR", chosen)
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    cache.store("kind", "key", b"blob")
    assert cache.load("kind", "key") is None
    assert not files.data_dir().exists()
    assert not [*tmp_path.iterdir()]
