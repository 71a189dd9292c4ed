"""`gpurt devices`."""

import json
from dataclasses import asdict
from typing import Annotated, Any

import typer

from gpurt._cli.output import say
from gpurt._core.capabilities import Adapter


def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")] = False,
) -> None:
    """List the Vulkan devices, and what each can do.

    The default is a discrete GPU before an integrated one, and the CPU last. What a device can do
    depends on the driver.

    \b
    Examples:
      gpurt devices
      GPURT_DRIVER=kompute gpurt devices --json
    """
    from gpurt._runtime import selection

    driver = selection.driver_name(None)
    found = selection.adapters(driver)
    default = selection.choose(found, selection.requested_device(None))
    if as_json:
        say(json.dumps([_record(a, driver, a is default) for a in found], indent=2))
    else:
        say("\n\n".join(_describe(a, driver, a is default) for a in found))


def _record(adapter: Adapter, driver: str, default: bool) -> dict[str, Any]:
    record = asdict(adapter)
    record["capabilities"]["features"] = sorted(adapter.capabilities.features)
    return record | {"driver": driver, "default": default}


def _describe(adapter: Adapter, driver: str, default: bool) -> str:
    caps = adapter.capabilities
    major, minor = caps.vulkan_version
    matrices = [
        f"{', '.join('x'.join(map(str, shape)) for shape in shapes)} ({dtype})"
        for dtype, shapes in (("float16", caps.matrix_shapes), ("int8", caps.int8_matrix_shapes))
        if shapes
    ]
    rows = {
        "kind": caps.kind,
        "driver": f"{driver}, on version {adapter.driver_version} with Vulkan {major}.{minor}",
        "memory": f"{caps.memory_bytes >> 20:,} MiB; {caps.max_binding_bytes >> 20:,} MiB a tensor",
        "workgroups": f"{caps.max_invocations} invocations, in subgroups of {caps.subgroup_size}; "
        f"{caps.max_shared_bytes >> 10} KiB shared; {caps.max_push_bytes} bytes of push constants",
        "matrices": "; ".join(matrices) or "none",
        "features": ", ".join(sorted(caps.features)) or "none",
    }
    title = f"{adapter.index}: {adapter.name}{' (default)' if default else ''}"
    return "\n".join([title, *(f"  {name:<11}{value}" for name, value in rows.items())])
