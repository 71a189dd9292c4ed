"""Oversized requests, threads, exit and fork. What may crash or hang runs in a new interpreter."""

import os

import pytest

from tests.runtime.support import run_python


def test_an_oversized_tensor_is_refused_with_its_size_and_the_limit(device):
    done = run_python("""
        import gpurt

        try:
            gpurt.zeros(2**40, gpurt.uint8)
        except gpurt.OutOfMemoryError as error:
            print(error, f"{gpurt.device().capabilities.max_binding_bytes:,}" in str(error))
        print((gpurt.ones(3) + 1).tolist())
    """)
    assert f"{2**40:,} bytes" in done.stdout
    assert done.stdout.endswith("True\n[2.0, 2.0, 2.0]\n")


def test_threads_share_a_compiled_function_whose_captures_come_and_go(device):
    done = run_python("""
        import sys
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, gpurt
        from gpurt._api import compiled

        compiled._CAPTURES_KEPT = 3
        sys.setswitchinterval(1e-5)
        host = np.arange(15, dtype="float32").reshape(5, 3)
        weight = gpurt.constant(host)
        fast = gpurt.compile(lambda x: (x + x) @ (weight + weight) + 1)

        def work(seed):
            rng = np.random.default_rng(seed)
            for _ in range(60):
                x = rng.integers(9, size=(rng.integers(1, 9), 5)).astype("float32")
                assert np.array_equal(fast(gpurt.asarray(x) + 1).numpy(), 4 * (x + 1) @ host + 1)

        list(ThreadPoolExecutor(4).map(work, range(4)))
    """)
    assert not done.stderr


def test_threads_share_a_device_and_a_compiled_function(device):
    done = run_python("""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import gpurt

        sys.setswitchinterval(1e-5)
        start, captures = threading.Barrier(4), []

        def work(k):
            start.wait()
            x, y = gpurt.zeros(5), gpurt.zeros(5)
            step = gpurt.full(5, float(k))
            for count in range(200):
                x += k
                y = add(y, step)
                assert count % 50 or y.tolist() == [k * (count + 1)] * 5
            return x.device, x.tolist() + y.tolist()

        add = gpurt.compile(lambda x, y: captures.append(1) or (x + y + y) - y)
        devices, results = zip(*ThreadPoolExecutor(4).map(work, range(4)))
        assert results == tuple([200 * k] * 10 for k in range(4)), results
        assert len(captures) == len(set(devices)) == 1
    """)
    assert not done.stderr


ENDINGS = {
    "queued work, a global and a cycle": """
        fast = gpurt.compile(lambda x: x + x + x)
        cycle = [fast(x), fast]
        cycle.append(cycle)
        for _ in range(100):
            x = x + 1
        print("ok")
    """,
    "busy daemon threads": """
        def work():
            while True:
                y = x + 1
                time.sleep(1e-4)
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
        print("ok")
    """,
    "a thread that outlives the main one": """
        def work():
            threading.main_thread().join()
            assert gpurt.compile(lambda x: x + 1)(x).tolist() == [2, 2, 2]
            print("ok")
        threading.Thread(target=work).start()
    """,
    "an exit handler that is older than the device": """
        at_exit.append(lambda: (x + 1).tolist() == [2, 2, 2] and print("ok"))
    """,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_is_quiet(device, ending):
    start = """
        import atexit, threading, time
        import gpurt

        at_exit = []
        atexit.register(lambda: [call() for call in at_exit])
        x = gpurt.ones(3)
        x + 1
    """
    done = run_python(start, ENDINGS[ending])
    assert (done.stdout, done.stderr) == ("ok\n", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork()")
def test_a_forked_child_is_told_to_spawn_and_the_parent_goes_on(device):
    done = run_python("""
        import gc, os, signal, sys, warnings
        import gpurt

        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about threads.
        fast = gpurt.compile(lambda x: x + 1)
        x = fast(gpurt.ones(3)) + 1
        if os.fork() == 0:
            signal.alarm(60)
            type(x.device._context.driver).create_pipeline = None
            attempts = [
                lambda: gpurt.ones(3) + 1,
                lambda: x.numpy(),
                lambda: fast(x),
                lambda: gpurt.compile(lambda x: x / x)(x),
                lambda: gpurt.device(x.device.index).synchronize(),
            ]
            for attempt in attempts:
                try:
                    attempt()
                except gpurt.DeviceError as error:
                    print("spawn" in str(error))
            del fast, x, attempts, attempt
            gc.collect()
            sys.exit()
        print(os.wait()[1], fast(x).tolist())
    """)
    assert (done.stdout, done.stderr) == ("True\n" * 5 + "0 [4.0, 4.0, 4.0]\n", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork()")
def test_a_child_forked_before_any_device_opens_its_own(device):
    done = run_python("""
        import os
        from gpurt import ones

        if os.fork():
            os.wait()
        print((ones(3) + 1).tolist())
    """)
    assert (done.stdout, done.stderr) == ("[2.0, 2.0, 2.0]\n" * 2, "")
