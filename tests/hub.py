import pytest

from examples import checkpoint


def from_hub(model, *files):
    """The folder that has a model's files. Without a network or a cached copy, the test skips."""
    try:
        return checkpoint.locate(model, files, ()) if files else checkpoint.locate(model)
    except checkpoint.HubUnreachableError as error:
        pytest.skip(str(error))
