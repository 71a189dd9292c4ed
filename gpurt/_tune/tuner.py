"""Spends a budget on a workload, a contest at a time, and keeps the winners."""

import heapq
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf, log, prod
from typing import NamedTuple

from gpurt._core.errors import OutOfMemoryError, UnsupportedError
from gpurt._core.threads import CORES
from gpurt._graph.workload import Case
from gpurt._ops.plan import Choice
from gpurt._ops.program import prepare
from gpurt._ops.tuned import named_by
from gpurt._runtime.context import Context
from gpurt._runtime.storage import require_bindable
from gpurt._runtime.tuning_file import Entry
from gpurt._runtime.warning import warn
from gpurt._tune.budget import Budget
from gpurt._tune.configurations import Configuration, configurations_of
from gpurt._tune.contest import LEAST_RUNS, Contests, Outcome
from gpurt._tune.rig import Rig
from gpurt._tune.stopwatch import Stopwatch

_BATCH = min(max(CORES, 4), 12)  # Candidates in a contest. Their pipelines are made side by side.
_SAVE_SECONDS = 0.5
_FAIR_SHARE = 0.25  # A contest that needs more of the time left waits for all the others.
_TRIED = re.compile(r"tried (\d{1,9}) of (\d{1,9})")


class Demand(NamedTuple):
    case: Case
    seconds: float  # About what one run takes.
    runs: int = 1
    first_sizes: tuple[int, ...] = ()  # Workgroups of about so many invocations are tried first.


class Search(NamedTuple):
    """How far a configuration's candidates have been tried."""

    configuration: Configuration
    candidates: list[Choice]
    tried: int


@dataclass
class Summary:
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # Each configuration's latest.
    finished: int = 0  # Cases, as are the rest.
    refused: list[tuple[Case, str]] = field(default_factory=list)
    unfinished: int = 0


