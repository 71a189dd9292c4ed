import json
from itertools import pairwise

import numpy as np

from gpurt._runtime.profiling import Event
from gpurt._workflows.profiles import costs, write_trace


def test_costs_are_summed_and_ranked():
    spans = [("a", 0, 5), ("b", 5, 8), ("a", 20, 4), ("c", 30, 0)]
    events = [Event(kernel, None, (1, 1, 1), *span) for kernel, *span in spans]
    assert costs(events, lambda event: event.kernel) == [("a", 9, 2), ("b", 8, 1), ("c", 0, 1)]


def test_slices_that_touch_do_not_overlap_in_microseconds(tmp_path, rng):
    spans = list(pairwise(np.cumsum(rng.integers(1, 10**7, 500)).tolist()))
    origin = 'a "node"\n\\'
    write_trace(tmp_path / "t", [Event("k", origin, (2, 1, 1), a, b - a) for a, b in spans], "gpu")
    slices = [x for x in json.loads((tmp_path / "t").read_text())["traceEvents"] if x["ph"] == "X"]
    assert all(x["ts"] + x["dur"] <= after["ts"] for x, after in pairwise(slices))
    got = [(x["ts"], x["ts"] + x["dur"]) for x in slices]
    np.testing.assert_allclose(got, np.array(spans) / 1000, rtol=0, atol=0.002)
    assert slices[0]["args"] == {"node": origin, "workgroups": [2, 1, 1]}
