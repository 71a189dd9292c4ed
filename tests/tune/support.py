"""An op whose candidates have known times and faults."""

import gpurt
from gpurt._ops.copying import copy_into, packed
from gpurt._ops.plan import Choice, Op
from gpurt._ops.program import prepare
from gpurt._runtime.tuning import Tuning


def reload_tuning(monkeypatch):
    """As in a new process."""
    context = gpurt.device()._context
    monkeypatch.setattr(context, "tuning", Tuning(context.tuning._heading))
    prepare.cache_clear()
    return context.tuning


def way(copies, fault="none", threads=64):
    return Choice((threads, 1, 1), (("copies", copies), ("fault", fault)))


def _lower_relay(plan, out, x, *, ways):
    config_id = f"relay_{x.spec.size}"
    options = dict(plan.choose(config_id, ways[0], lambda: ways[1:]).options)
    for _ in range(options["copies"] - 1):
        x = packed(plan, x)
    if options["fault"] == "short":
        out, x = (each.view(each.spec._replace(shape=(x.spec.size - 1,))) for each in (out, x))
    if options["fault"] == "stuck":
        x = x.view(x.spec._replace(strides=(0,)))
    copy_into(plan, out, x)
    plan.takes_any_threads = False


# Copies a vector, by way of other copies. The first of `ways` is its default.
RELAY = Op("relay", lambda x, ways: x, _lower_relay)
