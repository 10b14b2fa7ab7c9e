import re
import subprocess
from pathlib import Path

from prometheus_client import generate_latest

import reference_sync
from reference_sync.telemetry import Telemetry
from tests.programs import needs

RULES = Path(reference_sync.__file__).with_name("alerts.yml")


@needs("promtool")
def test_the_alerts_fire_when_they_should():
    for words in (["check", "rules", RULES], ["test", "rules", Path(__file__).with_name("alert_cases.yml")]):
        result = subprocess.run(["promtool", *words], capture_output=True, text=True, timeout=60)
        assert result.returncode == 0, result.stdout + result.stderr


def test_the_alerts_use_metrics_that_exist():
    exposed = set(re.findall(r"^handbook_sync_\w+", generate_latest(Telemetry().registry).decode(), re.M))
    assert set() < set(re.findall(r"handbook_sync_\w+", RULES.read_text())) <= exposed
