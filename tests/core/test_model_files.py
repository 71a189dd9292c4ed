import pytest

from gpurt._core.errors import ModelError
from gpurt._core.model_files import opened


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "no model file"), (".", "Cannot read"), ("a\0b", "content as bytes")],
)
def test_a_path_that_leads_to_no_model_is_named(tmp_path, name, message):
    with pytest.raises(ModelError, match=message):
        opened(tmp_path / name)
