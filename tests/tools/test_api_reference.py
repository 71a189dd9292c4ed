"""The reference is current. So a change to a public name or signature shows in its diff."""

import pytest

pytest.importorskip("onnx")

from tools import api_reference


def test_the_page_is_current():
    assert api_reference.PAGE.read_text("utf-8") == api_reference.page(), (
        "Run `python -m tools.api_reference`. Programs depend on the names and signatures that "
        "the page lists, so its diff may add to them, but must not change or remove one."
    )
