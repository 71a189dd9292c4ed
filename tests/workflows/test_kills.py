"""Builds and tuning runs are really killed, and the next ones recover."""

import os
import signal
import subprocess
import sys

import pytest

from tests.compiler.support import HEAD, contents, use_empty_cache, write
from tests.runtime.support import run_python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it takes fork and SIGKILL")

# `kills(work)` does the work again and again, each time in a process that gets one step further.
KILLER = """
    import itertools, os, shutil, signal, sys
    from pathlib import Path

    def kills(work):
        for last in itertools.count():
            if not (child := os.fork()):
                steps = itertools.count()

                def kill_at_last(event, arguments):
                    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
                    is_step = writes or event in ("os.rename", "os.remove", "os.rmdir")
                    if is_step and next(steps) == last:
                        os.kill(os.getpid(), signal.SIGKILL)

                sys.addaudithook(kill_at_last)
                work()
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, -signal.SIGKILL)
            if status == 0:
                assert last > 2
                return
            yield
"""
SHADER = HEAD + "void main() { data[0] = N; }"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    use_empty_cache(tmp_path / "cache", monkeypatch)
    monkeypatch.delenv("GPURT_TUNING")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_build_that_is_killed_at_any_step_leaves_whole_files_and_is_made_good(folder):
    write(folder, {"old.json": {"a/k.comp": ["GONE"]}, "new.json": {}, "shaders/a/k.comp": SHADER})
    script = """
        from gpurt._compiler.build import Request, build

        def built(out, manifest="new.json", n=2):
            request = Request(Path(manifest), Path("shaders"), Path(out), {"N": n}, jobs=1)
            assert not build(request._replace(formats=frozenset({"c"}))).errors
            return contents(out)

        def contents(out):
            return {x.relative_to(out): x.read_bytes() for x in Path(out).rglob("*") if x.is_file()}

        def start_again():
            shutil.rmtree("cache/spirv")
            shutil.copytree("old", "out", dirs_exist_ok=True)

        old, new = built("old", "old.json", 1), built("new")
        start_again()
        for _ in kills(lambda: built("out")):
            left = contents("out")
            assert all(left[name] in (old[name], new[name]) for name in new)
            assert built("out") == new
            start_again()
    """
    run_python(KILLER, script)


def test_a_save_that_is_killed_at_any_step_loses_no_tuning(folder):
    script = """
        from gpurt._runtime.tuning import Tuning
        from gpurt._runtime.tuning_file import Entry, Heading

        def tuning():
            return Tuning(Heading("Some GPU", "1.2", "vulkan"))

        entry, saved = Entry(("1", "1", "1")), set()
        for n, _ in enumerate(kills(lambda: tuning().save({"killed": entry}))):
            assert tuning().entries.keys() - {"killed"} == saved
            tuning().save({f"op_{n}": entry})
            saved.add(f"op_{n}")
            assert not [*Path("cache").glob("*.partial")]
    """
    run_python(KILLER, script)


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "gpurt", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell that puts a job in the background has it ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(process, status=0):
    out, err = process.communicate(timeout=240)
    assert (process.returncode, "Traceback" in err) == (status, False), err
    return out


def wait_until(condition, process):
    while not condition():
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.01)


@pytest.mark.slow
def test_ctrl_c_leaves_a_builds_folder_as_it_was_and_its_work_in_the_cache(folder):
    macros = [f"M{n}" for n in range(300)]
    write(folder, {"variants.json": {}, "shaders/k.comp": SHADER})
    finish(start("build", "-DN=1", "-o", "out"))
    before, cached = contents(folder / "out"), len(contents(folder / "cache/spirv"))
    write(folder, {"variants.json": {"k.comp": macros}})
    build = start("build", "-DN=2", "-o", "out", "-j1")
    wait_until(lambda: len([*folder.glob("cache/spirv/*")]) > cached + 2, build)
    build.send_signal(signal.SIGINT)
    finish(build, status=130)
    assert contents(folder / "out") == before
    assert "301 built" in finish(start("build", "-DN=2", "-o", "out"))


@pytest.mark.slow
def test_tuning_runs_side_by_side_lose_nothing_when_killed(vulkan_device, folder):
    def tuned():
        lines = path.read_text().splitlines() if path.exists() else []
        return {line.partition(";")[0] for line in lines if "tried" in line}

    def has_tuned(*sizes):
        return all(any(f"_{m}x" in config_id for config_id in tuned()) for m in sizes)

    path = folder / "cache/tuning.txt"
    for m in (33, 35, 37):
        write(folder, {f"{m}.csv": "m,n,k" + "".join(f"\n{m},{n},32" for n in range(32, 99))})
    runs = [start("tune", "--shapes", f"{m}.csv", "--budget", "200") for m in (33, 35)]
    wait_until(lambda: has_tuned(33, 35), runs[0])
    saved = tuned()
    for run in runs:
        run.kill()
        finish(run, status=-signal.SIGKILL)
    later = start("tune", "--shapes", "37.csv", "--budget", "200")
    wait_until(lambda: has_tuned(37), later)
    later.send_signal(signal.SIGINT)
    assert "interrupted" in finish(later, status=130)
    assert tuned() > saved
