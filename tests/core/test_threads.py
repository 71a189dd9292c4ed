import os
import threading
import time
import weakref

import pytest

from gpurt._core import threads
from gpurt._core.threads import computed_once, meanwhile, parallel_map
from tests.runtime.support import run_python


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 4)


@pytest.mark.parametrize("count", [0, 1, 5000])
def test_results_come_in_the_order_of_the_items(count):
    assert parallel_map(str, range(count)) == list(map(str, range(count)))


def test_the_first_item_that_fails_gives_the_error():
    with pytest.raises(KeyError, match="700"):
        parallel_map(dict.fromkeys(range(700)).__getitem__, range(5000))


def test_calls_may_nest():
    rows = parallel_map(lambda n: parallel_map(lambda k: n * k, range(9), 4), range(9), 4)
    assert rows == [[n * k for k in range(9)] for n in range(9)]


def test_nothing_is_kept_alive():
    items = [set() for _ in range(4)]
    references = [weakref.ref(item) for item in items]
    parallel_map(lambda item: item, items, 4)
    del items
    assert not any(reference() is not None for reference in references)


def test_ctrl_c_waits_for_the_items_that_have_begun_and_drops_the_rest():
    caller, begun, ended = threading.current_thread(), threading.Event(), []

    def work(item):
        if threading.current_thread() is caller:
            begun.wait()
            raise KeyboardInterrupt
        begun.set()
        time.sleep(0.05)
        ended.append(item)

    with pytest.raises(KeyboardInterrupt):
        parallel_map(work, range(1000), 2)
    assert 1 <= len(ended) < 999


def test_an_earlier_item_s_error_does_not_hide_ctrl_c():
    together = threading.Barrier(2, timeout=60)

    def fail(error):
        together.wait()
        raise error

    with pytest.raises(KeyboardInterrupt):
        parallel_map(fail, [ValueError, KeyboardInterrupt], 2)


def test_threads_that_ask_together_compute_once():
    calls, together = [], threading.Barrier(4, timeout=60)

    @computed_once
    def slow(key):
        calls.append(key)
        time.sleep(0.02)
        return [key]

    results = parallel_map(lambda _: (together.wait(), slow("a"))[1], range(4), 4)
    assert calls == ["a"]
    assert all(result is results[0] for result in results)


def test_a_head_start_runs_beside_the_caller_and_keeps_its_errors():
    begun = threading.Event()
    with meanwhile(lambda: (begun.set(), 1 / 0)):
        assert begun.wait(60)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork()")
def test_a_forked_child_gets_helpers_of_its_own():
    done = run_python("""
        import os, threading
        from gpurt._core import threads

        threads.CORES = 2
        for _ in range(2):
            together = threading.Barrier(2, timeout=60)
            print(sorted(threads.parallel_map(lambda _: together.wait(), "ab", 2)), flush=True)
            if os.fork():
                os.wait()
                break
    """)
    assert done.stdout == "[0, 1]\n" * 2
