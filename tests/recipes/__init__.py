"""For each template, a function that reaches a variant through the public API and checks it.

A recipe takes a random generator, and the variant's labels by the names of their axes.
"""

from contextlib import contextmanager
from dataclasses import replace

import pytest

import gpurt
from gpurt._ops.program import prepare


@contextmanager
def on_lesser_device(**capabilities):
    """Any device can run the variants that are meant for one that can do less."""
    context = gpurt.device()._context
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(context, "caps", replace(context.caps, **capabilities))
        try:
            yield
        finally:
            prepare.cache_clear()
