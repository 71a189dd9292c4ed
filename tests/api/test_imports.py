"""The API loads on first use, and a service's threads may all make that use at once."""

from tests.runtime.support import run_python


def test_threads_may_be_first_to_reach_different_parts():
    done = run_python("""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-5)
        uses = ["import gpurt; gpurt.ones"] + [
            f"from gpurt.{name} import *" for name in ("nn", "quant", "fft", "layouts", "onnx")
        ]
        start = threading.Barrier(len(uses))

        def use(code):
            start.wait()
            exec(code, {})

        list(ThreadPoolExecutor(len(uses)).map(use, uses))
    """)
    assert not done.stderr
