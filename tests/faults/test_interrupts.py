"""Ctrl-C, as real signals to a new interpreter."""

import signal

import pytest

from tests import validation
from tests.runtime.support import run_python

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no setitimer")


def test_ctrl_c_ends_a_wait_for_work_that_never_does(vulkan_device):
    done = run_python("""
        import os, signal, threading
        import pytest, gpurt
        from tests.interception import intercept
        from gpurt._drivers.vulkan.api import vk

        x = gpurt.ones(3) + 1
        with pytest.MonkeyPatch.context() as patch:
            def stall(call, device, count, fences, wait_all, nanoseconds):
                assert nanoseconds < 10**9  # Python sees a signal only when this returns.
                return vk.VK_TIMEOUT

            intercept(patch, {"vkWaitForFences": stall, "vkGetFenceStatus": lambda *_: 1})
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt):
                x.numpy()
        print(x.tolist())
    """)
    assert (done.stdout, done.stderr) == ("[2.0, 2.0, 2.0]\n", "")


def test_ctrl_c_ends_hours_of_work(device):
    done = run_python("""
        import os, signal, threading
        import gpurt

        x = gpurt.eye(512)
        (x @ x).numpy()
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            for _ in range(10**9):
                x = x @ x
        except KeyboardInterrupt:
            print(x.sum().item())
    """)
    assert (done.stdout, done.stderr) == ("512.0\n", "")


STORM = """
    import random, signal
    import numpy as np, gpurt

    def interrupt(_, frame):
        while frame:  # Python itself ignores what a finalizer raises.
            code = frame.f_code
            if code.co_name in ("__del__", "_destroy") or "weakref" in code.co_filename:
                return
            frame = frame.f_back
        raise KeyboardInterrupt

    fast = gpurt.compile(lambda x: (x + x).sum(0) + x[0])
    hosts = [np.arange(3 * n, dtype="float32").reshape(3, n) for n in (4, 1000, 3000, 9000)]
    count, counted, interrupts = gpurt.zeros(()), 0, 0

    def work(host):
        x = gpurt.asarray(host)
        assert np.array_equal(fast(x + x).numpy(), 4 * host.sum(0) + 2 * host[0])

    for host in hosts:
        work(host)
    signal.signal(signal.SIGALRM, interrupt)
    random.seed(0)
    while interrupts < INTERRUPTS:
        host = random.choice(hosts)
        count = count + 1  # Queued, and not yet submitted.
        counted += 1
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 1.5e-3))
            for _ in range(3):
                work(host)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            interrupts += 1
    assert count.item() == counted
    for host in hosts:
        work(host)
"""


@pytest.mark.parametrize("interrupts", [500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_ctrl_c_at_any_moment_loses_no_work_and_spoils_nothing(device, tmp_path, interrupts):
    log = tmp_path / "messages.txt"
    log.touch()
    watched = device.driver == "vulkan" and validation.is_installed()
    layers = validation.environment(log) if watched else {}
    assert not run_python(f"INTERRUPTS = {interrupts}", STORM, **layers).stderr
    assert log.read_text() == ""
