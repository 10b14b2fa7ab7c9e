"""Who gets onto the channel between locust's master and its workers, and what goes over it."""

import os
import subprocess
import sys
from urllib.request import urlopen

import msgspec
import pytest

from load.driver.swarm import LOCUSTFILE, read_address
from load.worker.link import TargetAccess, link_to
from load.worker.plan import Plan
from simulator.core.errors import UserError
from simulator.stacks.processes import Owner, listening
from simulator.target import RunNamespace, Site, reference_target
from tests.synclab.test_replay_command import event

# In a process of its own, as importing locust patches it. A worker with no key, one with another key and one with
# the master's each greet the master.
GREETINGS = """
import os, runpy, sys
from locust.rpc import Message, rpc, zmqrpc

plain = zmqrpc.BaseSocket.__init__
runpy.run_path(sys.argv[1])
master, key, locked = rpc.Server("127.0.0.1", 0), os.environ["SYNCLAB_LOAD_KEY"], zmqrpc.BaseSocket.__init__
workers = []
for name, init, own_key in (("keyless", plain, ""), ("wrong", locked, key * 2), ("right", locked, key)):
    zmqrpc.BaseSocket.__init__, os.environ["SYNCLAB_LOAD_KEY"] = init, own_key
    workers.append(rpc.Client("127.0.0.1", master.port, name))
    workers[-1].send(Message("client_ready", None, name))
heard = []
while "right" not in heard or master.socket.poll(200):
    heard.append(master.recv_from_client()[0])
print(*heard, flush=True)
os._exit(0)
""".strip()


def test_only_a_worker_with_the_master_s_key_is_heard():
    env = os.environ | {"SYNCLAB_LOAD_KEY": "a key of our own, for this test"}
    command = [sys.executable, "-c", GREETINGS, LOCUSTFILE]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["right"], done.stderr


@pytest.mark.parametrize("key", ["", "short"])
def test_an_address_of_another_machine_needs_a_long_key(monkeypatch, key):
    monkeypatch.setenv("SYNCLAB_LOAD_KEY", key)
    with pytest.raises(UserError, match="SYNCLAB_LOAD_KEY"):
        read_address("--join", "leader.example:5557")


def test_a_worker_gets_the_run_s_ids_and_codes_as_plain_data():
    target = reference_target().at(Site("kafka.example:9092", ""))
    leader = RunNamespace({("country", "Alpha2", "QM")}, target.contract)
    first = leader.outward(estonia := event("ee", "Estonia", Alpha2="EE"))
    sent = msgspec.json.encode(link_to(target, leader, Plan(10, 1), 2))
    assert first.key in sent
    _, wire = msgspec.json.decode(sent, type=TargetAccess).open()
    assert wire.namespace.outward(estonia) == first
    assert wire.namespace.own_record("country", msgspec.json.decode(first.value)["Payload"])["Alpha2"] == "EE"


def test_a_request_to_the_web_ui_names_no_file(tmp_path):
    with Owner() as owner:
        port = owner.port()
        command = [
            sys.executable,
            "-m",
            "locust",
            "-f",
            LOCUSTFILE,
            f"--web-port={port}",
            "--target=ours.toml",
        ]
        locust = owner.child("locust", command, tmp_path / "locust.log", cwd=tmp_path)
        locust.start()
        locust.wait_until(lambda: listening(port))
        urlopen(f"http://127.0.0.1:{port}/swarm", b"user_count=1&spawn_rate=1&target=theirs.toml", 60).close()
        locust.wait_until(lambda: "/ERROR/" in locust.tail())
    assert ("ours.toml" in locust.tail(), "theirs.toml" in locust.tail()) == (True, False)
