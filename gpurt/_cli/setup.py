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
    """Install the Vulkan loader, a driver and the shader tools, where they are missing."""
    from gpurt._workflows.setup.steps import set_up_kompute, set_up_toolchain

    for part, finding in set_up_toolchain(say).items():
        say(f"{part.value}: {_STATES[finding.state]}")
    if kompute:
        set_up_kompute(say)
        say("Kompute: ready")
