"""`gpurt setup`."""

from typing import Annotated

import typer

from gpurt._cli.output import say

_STATES = {"ready": "ready", "outdated": "ready, but too old for cooperative matrices"}


def setup(
    kompute: Annotated[
        bool, typer.Option("--kompute", help="Also build Kompute, into this Python environment.")
    ] = False,
) -> None:
    """Install the Vulkan parts and shader tools that are missing.

    They are the loader, a driver that runs on the CPU, the shader compiler, the validation layers
    and the SPIR-V tools. They come from conda-forge, into the cache folder, or else from apt. With
    neither, it prints the command for your system, and exits with status 1. A GPU's driver comes
    from its vendor.

    GPURT_CACHE_DIR names another cache folder.

    \b
    Examples:
      gpurt setup
      gpurt setup --kompute
    """
    from gpurt._workflows.setup.steps import set_up_kompute, set_up_toolchain

    for part, finding in set_up_toolchain(say).items():
        say(f"{part.value}: {_STATES[finding.state]}")
    if kompute:
        set_up_kompute(say)
        say("Kompute: ready")
