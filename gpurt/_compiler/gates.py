"""Each file is included through a gate: a file that counts in macros, and then includes it.

shaderc itself follows a cycle for ever, and files that include others twice take exponential time.
"""

import re

from gpurt._compiler.sources import MAX_INCLUDES

MAX_INCLUDE_DEPTH = 32

_FAULTS = {
    "deep": f"includes nest over {MAX_INCLUDE_DEPTH} deep",
    "many": f"#include is reached {MAX_INCLUDES:,} times, the limit",
}
_ERROR = re.compile(rf"gate-(\S+?):.*\b({'|'.join(_FAULTS)})\b.*")
_LEVELS = [f"GPURT_DEPTH_{depth}" for depth in range(MAX_INCLUDE_DEPTH)]
_BITS = [f"GPURT_COUNT_{bit}" for bit in range(MAX_INCLUDES.bit_length() - 1)]


def name_for(file: str) -> str:
    return f"gate-{file}"


def text_for(file: str) -> str:
    add_one = {bit: "".join(f"#undef {x}\n" for x in _BITS[:at]) for at, bit in enumerate(_BITS)}
    descend = {level: f'#include "{file}"\n#undef {level}\n' for level in _LEVELS}
    return _set_first_unset(add_one, "many") + _set_first_unset(descend, "deep")


def explained(message: str) -> str:
    """A compiler's message, in plain words if a gate has caused it."""
    found = _ERROR.fullmatch(message)
    return f"{found[1]}: {_FAULTS[found[2]]}; is a guard missing?" if found else message


def _set_first_unset(then: dict[str, str], fault: str) -> str:
    """The compiler carries on after an error, so the first one shuts every gate."""
    cases = "".join(f"#elif !defined {x}\n#define {x}\n{lines}" for x, lines in then.items())
    return f"#ifdef GPURT_SHUT\n{cases}#else\n#define GPURT_SHUT\n#error {fault}\n#endif\n"
