"""Java, and Apache Kafka's jars, which its makers publish to Maven Central."""

import os
import re
import shutil
import ssl
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from simulator.core.errors import SetupError
from simulator.stacks.cache import built_once, cache_folder, conda_package, say
from simulator.stacks.processes import Owner

KAFKA_VERSION = "4.4.0"
OLDEST_JAVA = 17
_ARTIFACTS = (f"org.apache.kafka:kafka_2.13:{KAFKA_VERSION}", f"org.apache.kafka:kafka-tools:{KAFKA_VERSION}")
_LOGGER = "org.slf4j:slf4j-simple:1.7.36"
_DEPENDENCY_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"


@cache
def java_home() -> Path:
    if found := shutil.which("java"):
        shown = subprocess.run(
            [found, "-XshowSettings:properties", "-version"], capture_output=True, text=True, timeout=60
        )
        settings = dict(re.findall(r"^ +(java\.\S+) = (.*)$", shown.stderr, re.MULTILINE))
        if float(settings.get("java.specification.version", 0)) >= OLDEST_JAVA:
            return Path(settings["java.home"])
    return conda_package("openjdk", "21", cache_folder()) / "lib" / "jvm"


def java_build() -> int:
    """A number that changes when Java is replaced."""
    return int((java_home() / "bin" / "java").stat().st_mtime)


def kafka_folder() -> Path:
    return built_once(cache_folder() / f"kafka-{KAFKA_VERSION}", _fetch_kafka)


def kafka_command(main_class: str, *java_flags: str) -> list[str]:
    """Runs one of Kafka's own programs, such as org.apache.kafka.tools.ProducerPerformance."""
    return java_command(kafka_folder(), main_class, *java_flags)


def java_command(folder: Path, main_class: str, *java_flags: str) -> list[str]:
    """With the jars that `fetch_jars` put into that folder."""
    jars = os.pathsep.join(sorted(map(str, (folder / "libs").glob("*.jar"))))
    return [
        str(java_home() / "bin" / "java"),
        "-XX:-UsePerfData",  # which would leave a file in /tmp after each kill
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *java_flags,
        "-cp",
        jars,
        main_class,
    ]


def _fetch_kafka(folder: Path) -> None:
    fetch_jars(f"Apache Kafka {KAFKA_VERSION}", folder, _ARTIFACTS)


def fetch_jars(what: str, folder: Path, artifacts: Iterable[str]) -> None:
    """Each is group:name:version, and comes with all that it needs."""
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version></dependency>"
        for group, name, version in (artifact.split(":") for artifact in (*artifacts, _LOGGER))
    )
    goal = ["copy-dependencies", "-DincludeScope=runtime"]
    fetch_with_maven(what, folder / "libs", goal, dependencies)


def fetch_with_maven(what: str, folder: Path, goal: list[str], dependencies: str = "") -> None:
    """`goal` is one of the dependency plugin's, with its flags."""
    # mvn is a shell script that calls the system's basic tools.
    environment = {"JAVA_HOME": str(java_home()), "PATH": os.pathsep.join([*os.get_exec_path(), os.defpath])}
    maven = shutil.which("mvn") or conda_package("maven", "3.9", cache_folder(), alone=True) / "bin" / "mvn"
    say(f"Fetching {what} from Maven Central into {folder.parent} (once) ...")
    with Owner() as owner:
        work = owner.folder()
        (work / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>synclab</groupId><artifactId>servers"
            f"</artifactId><version>1</version><dependencies>{dependencies}</dependencies></project>"
        )
        command = [maven, "--batch-mode", "--quiet", f"-Dmaven.repo.local={work / 'repository'}"]
        command += [f"{_DEPENDENCY_PLUGIN}:{goal[0]}", *goal[1:], f"-DoutputDirectory={folder}"]
        if java_home().is_relative_to(cache_folder()):
            environment["MAVEN_OPTS"] = f"{_trust_flags(work)} {os.environ.get('MAVEN_OPTS', '')}"
        try:
            owner.child("Maven", command, work / "maven.log", environment, cwd=work).finish(900)
        except SetupError as error:
            raise SetupError(f"cannot fetch {what} from Maven Central: {error}") from None


def _trust_flags(work: Path) -> str:
    """A Java from conda-forge knows no company's own certificate authority; give it those of this machine."""
    bundle = ssl.get_default_verify_paths().cafile
    if not bundle:
        return ""
    source, store = Path(__file__).with_name("TrustStore.java"), work / "trusted.jks"
    made = subprocess.run([java_home() / "bin" / "java", source, bundle, store], capture_output=True)
    return f"-Djavax.net.ssl.trustStore={store.name}" if made.returncode == 0 else ""
