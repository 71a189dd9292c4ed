"""Finds the choices that a case offers, and lowers it with any of them."""

from collections.abc import Mapping
from typing import NamedTuple

from gpurt._core.errors import Error
from gpurt._graph.workload import Case
from gpurt._ops.plan import Choice, Offer, Plan
from gpurt._ops.program import Program, planned, program_of
from gpurt._ops.tuned import named_by
from gpurt._runtime.context import Context
from gpurt._runtime.tuning_file import Entry


class Configuration(NamedTuple):
    context: Context
    case: Case
    offer: Offer

    def program(self, choice: Choice) -> Program:
        """With the device's tuning for all the other choices that the case has."""
        plan, _ = _lowered(self.context, self.case, {self.offer.config_id: choice})
        return program_of(self.context, plan)

    def program_or_fault(self, choice: Choice) -> Program | str:
        """A driver may fail to make a pipeline that is within all its limits."""
        try:
            return self.program(choice)
        except Error as error:
            return str(error)


def configurations_of(context: Context, case: Case) -> list[Configuration]:
    """In the order that they are offered, which may depend on the tuning of those before."""
    if not _takes_random_data(case):
        return []
    _, offers = _lowered(context, case, {})
    return [Configuration(context, case, offer) for offer in offers.values()]


def current_choice(context: Context, offer: Offer) -> Choice:
    entry = context.tuning.entries.get(offer.config_id)
    return (entry and named_by(entry, offer)) or offer.default


def _takes_random_data(case: Case) -> bool:
    """Wide integers may be indices or counts, which a kernel trusts."""
    inputs = (spec for at, spec in enumerate(case.specs) if at and at not in dict(case.integers))
    if any(spec.dtype.kind != "f" and spec.dtype.itemsize > 2 for spec in inputs):
        return False
    return all(spec.size and not spec.is_image for spec in case.specs)


def _lowered(
    context: Context, case: Case, forced: Mapping[str, Choice]
) -> tuple[Plan, dict[str, Offer]]:
    offers: dict[str, Offer] = {}

    def choose(offer: Offer) -> Choice:
        offers.setdefault(offer.config_id, offer)
        if choice := forced.get(offer.config_id):  # By the way that it would come from a file.
            return named_by(Entry(choice.fields), offer) or offer.default
        return current_choice(context, offer)

    return planned(context.caps, case.op, case.specs, case.attributes, choose), offers
