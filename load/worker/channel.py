"""Locust's channel has no login of its own. With ZeroMQ's CURVE, only holders of one key can speak or listen on it."""

import os
import secrets
from hashlib import scrypt
from pathlib import Path
from typing import Any

import zmq
from zmq.utils import z85

from simulator.core.errors import UserError
from simulator.stacks.cache import built_once, cache_folder

KEY_VARIABLE = "SYNCLAB_LOAD_KEY"
_SHORTEST_KEY = 16


def given_key() -> str:
    if len(key := os.environ.get(KEY_VARIABLE, "")) < _SHORTEST_KEY:
        raise UserError(
            f"set {KEY_VARIABLE} to one secret of at least {_SHORTEST_KEY} characters, on the leader and on each worker"
        )
    return key


def _own_key() -> str:
    """This user's on this machine, so that workers beside their master need no setting."""

    def make(folder: Path) -> None:
        folder.chmod(0o700)
        (folder / "key").write_text(secrets.token_hex(32))

    return (built_once(cache_folder() / "load-key", make) / "key").read_text()


def lock(socket: Any) -> None:
    """Before it binds or connects. CURVE never sends the master's public key, so to know that is to hold the key."""
    key = given_key() if os.environ.get(KEY_VARIABLE) else _own_key()
    secret = z85.encode(scrypt(os.fsencode(key), salt=b"synclab load", n=2**14, r=8, p=1, dklen=32))
    if socket.type == zmq.ROUTER:
        socket.curve_secretkey, socket.curve_server = secret, True
    else:
        socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
        socket.curve_serverkey = zmq.curve_public(secret)
