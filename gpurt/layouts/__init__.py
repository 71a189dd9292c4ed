"""Memory layouts, named by tags such as `nChw4c`.

A tag is one letter for each axis, slowest first, and then any blocks: a size and an axis's letter.
oneDNN's spelling, TVM's (`NCHW4c`), abstract tags (`aBcd4b`) and the name `NC4HW4` are all read.
Shapes are in logical order whatever the tag, so `nhwc` goes with the shape (N, C, H, W).
"""

# First, so that it waits for a thread that is importing `_api`. Importing a part would not.
from gpurt import _api  # noqa: F401
from gpurt._core.layout import Layout
from gpurt.layouts._reordering import pack, parse, reorder, unpack

__all__ = ["Layout", "pack", "parse", "reorder", "unpack"]

Layout.__module__ = __name__  # Pickles name the public path.
