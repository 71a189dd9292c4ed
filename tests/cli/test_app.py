"""What all commands share: the version, help, completion, and how they print."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest
import typer

import gpurt
from gpurt._cli.app import app
from tests.runtime.support import run_python

COMMANDS = typer.main.get_command(app).commands


def test_version(run_cli):
    assert run_cli("--version").out == f"gpurt {gpurt.__version__}\n"


def test_the_overview_has_each_commands_whole_summary(run_cli):
    overview = run_cli("-h").out
    for name, command in COMMANDS.items():
        assert f"  {name:<10}{command.help.splitlines()[0]}\n" in overview


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_each_option_and_its_examples_parse(run_cli, name):
    assert all(parameter.help for parameter in COMMANDS[name].params)
    examples = run_cli(name, "--help").out.partition("Examples:\n")[2].partition("\n\n")[0]
    assert examples
    for example in examples.splitlines():
        COMMANDS[name].make_context(name, shlex.split(example.split(f"gpurt {name}")[1]))


def test_bash_completes_commands_options_and_values():
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    script = """
        eval "$(_GPURT_COMPLETE=source_bash gpurt)"
        tab() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _gpurt_completion gpurt; }
        tab gpurt b; echo "${COMPREPLY[*]}"
        tab gpurt build --e; echo "${COMPREPLY[*]}"
        tab gpurt run model.onnx --precision float1; echo "${COMPREPLY[*]}"
    """
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    if not shutil.which("gpurt", path=path):
        pytest.skip("needs the gpurt script, which pip installs")
    printed = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": path})
    assert printed.splitlines() == [b"build bench", b"--emit", b"float16"]


def test_a_name_outside_the_terminals_encoding_is_escaped(tmp_path):
    (tmp_path / "shaders").mkdir()
    (tmp_path / "variants.json").write_text("{}")
    command = [sys.executable, "-m", "gpurt", "build", "-o", "出"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output(command, cwd=tmp_path, env=environment).startswith(rb"\u51fa: ")


def test_a_warning_is_one_plain_line():
    script = """
        import sys, warnings
        from gpurt._cli.app import app, main
        app.command("odd")(lambda: warnings.warn("mind this", stacklevel=1))
        sys.argv[1:] = ["odd"]
        main()
    """
    assert run_python(script).stderr == "warning: mind this\n"


@pytest.mark.parametrize("name", ["run", "tune", "bench"])
def test_a_model_in_a_pipe_is_refused_and_not_waited_for(run_cli, tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    assert "is a pipe" in run_cli(name, tmp_path / "pipe", status=1).err
