"""Real servers for the tests marked `servers`. They fail, and never skip, where Kafka cannot be had."""

import pytest


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """Other tests use it too: take a `share`, and do not stop its servers."""
    from simulator.stacks import open_stack

    with open_stack("local", tmp_path_factory.mktemp("stack")) as opened:
        yield opened


@pytest.fixture
def share(stack):
    """An empty database and a topic prefix."""
    with stack.share(prefixed=True) as taken:
        yield taken


@pytest.fixture(scope="session")
def live_worlds(stack, tmp_path_factory):
    """The reference, with retries short enough to wait out."""
    from simulator.live import LiveWorlds
    from simulator.target import reference_target

    with LiveWorlds(stack, reference_target(quick_retries=True), tmp_path_factory.mktemp("sync")) as worlds:
        yield worlds
