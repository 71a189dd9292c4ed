"""The free parts of a buffer."""

from bisect import bisect_left

Gaps = list[tuple[int, int]]  # Sorted starts and ends. No two touch.


def take_from_gap(gaps: Gaps, index: int, nbytes: int) -> int:
    """Takes the start of that gap, and returns its offset."""
    start, end = gaps[index]
    gaps[index : index + 1] = [(start + nbytes, end)] if start + nbytes < end else []
    return start


def add_gap(gaps: Gaps, start: int, nbytes: int) -> None:
    end = start + nbytes
    at = bisect_left(gaps, (start, end))
    if at < len(gaps) and gaps[at][0] == end:
        end = gaps.pop(at)[1]
    if at and gaps[at - 1][1] == start:
        at -= 1
        start = gaps.pop(at)[0]
    gaps.insert(at, (start, end))
