from tests.support import dispatches, execute  # noqa: F401
