"""Layers for inference, with the names and arguments of `torch.nn.functional`."""

# ruff: noqa: F403
# First, so that it waits for a thread that is importing `_api`. Importing a part would not.
from gpurt import _api  # noqa: F401
from gpurt.nn._activations import *
from gpurt.nn._attention import *
from gpurt.nn._convolution import *
from gpurt.nn._dropout import *
from gpurt.nn._embedding import *
from gpurt.nn._grids import *
from gpurt.nn._lengths import *
from gpurt.nn._linear import *
from gpurt.nn._normalization import *
from gpurt.nn._padding import *
from gpurt.nn._patches import *
from gpurt.nn._pooling import *
from gpurt.nn._resizing import *
from gpurt.nn._shuffles import *
from gpurt.nn._softmax import *
from gpurt.nn._thresholds import *