class Tuner:
    def __init__(
        self,
        context: Context,
        budget: Budget,
        report: Callable[[str], None] = lambda _line: None,
        *,
        restart: bool = False,
    ) -> None:
        """With `restart`, what earlier runs tried is tried again."""
        context.tuning.save({})  # If that fails, it is better to know now.
        self._context, self._budget, self._report, self._restart = context, budget, report, restart
        self._stopwatch = Stopwatch(context)
        self._contests = Contests(self._stopwatch, budget)
        self._tried: dict[tuple[str, int], int] = {}  # By id and count of candidates.
        self._unsaved: dict[str, Entry] = {}
        self._saved_at = -inf
        self.summary = Summary()

    def measure(self, cases: Mapping[Case, int]) -> list[Demand]:
        """Times each that has something to choose. `cases` says how often each runs."""
        demands = []
        self._stopwatch.raise_clock()
        for case, runs in cases.items():
            if not self._budget.can_start(0):
                demands.append(Demand(case, inf, runs))
            elif self._next_search(case) is None:
                demands.append(Demand(case, 0, runs))
            else:
                demands.append(Demand(case, self.seconds_of(case), runs))
        return demands

    def seconds_of(self, case: Case) -> float:
        program = prepare(self._context, case.op, case.specs, case.attributes)
        return Rig(self._stopwatch, case, program).typical_seconds(program, rounds=1)

    def tune(self, demands: Sequence[Demand]) -> None:
        """The costliest comes first, and again when its next candidates are as likely to pay."""
        demands = [demand for demand in demands if self._has_room_for(demand.case)]
        queue = [(False, -_worth(demand, 0), at) for at, demand in enumerate(demands)]
        heapq.heapify(queue)
        self.summary.unfinished += len(demands)
        try:
            while queue and self._budget.can_start(0):
                waited, priority, at = heapq.heappop(queue)
                least = LEAST_RUNS * demands[at].seconds
                if not (waited or self._budget.can_start(least / _FAIR_SHARE)):
                    heapq.heappush(queue, (True, priority, at))
                elif (worth := self._attend_to(demands[at], -priority)) is not None:
                    heapq.heappush(queue, (waited, -worth, at))
        finally:
            prepare.cache_clear()
            self._save()

    def _has_room_for(self, case: Case) -> bool:
        largest = max(spec.nbytes for spec in case.specs if not spec.repeats_elements)
        try:
            require_bindable(case.op.name, largest, self._context.caps)
        except OutOfMemoryError as error:
            self.summary.refused.append((case, str(error)))
            return False
        return True

    def _attend_to(self, demand: Demand, priority: float) -> float | None:
        """What it is worth to come back, if anything."""
        try:
            if search := self._next_search(demand.case):
                if (worth := _worth(demand, search.tried)) < priority:
                    return worth
                fits = self._budget.can_start(LEAST_RUNS * demand.seconds)
                return worth if fits and self._advance(search, demand.first_sizes) else None
            self.summary.finished += 1
        except (UnsupportedError, OutOfMemoryError) as error:
            self.summary.refused.append((demand.case, str(error)))
        self.summary.unfinished -= 1
        return None

    def _next_search(self, case: Case) -> Search | None:
        """Inner choices go first, so that an algorithm meets its rivals with a good tile."""
        searches = map(self._search, reversed(configurations_of(self._context, case)))
        unfinished = (search for search in searches if search.tried < len(search.candidates))
        return min(unfinished, key=lambda search: search.tried, default=None)

    def _search(self, configuration: Configuration) -> Search:
        offer = configuration.offer
        candidates = offer.choices()[1:]
        tried = self._tried.get((offer.config_id, len(candidates)), 0)
        entry = self._context.tuning.entries.get(offer.config_id)
        if entry and not (tried or self._restart):
            found = _TRIED.search(entry.remark)
            if found and int(found[2]) == len(candidates) and named_by(entry, offer):
                tried = int(found[1])
        return Search(configuration, candidates, tried)

    def _advance(self, search: Search, first_sizes: Iterable[int]) -> bool:
        configuration, candidates, tried = search
        config_id = configuration.offer.config_id
        known = self.summary.outcomes if self._restart else self._context.tuning.entries
        leading = nearest_in_size(candidates[tried:], () if config_id in known else first_sizes)
        batch = [*dict.fromkeys([*leading, *candidates[tried : tried + _BATCH]])]
        if (outcome := self._contests.hold(configuration, batch)) is None:
            return False
        while tried < len(candidates) and candidates[tried] in batch[: outcome.tried]:
            tried += 1
        self._tried[config_id, len(candidates)] = tried
        for choice in outcome.wrong:
            warn(
                f"tune: {';'.join([config_id, *choice.fields])} differs from the default in its "
                f"result on {self._context}, so it is passed over.",
                RuntimeWarning,
            )
        remark = (
            f"{outcome.seconds * 1e6:.1f} us, default {outcome.default_seconds * 1e6:.1f} us, "
            f"tried {tried} of {len(candidates)}"
        )
        entry = Entry(outcome.winner.fields, remark)
        self._context.tuning.entries[config_id] = self._unsaved[config_id] = entry
        self.summary.outcomes[config_id] = outcome
        if self._budget.spent > self._saved_at + _SAVE_SECONDS:
            self._save()
        self._report(f"[{self._budget.spent:6.1f} s] {config_id}: {remark}")
        return True

    def _save(self) -> None:
        if self._unsaved:
            self._context.tuning.save(self._unsaved)
            self._unsaved, self._saved_at = {}, self._budget.spent


def nearest_in_size(candidates: Sequence[Choice], sizes: Iterable[int]) -> list[Choice]:
    """For each size, the most promising of the candidates whose workgroups come nearest to it."""

    def nearest(size: int) -> Choice:
        return min(candidates, key=lambda choice: abs(log(prod(choice.workgroup) / size)))

    return [*map(nearest, sizes)]


def _worth(demand: Demand, tried: int) -> float:
    """Candidates come in order of promise, so each batch gains much less than the one before."""
    return demand.runs * demand.seconds / (1 + 2 * tried / _BATCH) ** 2
