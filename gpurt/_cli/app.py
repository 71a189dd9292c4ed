"""The command line's entry point. Commands import what they need when they run, to start fast."""

import sys
import warnings

import typer

from gpurt._cli.bench import bench
from gpurt._cli.build import build
from gpurt._cli.devices import devices
from gpurt._cli.output import complain, warn
from gpurt._cli.run import run
from gpurt._cli.setup import setup
from gpurt._cli.tune import tune
from gpurt._cli.validate import validate
from gpurt._core.errors import Error

app = typer.Typer(
    help="Build GLSL templates into SPIR-V and run them on any Vulkan GPU.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (setup, devices, build, run, validate, tune, bench):
    app.command()(command)


def main() -> None:
    try:
        with warnings.catch_warnings():
            # A file and a line of Python would tell a command's user nothing.
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            app(prog_name="gpurt")
    except (Error, OSError) as error:
        complain(str(error))
        sys.exit(1)
