"""The command line's entry point. Commands import what they need when they run, to start fast."""

import io
import sys
import warnings
from typing import Annotated

import typer

from gpurt import __version__
from gpurt._cli.bench import bench
from gpurt._cli.build import build
from gpurt._cli.devices import devices
from gpurt._cli.output import complain, say, warn
from gpurt._cli.run import run
from gpurt._cli.setup import setup
from gpurt._cli.tune import tune
from gpurt._cli.validate import validate
from gpurt._core.errors import Error

_ENVIRONMENT = """\b
Environment:
  GPURT_DEVICE     An index, or part of a name, from `gpurt devices`.
  GPURT_DRIVER     vulkan (the default) or kompute.
  GPURT_TUNING     Another tuning file, or off.
  GPURT_CACHE_DIR  Where tools and compiled shaders are kept.
"""

app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_ENVIRONMENT,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (setup, devices, build, run, validate, tune, bench):
    app.command(epilog=None if command in (setup, build) else _ENVIRONMENT)(command)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"gpurt {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    """Build GLSL templates into SPIR-V, and run models, on any Vulkan GPU.

    Start with `gpurt devices`. If something is missing, `gpurt setup` installs it. Each command has
    its own --help, with examples.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe has a narrow code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            # A file and a line of Python would tell a command's user nothing.
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            app(prog_name="gpurt")
    except (Error, OSError) as error:
        complain(str(error))
        sys.exit(1)
