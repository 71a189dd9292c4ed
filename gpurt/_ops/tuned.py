"""Answers a lowering's offers from a device's tuning."""

import re
from collections.abc import Mapping, Sequence

from gpurt._core.spec import Spec
from gpurt._ops.plan import Choice, Offer, Plan, dtype_label, most_threads, shape_label
from gpurt._runtime.tuning import Tuning
from gpurt._runtime.tuning_file import Entry

_WORKGROUP_SIZES = 128, 64, 512, 256, 32


def tuned_choice(tuning: Tuning, offer: Offer) -> Choice:
    """An entry only ever picks among the candidates, so no file can make a result wrong."""
    if entry := tuning.entries.get(offer.config_id):
        if choice := named_by(entry, offer):
            tuning.used.add(offer.config_id)
            return choice
        tuning.reject(offer.config_id)
    return offer.default


def named_by(entry: Entry, offer: Offer) -> Choice | None:
    """An entry may leave options out, as it does those that were added after it was written."""
    if entry.fields == offer.default.fields:
        return offer.default
    workgroup, options = entry.fields[:3], set(entry.fields[3:])
    fitting = (
        choice
        for choice in offer.choices()
        if (fields := choice.fields)[:3] == workgroup and options.issubset(fields)
    )
    return min(fitting, key=lambda choice: len(choice.options), default=None)


def as_before(chosen: Mapping[str, Choice], offer: Offer) -> Choice:
    """For lowering again with other `plan.threads`, which the candidates may have as their size."""
    options = chosen.get(offer.config_id, offer.default).options
    return next((x for x in offer.choices() if x.options == options), offer.default)


def threads_offer(plan: Plan, specs: Sequence[Spec]) -> Offer:
    """The size of a workgroup, for an op whose kernels all take `plan.threads`."""
    name = "_".join(re.findall(r"[A-Za-z0-9]+", plan.op))
    shapes = dict.fromkeys(shape_label(spec.shape) for spec in specs[:3])
    most = most_threads(plan.caps)
    return Offer(
        "_".join([name, dtype_label(specs[0].dtype), *shapes, "workgroup"]),
        Choice((plan.threads, 1, 1)),
        lambda: (Choice((size, 1, 1)) for size in _WORKGROUP_SIZES if size <= most),
    )
