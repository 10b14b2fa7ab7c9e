import json

import pytest
from typer.testing import CliRunner

from scenarios import library
from synclab.cli import build_app
from tests.acceptance.signoff.test_signoff_command import verdicts


@pytest.mark.servers
@pytest.mark.parametrize(
    "flows",
    [
        pytest.param("aimed-city-updated", marks=pytest.mark.alone, id="with one flow"),
        pytest.param("aimed-", marks=pytest.mark.long, id="whole"),
    ],
)
def test_the_reference_is_signed_off_on_real_servers(flows, tmp_path, monkeypatch):
    files = library._files().items()
    kept = {name: file for name, file in files if name.startswith(flows) or file.parent.name != "aimed"}
    monkeypatch.setattr(library, "_files", lambda: kept)
    words = ["signoff", "--json", "--seed=1", f"--out={tmp_path}", "--stack=local"]
    done = CliRunner().invoke(build_app(words), words, catch_exceptions=False)
    result = json.loads(done.stdout)
    open_rows = {id: verdict for id, verdict in verdicts(result["requirements"]).items() if verdict != "pass"}
    # A machine that cannot keep the pace of the load says nothing of the sync.
    assert open_rows in ({}, {"load": "inconclusive"}), done.stderr
    assert (done.exit_code, result["complete"]) == (3 if open_rows else 0, True)
    assert "struck at" in str(result["requirements"])
