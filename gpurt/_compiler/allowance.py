"""What one rendering of a template may spend, in steps, time and memory."""

from collections.abc import ItemsView, KeysView, ValuesView
from contextvars import ContextVar
from time import thread_time
from typing import TypeVar

from jinja2.exceptions import SecurityError

from gpurt._compiler.growth import ITEM_BYTES
from gpurt._core.text import MAX_TEXT_BYTES

MAX_STEPS = 1_000_000
MAX_CPU_SECONDS = 5
MAX_TOTAL_BYTES = 256 << 20
MAX_INTEGER_BITS = 4096

_T = TypeVar("_T")


class Allowance:
    def __init__(self) -> None:
        self._steps, self._bytes = MAX_STEPS, MAX_TOTAL_BYTES
        self._deadline = thread_time() + MAX_CPU_SECONDS

    def step(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise SecurityError(f"a template may make at most {MAX_STEPS:,} iterations and calls")
        self.check_time()

    def pay_for(self, value: _T) -> _T:
        self._bytes -= checked_size(value)
        if self._bytes < 0:
            raise SecurityError(
                f"a template may make at most {MAX_TOTAL_BYTES >> 20} MiB of text and lists in all"
            )
        self.check_time()
        return value

    def check_time(self) -> None:
        if thread_time() > self._deadline:
            raise SecurityError(f"a template may take at most {MAX_CPU_SECONDS} s to render")


current: ContextVar[Allowance] = ContextVar("allowance")


def checked_size(value: object) -> int:
    """Of its text. That is quick to find, as the value's parts were checked as they were made."""
    size = 0
    if isinstance(value, str):
        size = len(value)
    elif isinstance(value, int):
        check_bits(value.bit_length())
    elif isinstance(value, list | tuple | dict | ItemsView | KeysView | ValuesView):
        size = len(value) * ITEM_BYTES
        for item in value.items() if isinstance(value, dict) else value:
            size += len(repr(item))
            if size > MAX_TEXT_BYTES:
                break
    check_size(size)
    return size


def check_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise SecurityError(
            f"a template may render at most {MAX_TEXT_BYTES >> 20} MiB, and make no larger value"
        )


def check_bits(bits: int) -> None:
    if bits > MAX_INTEGER_BITS:
        raise SecurityError(f"an integer may have at most {MAX_INTEGER_BITS} bits")
