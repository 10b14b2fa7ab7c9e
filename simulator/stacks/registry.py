"""A Schema Registry as a child process: Apicurio, in memory, through its copy of Confluent's API."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simulator.stacks.cache import built_once, cache_folder
from simulator.stacks.java import fetch_with_maven, java_home
from simulator.stacks.processes import LOOPBACK, Owner
from simulator.target import ProbeError
from simulator.target.calls import fetch

APICURIO_VERSION = "2.3.1.Final"
_JAVA_FLAGS = ("-Xmx512m", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def _fetch(folder: Path) -> None:
    artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{APICURIO_VERSION}:tar.gz:all"
    fetch_with_maven(f"Apicurio Registry {APICURIO_VERSION}", folder / "app", ["unpack", artifact])


@contextmanager
def open_registry() -> Iterator[str]:
    """Gives its URL. It starts empty, and keeps nothing."""
    (jar,) = built_once(cache_folder() / f"apicurio-{APICURIO_VERSION}", _fetch).glob("app/*-runner.jar")
    with Owner() as owner:
        folder, port = owner.folder(), owner.port()
        url = f"http://{LOOPBACK}:{port}/apis/ccompat/v6"
        settings = {"quarkus.http.host": LOOPBACK, "quarkus.http.port": port, "java.io.tmpdir": folder}
        flags = [f"-D{name}={value}" for name, value in settings.items()]
        command = [str(java_home() / "bin" / "java"), *_JAVA_FLAGS, *flags, "-jar", str(jar)]
        process = owner.child("The Schema Registry", command, folder / "registry.log", cwd=folder)

        def answers() -> bool:
            with suppress(ProbeError):
                return fetch(f"{url}/subjects", {}, 30)[0] == 200
            return False

        process.start()
        process.wait_until(answers)
        yield url
