"""Tries a few of a configuration's candidates against the best that is known."""

from collections.abc import Mapping, Sequence
from statistics import median
from time import perf_counter
from typing import NamedTuple

from gpurt._core.errors import OutOfMemoryError
from gpurt._core.threads import parallel_map
from gpurt._ops.plan import Choice
from gpurt._ops.program import Program
from gpurt._tune.budget import Budget
from gpurt._tune.configurations import Configuration, current_choice
from gpurt._tune.rig import Rig
from gpurt._tune.stopwatch import Stopwatch

_HOPELESS = 1.3  # A candidate whose first time is this many times the best gets no other.
_FINALISTS = 2
_HEATS_SECONDS = 2.0  # Candidates after that wait for another contest, so that results come often.
# To win, a candidate must take less than this share of the time, in all rounds but one.
_CLEAR_LEAD = 0.98
_FEW_ROUNDS, _MANY_ROUNDS, _MANY_ROUNDS_BELOW = 5, 9, 2e-3
_CANDIDATE_RUNS = 6  # Its check and its timing are expected to last as long as this many runs.
# How many runs a contest needs time for, to be worth starting.
LEAST_RUNS = 3 + 2 * _CANDIDATE_RUNS + 3 * _FEW_ROUNDS


class Outcome(NamedTuple):
    winner: Choice
    seconds: float
    default_seconds: float
    tried: int  # Of the candidates, from the first.
    wrong: list[Choice]


class Contests:
    def __init__(self, stopwatch: Stopwatch, budget: Budget) -> None:
        self._stopwatch, self._budget = stopwatch, budget
        self._pipeline_seconds = 0.0  # How long making a program has taken of late.

    def hold(self, configuration: Configuration, candidates: Sequence[Choice]) -> Outcome | None:
        """None if there was no time for any."""
        default = configuration.offer.default
        holder = current_choice(configuration.context, configuration.offer)
        made = self._programs(configuration, [*dict.fromkeys([default, holder, *candidates])])
        programs = {choice: x for choice, x in made.items() if isinstance(x, Program)}
        if default not in programs or not self._budget.can_start(0):
            return None
        self._stopwatch.raise_clock()
        rig = Rig(self._stopwatch, configuration.case, programs[default])
        seconds = rig.calibrate()
        if holder != default and not (holder in programs and rig.is_right(programs[holder])):
            holder = default
        seeded = {choice: programs[choice] for choice in (holder, default)}
        times, wrong, tried = self._heats(rig, made, seeded, candidates, seconds)
        finalists = sorted(times, key=times.__getitem__)[:_FINALISTS]
        entrants = seeded | {choice: programs[choice] for choice in finalists}
        rounds = _MANY_ROUNDS if seconds < _MANY_ROUNDS_BELOW else _FEW_ROUNDS
        rounds = rounds if len(entrants) > 1 else 1
        if not (tried and self._budget.can_finish(rounds * len(entrants) * seconds)):
            return None
        final = dict(zip(entrants, rig.seconds([*entrants.values()], rounds), strict=True))
        winner = winner_of(final, holder, default)
        return Outcome(winner, median(final[winner]), median(final[default]), tried, wrong)

    def _programs(
        self, configuration: Configuration, choices: Sequence[Choice]
    ) -> dict[Choice, Program | str]:
        """Those that there is time to make."""

        def make(choice: Choice) -> Program | str | None:
            if not self._budget.can_start(self._pipeline_seconds):
                return None
            start = perf_counter()
            program = configuration.program_or_fault(choice)
            self._pipeline_seconds = max(0.9 * self._pipeline_seconds, perf_counter() - start)
            return program

        return {c: x for c, x in zip(choices, parallel_map(make, choices), strict=True) if x}

    def _heats(
        self,
        rig: Rig,
        made: Mapping[Choice, Program | str],
        seeded: Mapping[Choice, Program],
        candidates: Sequence[Choice],
        seconds: float,
    ) -> tuple[dict[Choice, float], list[Choice], int]:
        """The times of the promising candidates, the wrong ones, and how many were tried."""
        times: dict[Choice, float] = {}
        wrong: list[Choice] = []
        to_beat = min(rig.typical_seconds(program, rounds=1) for program in seeded.values())
        seen = [rig.repeated_steps(program) for program in seeded.values()]
        longest, final = _CANDIDATE_RUNS * seconds, _FEW_ROUNDS * (2 + _FINALISTS) * seconds
        until = perf_counter() + _HEATS_SECONDS
        for tried, choice in enumerate(candidates):
            in_time = self._budget.can_start(longest + final) and perf_counter() < until
            if not (in_time and choice in made):
                return times, wrong, tried
            program, start = made[choice], perf_counter()
            if isinstance(program, str) or (steps := rig.repeated_steps(program)) in seen:
                continue
            seen.append(steps)
            try:
                if not rig.is_right(program):
                    wrong.append(choice)
                elif (first := rig.typical_seconds(program, rounds=1)) < _HOPELESS * to_beat:
                    times[choice] = min(first, rig.typical_seconds(program, rounds=1))
            except OutOfMemoryError:
                pass  # Its scratch does not fit, so it loses.
            longest = max(longest, perf_counter() - start)
        return times, wrong, len(candidates)


def winner_of(rounds: Mapping[Choice, Sequence[float]], holder: Choice, default: Choice) -> Choice:
    """The holder stays unless it is clearly beaten, and is dropped if it is no better than none."""

    def beats(one: Choice, other: Choice) -> bool:
        pairs = zip(rounds[one], rounds[other], strict=True)
        losses = sum(a >= _CLEAR_LEAD * b for a, b in pairs)
        return losses <= 1 and median(rounds[one]) < _CLEAR_LEAD * median(rounds[other])

    if median(rounds[holder]) >= median(rounds[default]):
        holder = default
    better = (choice for choice in rounds if beats(choice, holder) and beats(choice, default))
    return min(better, key=lambda choice: median(rounds[choice]), default=holder)
