"""Where the `docker` stack publishes its ports, by testcontainers' own reckoning. No engine is asked."""

import pytest
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer
from testcontainers.core.docker_client import DockerClient

from simulator.core.errors import SetupError
from simulator.stacks.docker import containers, open_docker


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


def test_no_reaper_starts_as_it_would_take_orders_on_every_address(monkeypatch):
    created = []

    def create(_, image, ports, **__):
        created.append(list(ports.values()))
        raise RuntimeError("there is no engine")

    monkeypatch.setattr(testcontainers_config, "_ryuk_disabled", False)
    monkeypatch.setattr(testcontainers_config, "_ryuk_docker_socket", "unused")
    monkeypatch.setattr(DockerClient, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(DockerClient, "create", create)
    with pytest.raises(RuntimeError, match="no engine"):
        containers()[1].start()
    assert created == [[("127.0.0.1", None)]]
