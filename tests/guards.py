"""Runs each shipped kernel on copies of its buffers that lie between guard bytes.

The guard after the data is bound too, or a driver that clamps to the binding would hide a fault.
This holds in tests marked `guards`, and with `pytest --guards` in every one that takes a device.
"""

from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest

from gpurt._compiler.shader import Shader
from gpurt._drivers.interface import Region
from gpurt._ops.program import prepare
from tests.support import require_bindings
from tests.tripwire import with_tripwire

GUARD = np.tile(np.uint8([0xA5, 0x7F]), 2048)  # NaNs, both as float32 and as float16.


class StrayAccessError(AssertionError):
    pass


class _Pipeline(NamedTuple):
    wired: Any
    shader: Shader


def pytest_addoption(parser):
    parser.addoption("--guards", action="store_true", help="fail a kernel that leaves its buffers")


@pytest.fixture(autouse=True)
def _guards(request):
    wanted = request.config.getoption("guards") or request.node.get_closest_marker("guards")
    devices = [name for name in ("device", "vulkan_device") if name in request.fixturenames]
    if not (wanted and devices):
        yield
        return
    device = request.getfixturevalue(devices[0])
    require_bindings(5)  # The tripwire takes one.
    with guarding(device):
        yield


def pytest_configure(config):
    config.addinivalue_line("markers", "guards: always runs as under --guards")


@contextmanager
def guarding(device, *, tripwire=True):
    """A `Kernel` is left alone: it may measure its buffers, and its indices are its author's."""
    context = device._context
    driver, get, dispatch = context.driver, context.pipelines.get, context.driver.dispatch
    run = partial(_run, driver, dispatch, GUARD.size * bool(context.caps.binding_alignment))

    def pipeline(shader, constants, **options):
        if options["robust"]:
            return get(shader, constants, **options)
        # Told of no guard, the wire lets through whatever stays in the binding.
        wired = with_tripwire(shader, GUARD.size * tripwire)
        return _Pipeline(get(wired, constants, **options), shader)

    def guarded(launch, regions):
        (run if isinstance(launch.pipeline, _Pipeline) else dispatch)(launch, regions)

    def replay(stages):
        for stage in stages:
            driver.barrier()
            for launch, regions in stage:
                guarded(launch, regions)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(context.pipelines), "get", pipeline)
        for name, method in {"dispatch": guarded, "record": list, "replay": replay}.items():
            patch.setitem(vars(driver), name, method)
        prepare.cache_clear()
        try:
            yield
        finally:
            prepare.cache_clear()


def _run(driver, dispatch, margin, launch, regions):
    """`margin` is the bytes of guard before the data, where a buffer can be bound past them."""
    wired, shader = launch.pipeline
    buffers = [region for region in dict.fromkeys(regions) if not region.buffer.extent]
    sent = [np.concatenate([GUARD[:margin], data, GUARD]) for data in _read(driver, buffers)]
    sent.append(np.zeros(8, np.uint8))
    *copies, report = spare = [Region(driver.allocate(x.size), 0, x.size) for x in sent]
    try:
        _write(driver, spare, sent)
        bound = {
            region: Region(copy.buffer, margin, copy.nbytes - margin)
            for region, copy in zip(buffers, copies, strict=True)
        }
        dispatch(launch._replace(pipeline=wired), [*(bound.get(r, r) for r in regions), report])
        *found, tripped = _read(driver, spare)
    finally:
        for region in spare:
            driver.free(region.buffer)
    results = [data[margin : -GUARD.size] for data in found]
    _write(driver, buffers, results)
    spoiled = {
        region
        for region, data in zip(buffers, found, strict=True)
        if (data[:margin] != GUARD[:margin]).any() or (data[-GUARD.size :] != GUARD).any()
    }
    for binding, region in zip(shader.reflection.operands, regions, strict=True):
        if region in spoiled or tripped.view(np.uint32)[1] >> binding.binding & 1:
            raise StrayAccessError(
                f"{shader.name} {'wrote' if region in spoiled else 'reached'} outside the "
                f"{region.nbytes} bytes of binding {binding.binding} ({binding.name})."
            )


def _read(driver, regions):
    hosts = [np.empty(region.nbytes, np.uint8) for region in regions]
    driver.barrier()
    if hosts:
        driver.download(list(zip(regions, hosts, strict=True)))
    return hosts


def _write(driver, regions, hosts):
    driver.barrier()
    for region, host in zip(regions, hosts, strict=True):
        driver.upload(host, region)
    driver.barrier()
