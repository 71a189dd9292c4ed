"""SPIR-V as an array in a header for C and C++."""

import re
import struct

from gpurt._compiler.output_folder import BANNER

_WORDS_PER_LINE = 8


def c_identifier(variant_name: str) -> str:
    identifier = re.sub(r"\W", "_", variant_name, flags=re.ASCII) + "_spv"
    return identifier if identifier[0].isalpha() else f"shader_{identifier}"


def c_header(variant_name: str, spirv: bytes) -> str:
    identifier = c_identifier(variant_name)
    words = [f"0x{word:08x}," for (word,) in struct.iter_unpack("<I", spirv)]
    rows = (
        words[start : start + _WORDS_PER_LINE] for start in range(0, len(words), _WORDS_PER_LINE)
    )
    lines = [
        BANNER,
        f"#ifndef GPURT_{identifier}_H",
        f"#define GPURT_{identifier}_H",
        "",
        "#include <stdint.h>",
        "",
        f"static const uint32_t {identifier}[{len(words)}] = {{",
        *(f"    {' '.join(row)}" for row in rows),
        "};",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"
