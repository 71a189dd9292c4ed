"""The tuning file, which needs no device."""

import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpurt
from gpurt._ops.plan import Choice, Offer
from gpurt._ops.tuned import tuned_choice
from gpurt._runtime.tuning import Tuning
from gpurt._runtime.tuning_file import Entry, Heading
from tests.runtime.support import run_python
from tests.support import seeded

HEADING = Heading.of("Some GPU", "1.2", "vulkan")
# Users keep such files. When the format changes, add a sample; never edit this one.
VERSION_1 = """\
# gpurt tuning file, version 1

[Other GPU | 1.2 | vulkan]
gemm_a;32;1;1;m=8

[Some GPU | 1.2 | vulkan]
gemm_a;128;1;1;algorithm=tiled;m=64;# 9.1 us, default 11.3 us, tried 24 of 80
gemm_b;64;2;1

[Some GPU | 1.2 | kompute]
gemm_c;32;1;1
"""
ENTRIES = {
    "gemm_a": Entry(
        ("128", "1", "1", "algorithm=tiled", "m=64"), "9.1 us, default 11.3 us, tried 24 of 80"
    ),
    "gemm_b": Entry(("64", "2", "1")),
}
NEW = {"gemm_z": Entry(("8", "1", "1"))}


def fields(entries):
    return {config_id: entry.fields for config_id, entry in entries.items()}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.delenv("GPURT_TUNING")
    monkeypatch.setenv("GPURT_CACHE_DIR", str(tmp_path))
    return tmp_path / "tuning.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_device_reads_its_own_entries_however_they_were_saved(path, encoding, line_end):
    path.write_bytes(VERSION_1.replace(";", " ; ").replace("\n", line_end).encode(encoding))
    assert Tuning(HEADING).entries == ENTRIES


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        lambda text: text.replace(";", ","),
        lambda text: text.replace(";", "\t"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("\n", ";;;\r"),
        lambda text: '"' + text.replace(";", '";"').replace("\n", '"\n"') + '"',
    ],
    ids=["capitals", "commas", "tabs", "pasted", "padded", "quoted"],
)
def test_a_file_that_has_been_through_a_spreadsheet_is_read_and_added_to(path, change):
    path.write_bytes(change(VERSION_1).encode())
    Tuning(HEADING).save(NEW)
    assert fields(Tuning(HEADING).entries) == fields(ENTRIES | NEW)
    assert path.read_bytes().count(b"[") == 3


@pytest.mark.parametrize("separator", [";", "\t", '","'])
def test_a_spreadsheet_may_split_a_devices_name_at_its_comma(path, separator):
    path.write_text(VERSION_1.replace("Some GPU", f"llvmpipe (LLVM 15{separator} 256 bits)"))
    assert Tuning(HEADING._replace(device="llvmpipe (LLVM 15, 256 bits)")).entries == ENTRIES


@pytest.mark.filterwarnings("ignore:.*ignoring line")
@pytest.mark.parametrize("junk", [b"\0", b"\xff\xfe"])
def test_junk_at_the_start_does_not_turn_a_saved_file_into_utf_16(path, junk):
    path.write_bytes(b"\xef\xbb\xbf" + junk + VERSION_1.encode())
    Tuning(HEADING).save(NEW)
    assert Tuning(HEADING).entries == ENTRIES | NEW


PIECES = [*VERSION_1.encode().splitlines(keepends=True), *map(str.encode, '[]|;=#"\r\0 1')]


@seeded(150)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3)))
def test_saving_to_any_file_adds_its_entries_and_loses_none(path, pieces):
    path.write_bytes(b"".join(pieces))
    before = Tuning(HEADING).entries
    with suppress(gpurt.ArgumentError):
        Tuning(HEADING).save(NEW)
        assert Tuning(HEADING).entries == before | NEW


