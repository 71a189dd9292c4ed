from tests.support import dispatches, execute, require_algorithm  # noqa: F401
