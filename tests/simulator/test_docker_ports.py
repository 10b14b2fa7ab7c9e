"""Where the `docker` stack publishes its ports, by testcontainers' own reckoning. No engine is asked."""

import pytest
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

from simulator.core.errors import SetupError
from simulator.stacks.docker import open_docker


@pytest.mark.parametrize(
    ("host", "in_container", "shared_network", "loopback"),
    [
        ("localhost", False, None, True),
        ("build.example", False, None, False),  # a remote engine
        ("docker", True, None, False),  # docker-in-docker as a service beside the job
        ("172.17.0.1", True, None, False),  # the host's socket, mounted
        ("localhost", True, None, False),  # reached through the containers' gateway
        ("localhost", True, "shared", True),  # reached at the containers' own addresses
    ],
)
def test_ports_are_on_loopback_or_no_container_starts(
    monkeypatch, host, in_container, shared_network, loopback
):
    monkeypatch.setattr("testcontainers.core.utils.inside_container", lambda: in_container)
    monkeypatch.setattr(DockerClient, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(DockerClient, "host", lambda _: host)
    monkeypatch.setattr(DockerClient, "find_host_network", lambda _: shared_network)
    monkeypatch.setattr("simulator.stacks.docker.engine_problem", lambda: None)
    published = []

    def start(container):
        published.extend(container.ports.values())
        if len(published) == 2:
            raise RuntimeError("there is no engine")

    monkeypatch.setattr(DockerContainer, "__enter__", start)
    monkeypatch.setattr(DockerContainer, "__exit__", lambda *_: None)
    with pytest.raises(SetupError, match="no engine" if loopback else "--stack local"), open_docker(None):
        pass
    assert published == [("127.0.0.1", None)] * (2 if loopback else 0)