def test_it_is_kept_with_the_users_data_not_in_the_cache(path, monkeypatch):
    monkeypatch.delenv("GPURT_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: path.parent / name)
    assert Tuning(HEADING).path == path.parent / "gpurt" / "tuning.txt"


def test_the_environment_turns_it_off_or_names_another(path, monkeypatch):
    path.write_text(VERSION_1)
    monkeypatch.setenv("GPURT_TUNING", "off")
    assert Tuning(HEADING).entries == {}
    with pytest.raises(gpurt.ArgumentError, match="turns tuning off"):
        Tuning(HEADING).save(NEW)
    monkeypatch.setenv("GPURT_TUNING", str(other := path.with_name("other")))
    with pytest.warns(RuntimeWarning, match="does not exist"):
        assert Tuning(HEADING).entries == {}
    path.rename(other)
    assert Tuning(HEADING).entries == ENTRIES


def test_saving_changes_only_its_own_lines(path):
    odd = VERSION_1.encode().replace(b"gemm_b;", b"what is \xff this\n# mine\ngemm_b;")
    path.write_bytes(odd)
    path.chmod(0o640)
    with pytest.warns(RuntimeWarning, match="ignoring line 8,"):
        Tuning(HEADING).save({"gemm_b": Entry(("16", "1", "1", "k=2"), "why"), **NEW})
    assert path.read_bytes() == odd.replace(b"64;2;1\n", b"16;1;1;k=2;# why\ngemm_z;8;1;1\n")
    assert os.name != "posix" or path.stat().st_mode & 0o777 == 0o640


def test_files_joined_end_to_end_add_up(path):
    Tuning(HEADING).save({"gemm_b": Entry(("1", "1", "1")), **NEW})
    path.write_text(path.read_text() + VERSION_1)
    assert Tuning(HEADING).entries == ENTRIES | NEW
    Tuning(HEADING).save(latest := {"gemm_b": Entry(("2", "1", "1"))})
    assert Tuning(HEADING).entries == ENTRIES | NEW | latest


def test_another_driver_versions_entries_are_stale_but_kept(path):
    path.write_text(VERSION_1)
    upgraded = HEADING._replace(driver_version="1.3")
    with pytest.warns(RuntimeWarning, match=r"no entries for .* 1\.3 .* but for .* 1\.2 "):
        assert Tuning(upgraded).entries == {}
    Tuning(upgraded).save(NEW)
    assert (Tuning(upgraded).entries, Tuning(HEADING).entries) == (NEW, ENTRIES)


def test_a_named_file_that_is_for_another_device_says_so(path, monkeypatch):
    path.write_text(VERSION_1.replace("Some", "\x1b[2J"))
    assert Tuning(HEADING).entries == {}
    monkeypatch.setenv("GPURT_TUNING", str(path))
    with pytest.warns(RuntimeWarning, match=r"but for '\[\\x1b\[2J GPU"):
        assert Tuning(HEADING).entries == {}


def test_a_later_version_is_neither_read_nor_written(path):
    path.write_text(later := VERSION_1.replace("version 1", "version 2"))
    with pytest.warns(RuntimeWarning, match="version 2"):
        assert Tuning(HEADING).entries == {}
    with pytest.raises(gpurt.ArgumentError, match="version 2"):
        Tuning(HEADING).save(NEW)
    assert path.read_text() == later


@pytest.mark.parametrize(
    "junk", [b"\0" * 99, bytes(range(255, 0, -1)), b"\xff\xfe\x00", b"a;1;1;1"]
)
def test_a_damaged_file_is_set_aside_unless_its_user_named_it(path, monkeypatch, junk):
    path.write_bytes(junk)
    with pytest.warns(RuntimeWarning, match="damaged"):
        assert Tuning(HEADING).entries == {}
    with monkeypatch.context() as patch:
        patch.setenv("GPURT_TUNING", str(path))
        with pytest.raises(gpurt.ArgumentError, match="left as it is"):
            Tuning(HEADING).save(NEW)
    assert [*path.parent.iterdir()] == [path]
    with pytest.warns(RuntimeWarning, match="kept as tuning.txt.damaged-1"):
        Tuning(HEADING).save(NEW)
    assert path.with_name("tuning.txt.damaged-1").read_bytes() == junk
    assert Tuning(HEADING).entries == NEW


def test_a_place_that_cannot_be_written_is_an_error_only_for_saving(path, monkeypatch):
    path.touch()
    monkeypatch.setenv("GPURT_CACHE_DIR", str(path / "inside"))
    assert Tuning(HEADING).entries == {}
    with pytest.raises(gpurt.ArgumentError, match="cannot be written"):
        Tuning(HEADING).save(NEW)


def test_processes_that_write_at_once_lose_nothing(path):
    script = """
        import os
        from gpurt._runtime.tuning import Tuning
        from gpurt._runtime.tuning_file import Entry, Heading
        tuning = Tuning(Heading("Some GPU", "1.2", "vulkan"))
        for n in range(40):
            tuning.save({f"op_{os.getpid()}_{n}": Entry(("1", "1", "1"))})
    """
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run_python, [script] * 3))
    assert len(Tuning(HEADING).entries) == 120


DEFAULT = Choice((64, 1, 1), (("m", 8),))
OTHERS = [Choice((128, 1, 1), (("m", m), ("k", k))) for m in (64, 32) for k in (4, 8)]


@pytest.mark.parametrize(
    ("line", "chosen"),
    [
        ("128;1;1;m=32;k=8", OTHERS[3]),
        ("128;1;1;k=8;m=32", OTHERS[3]),
        ("128;1;1;m=32", OTHERS[2]),
        ("128;1;1", OTHERS[0]),
        ("64;1;1;m=8", DEFAULT),
        ("0;0;0", None),
        ("4096;1;1;m=32;k=8", None),
        ("128;1;1;m=33;k=8", None),
        ("128;1;1;m=32;k=8;gone=1", None),
    ],
)
def test_an_entry_picks_a_candidate_or_is_ignored_with_one_warning(path, line, chosen):
    path.write_text(VERSION_1.replace("gemm_b;64;2;1", f"op;{line}"))
    tuning, offer = Tuning(HEADING), Offer("op", DEFAULT, lambda: OTHERS)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [tuned_choice(tuning, offer) for _ in range(3)] == [chosen or DEFAULT] * 3
    assert ["entry for op," in str(each.message) for each in caught] == [True] * (not chosen)
