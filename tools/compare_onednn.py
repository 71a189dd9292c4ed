"""Compares `gpurt.layouts` on the default device with oneDNN's own reorder, for every listed tag.

    apt install libdnnl-dev gcc && python -m tools.compare_onednn

It builds against oneDNN 2, as Debian 12 has it. Whole buffers are compared, padding included.
"""

import ctypes
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import gpurt
from tests.layouts.reference import TAGS, awkward_shape, numbered

# oneDNN stores these two as if they began gOI. gpurt follows the name.
MISNAMED = {tag: tag.replace("gIO", "gOI") for tag in ("gIOhw2i8o16i2o", "gIOdhw2i8o16i2o")}

SOURCE = """
#include <dnnl.h>
#include <stdlib.h>
#define TRY(call) if ((call) != dnnl_success) abort()

const dnnl_format_tag_t formats[] = {%s};

/* Gives the number of floats in the format. With a `packed` buffer, it also fills that. */
size_t pack(int format, int rank, const dnnl_dim_t *shape, float *plain, float *packed) {
    dnnl_memory_desc_t from, to;
    TRY(dnnl_memory_desc_init_by_strides(&from, rank, shape, dnnl_f32, NULL));
    TRY(dnnl_memory_desc_init_by_tag(&to, rank, shape, dnnl_f32, formats[format]));
    if (packed) {
        dnnl_engine_t engine;
        dnnl_stream_t stream;
        dnnl_primitive_desc_t description;
        dnnl_primitive_t reorder;
        dnnl_exec_arg_t args[] = {{DNNL_ARG_FROM}, {DNNL_ARG_TO}};
        TRY(dnnl_engine_create(&engine, dnnl_cpu, 0));
        TRY(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
        TRY(dnnl_memory_create(&args[0].memory, &from, engine, plain));
        TRY(dnnl_memory_create(&args[1].memory, &to, engine, packed));
        TRY(dnnl_reorder_primitive_desc_create(&description, &from, engine, &to, engine, NULL));
        TRY(dnnl_primitive_create(&reorder, description));
        TRY(dnnl_primitive_execute(reorder, stream, 2, args));
        TRY(dnnl_stream_wait(stream));
    }
    return dnnl_memory_desc_get_size(&to) / sizeof(float);
}
"""


class OneDnn:
    def __init__(self, folder: Path) -> None:
        header = _cc("#include <dnnl.h>", "-E")
        self.tags = [tag for tag in TAGS if re.search(rf"\bdnnl_{tag}\b", header)]
        path = folder / "oracle.so"
        source = SOURCE % ", ".join(f"dnnl_{tag}" for tag in self.tags)
        _cc(source, "-shared", "-fPIC", "-ldnnl", "-o", str(path))
        self._library = ctypes.CDLL(str(path))
        self._library.pack.restype = ctypes.c_size_t
        self._library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
        self.version = ".".join(map(str, self._library.dnnl_version()[:3]))

    def pack(self, x: np.ndarray, tag: str) -> np.ndarray:
        shape = np.array(x.shape, np.int64)
        arguments = self.tags.index(tag), x.ndim, shape.ctypes, x.ctypes
        packed = np.full(self._library.pack(*arguments, None), np.nan, np.float32)
        self._library.pack(*arguments, packed.ctypes)
        return packed


def _cc(source: str, *options: str) -> str:
    command = ["cc", "-x", "c", "-", *options]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}\nThis needs the header and the library of oneDNN 2.")
    return done.stdout


def agree(onednn: OneDnn, name: str, tag: str) -> bool:
    """Whether oneDNN's format `name` is gpurt's `tag`, both ways."""
    x = numbered(awkward_shape(tag))
    theirs, ours = onednn.pack(x, name), gpurt.layouts.pack(gpurt.asarray(x), tag).numpy()
    return np.array_equal(ours, theirs) and np.array_equal(
        gpurt.layouts.unpack(gpurt.asarray(theirs), tag, x.shape).numpy(), x
    )


def main() -> int:
    with TemporaryDirectory() as folder:
        onednn = OneDnn(Path(folder))
    differing = [tag for tag in onednn.tags if not agree(onednn, tag, tag)]
    explained = [tag for tag in differing if agree(onednn, tag, MISNAMED.get(tag, tag))]
    print(f"oneDNN {onednn.version} against {gpurt.device()}")
    print(f"identical: {len(onednn.tags) - len(differing)} of {len(TAGS)}")
    print("not in oneDNN:", *(tag for tag in TAGS if tag not in onednn.tags))
    print("stored by oneDNN as gOI:", *explained)
    print("otherwise different:", *[tag for tag in differing if tag not in explained] or ["none"])
    return differing != explained


if __name__ == "__main__":
    sys.exit(main())
