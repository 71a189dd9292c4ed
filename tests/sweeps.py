"""Marks most cases of each sweep as slow, since nearly all the tests' time goes to new pipelines.

A sweep is a test on a device with several lists of parameters. The cases that stay take the lists
side by side, the shorter ones repeating, so every value is met. Each stays on both drivers,
but a sweep of models, which own no shaders, keeps only its first under Kompute.
"""

from collections import defaultdict

import pytest

_DRIVER = "device"
_MODELS = ("onnx", "tflite")


@pytest.hookimpl(tryfirst=True)  # Before `-m` looks at the marks.
def pytest_collection_modifyitems(items):
    sweeps = defaultdict(list)
    for item in items:
        is_on_device = {_DRIVER, "vulkan_device"} & {*item.fixturenames}
        if is_on_device and hasattr(item, "callspec") and not item.get_closest_marker("slow"):
            sweeps[item.parent, item.originalname].append(item)
    for cases in sweeps.values():
        for case in _left_out(cases):
            case.add_marker("slow")


def _left_out(cases):
    sampled = cases[0].get_closest_marker("sampled")
    every = sampled.kwargs["every"] if sampled else 1
    columns = [_positions(cases, names) for names in _lists(cases[0])]
    if not columns:
        return
    columns.sort(key=max, reverse=True)
    lengths = [max(column) + 1 for column in columns[1:]]
    for case, leading, *others in zip(cases, *columns, strict=True):
        turn, between = divmod(leading, every)
        is_on_kompute = case.callspec.params.get(_DRIVER) == "kompute"
        is_repeat = turn and is_on_kompute and case.path.parent.name in _MODELS
        if between or is_repeat or others != [turn % length for length in lengths]:
            yield case


def _lists(case):
    """The names that each list of parameters fills, whether it is a mark's or a fixture's."""
    marked = [mark.args[0] for mark in case.iter_markers("parametrize")]
    lists = [
        names.replace(",", " ").split() if isinstance(names, str) else names for names in marked
    ]
    listed = {_DRIVER}.union(*lists)
    return lists + [[name] for name in case.callspec.params if name not in listed]


def _positions(cases, names):
    """Where each case's values stand in their list. Arrays cannot be compared, so by identity."""
    seen = {}
    rows = (tuple(id(case.callspec.params[name]) for name in names) for case in cases)
    return [seen.setdefault(row, len(seen)) for row in rows]
