import pytest

from tests.acceptance.signoff.test_signoff_command import signoff, verdicts


@pytest.mark.servers
@pytest.mark.alone
def test_the_reference_is_signed_off_on_real_servers(tmp_path):
    done, result = signoff(tmp_path, "--stack=local")
    open_rows = {id: verdict for id, verdict in verdicts(result["requirements"]).items() if verdict != "pass"}
    # A machine that cannot keep the pace of the load says nothing of the sync.
    assert open_rows in ({}, {"load": "inconclusive"}), done.stderr
    assert (done.returncode, result["complete"]) == (3 if open_rows else 0, True)
