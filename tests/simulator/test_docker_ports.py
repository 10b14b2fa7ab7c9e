"""Where the `docker` stack publishes its ports, by testcontainers' own reckoning. No engine is asked."""

import pytest
from testcontainers.core.docker_client import DockerClient

from simulator.stacks.docker import containers, loopback_reaches


@pytest.mark.parametrize(
    ("host", "in_container", "shared_network", "loopback"),
    [
        ("localhost", False, None, True),
        ("docker", True, None, False),  # docker-in-docker as a service beside the job
        ("172.17.0.1", True, None, False),  # the host's socket, mounted
        ("localhost", True, None, False),  # reached through the containers' gateway
        ("localhost", True, "shared", True),  # reached at the containers' own addresses
    ],
)
def test_ports_are_on_loopback_wherever_that_can_be_reached(
    monkeypatch, host, in_container, shared_network, loopback
):
    monkeypatch.setattr("testcontainers.core.utils.inside_container", lambda: in_container)
    monkeypatch.setattr(DockerClient, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(DockerClient, "host", lambda _: host)
    monkeypatch.setattr(DockerClient, "find_host_network", lambda _: shared_network)
    made = containers(on_loopback=loopback_reaches(DockerClient()))
    assert {binding for each in made for binding in each.ports.values()} == {
        ("127.0.0.1", None) if loopback else None
    }
