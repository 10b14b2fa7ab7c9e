from tests.synclab.conftest import cli  # noqa: F401
