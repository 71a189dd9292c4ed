"""A case's examples: the first draws that would show a fault in range, clamp or rounding."""

from dataclasses import replace

import numpy as np

from gpurt._workflows.validation.quantized.drawing import draw
from gpurt._workflows.validation.quantized.example import Example
from gpurt._workflows.validation.quantized.plan import Plan
from gpurt._workflows.validation.quantized.reference import limits, window_sums
from gpurt._workflows.validation.quantized.rounding import RULES, WRONG_TIES, Array, Rule, once

_MOST_DRAWS = 10_000


def examples(plan: Plan) -> dict[str, Example]:
    """By what each is. The case's name seeds them, and the first is the plainest."""
    rng = np.random.default_rng(list(plan.name.encode()))
    sizes = {"": plan}
    if plan.extra_batch:
        sizes[f" at batch {plan.extra_batch}"] = replace(plan, x=(plan.extra_batch, *plan.x[1:]))
    kinds = ["ordinary data", "ties"] if plan.rule else ["ordinary data"]
    return {
        kind + size: _first_telling(sized, rng, kind == "ties")
        for size, sized in sizes.items()
        for kind in kinds
    }


def _first_telling(plan: Plan, rng: np.random.Generator, ties: bool) -> Example:
    for _ in range(_MOST_DRAWS):
        example = draw(plan, rng, ties)
        want = example.expected()
        if (
            _spans(want, plan)
            and (_shows_ties(example, want) if ties else _shows_clamp(example, want))
            and (plan.op != "avg_pool2d" or _has_halves(example))
        ):
            return example
    raise AssertionError(f"{_MOST_DRAWS:,} draws gave no telling data for {plan.name}")


def _spans(want: Array, plan: Plan) -> bool:
    """Whether results lie inside the range's first and last quarters, and few on its ends."""
    low, high = plan.clamp
    inside, quarter = want[(low < want) & (want < high)], (high - low) / 4
    if plan.op != "pad" and inside.size < want.size * 3 / 4:
        return False
    return bool((inside < low + quarter).any() and (inside > high - quarter).any())


def _shows_clamp(example: Example, want: Array) -> bool:
    """Whether the ends that are not the dtype's own matter: one for every eight results."""
    (low, high), (least, most) = example.plan.clamp, limits(want.dtype)
    wider = {(least, high), (low, most)} - {(low, high)}
    shown = [clamp for clamp in wider if (example.clamped_to(clamp).expected() != want).any()]
    return len(shown) >= min(len(wider), want.size // 8)


def _shows_ties(example: Example, want: Array) -> bool:
    """Whether either step's ties matter on each side of zero, and whether rounding once does."""
    rule = example.plan.rule
    faults = [
        _only_where(sign, wrong, RULES[rule])
        for sign in set(np.sign(example.plan.reach)) - {0}
        for wrong in WRONG_TIES[rule]
    ]
    if rule == "double32":
        faults.append(once)
    return all((example.expected({**RULES, rule: fault}) != want).any() for fault in faults)


def _only_where(sign: int, wrong: Rule, right: Rule) -> Rule:
    return lambda sums, factor: np.where(sums * sign > 0, wrong(sums, factor), right(sums, factor))


def _has_halves(pool: Example) -> bool:
    """Whether a mean is a tie on each side of zero, unless every window's count is odd."""
    plan = pool.plan
    sums, counts = window_sums(pool.inputs[0], **plan.options)
    means = sums / counts
    ties = means[(means % 1 == 0.5) & (plan.clamp[0] < means) & (means < plan.clamp[1])]
    return bool((counts % 2).all()) or set(np.sign(ties)) == set(np.sign(plan.clamp)) - {0}
