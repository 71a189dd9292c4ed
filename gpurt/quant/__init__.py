"""Quantized layers on stored integers, bit for bit as TensorFlow Lite for Microcontrollers."""

# ruff: noqa: F403
# First, so that it waits for a thread that is importing `nn`, as that does for `_api`.
from gpurt.nn import _arguments  # noqa: F401
from gpurt.quant._activations import *
from gpurt.quant._arithmetic import *
from gpurt.quant._depthwise import *
from gpurt.quant._int4 import *
from gpurt.quant._lstm import *
from gpurt.quant._pooling import *
from gpurt.quant._products import *
from gpurt.quant._requant import *

Int4.__module__ = Requant.__module__ = __name__  # noqa: F405 - Pickles name the public path.
