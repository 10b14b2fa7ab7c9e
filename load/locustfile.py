"""Locust's view of a load run. `synclab load` starts it, and so can plain `locust`; see docs/load.md.

Each worker runs one user, which is a whole open-loop generator. The lag of each handbook is reported as
the response time of a request of type LAG. Only locust may import this file: that patches the process.
"""

import logging
import math
import secrets
import time
from argparse import ArgumentTypeError
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

import gevent
import msgspec
from gevent.event import Event
from locust import LoadTestShape, User, events, runners, task
from locust.argument_parser import LocustArgumentParser
from locust.env import Environment
from locust.rpc.zmqrpc import BaseSocket
from locust.runners import MasterRunner, WorkerRunner

from load.worker.channel import lock
from load.worker.events import read_profile
from load.worker.ledger import Ends, Ledger, Page, collect, post
from load.worker.link import Order, link_to
from load.worker.plan import LoadShape, read_plan, read_seconds
from load.worker.share import Worker
from load.worker.stopwatch import Timing
from simulator.core.errors import UserError
from simulator.core.handbooks import PLURAL
from simulator.core.waiting import wait_for
from simulator.stacks.processes import LOOPBACK

log = logging.getLogger("synclab")
hooks: Any = events  # locust gives them no types
# Setting a worker up blocks its heartbeat, on a busy machine for longer than the usual 3 s.
runners.HEARTBEAT_LIVENESS = max(runners.HEARTBEAT_LIVENESS, 30)
_open_socket: Any = BaseSocket.__init__


def open_locked_socket(self: BaseSocket, *arguments: Any) -> None:
    _open_socket(self, *arguments)
    lock(self.socket)


BaseSocket.__init__ = open_locked_socket  # type: ignore[method-assign]  # locust has no hook for it


def _not_empty(text: str) -> str:
    if not text:
        raise ArgumentTypeError("is empty: give it a value, or leave it out")
    return text


def add_options(parser: LocustArgumentParser, **_: Any) -> None:
    parser.set_defaults(web_host=LOOPBACK, master_bind_host=LOOPBACK)
    add = parser.add_argument  # the traffic is named by locust's own --profile
    add("--rate", type=float, default=100, help="Events a second, over all workers")
    add("--duration", default="30s", help="How long to send")
    add("--warm-up", default="", help="The first part of the duration, left out of the lag")
    add("--shape", choices=[shape.value for shape in LoadShape], default=LoadShape.steady.value)
    add("--seed", default="", help="Repeat an earlier run's traffic")
    add("--linger", default="10s", help="How long to go on watching once nothing more arrives")
    add("--target", type=_not_empty, include_in_web_ui=False, help="A target file; else the reference")
    add("--ledger", default="", include_in_web_ui=False, help="Set by `synclab load`")


class Conductor(LoadTestShape):
    """On the master: hands out the shards, starts them together, and knows when all have ended."""

    runner: Any

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._opened = ExitStack()
        self._workers = self._ready = self._done = 0
        self._ledger: Ledger | None = None  # of `synclab load`

    def listen(self) -> None:
        # A request to the web UI can set any option, even one that it does not show. It must not name files.
        options = self.runner.environment.parsed_options
        self._target_file, self._ledger_folder = options.target, options.ledger
        self.runner.register_message("ready", self._on_ready)
        self.runner.register_message("done", self._on_done)
        self.runner.register_message("page", self._on_page)
        hooks.test_stop.add_listener(self._close)
        hooks.quitting.add_listener(self._close)

    def tick(self) -> tuple[int, float] | None:
        if not self._workers:
            self._begin()
        if isinstance(self.runner, MasterRunner) and self.runner.worker_count < self._workers:
            self._fail("a worker has gone")
        if self._done < self._workers:
            return self._workers, 100
        self._close()
        return None

    def _begin(self) -> None:
        runner = self.runner
        clients = (
            [client.id for client in runner.clients.ready] if isinstance(runner, MasterRunner) else [None]
        )
        self._workers, self._ready, self._done = len(clients), 0, 0
        try:
            order = msgspec.msgpack.encode(self._order())
        except (UserError, ValueError, OSError) as error:
            self._fail(str(error))
            return
        for number, client in enumerate(clients):
            runner.send_message("order", {"order": order, "shard": (number, self._workers)}, client)

    def _close(self, **_: Any) -> None:
        if self._done < self._workers:
            self._fail("the run was stopped before its end")
        self._workers = 0
        self._opened.close()

    def _order(self) -> Order:
        options: Any = self.runner.environment.parsed_options
        options.target, options.ledger = self._target_file, self._ledger_folder
        if options.ledger:
            self._ledger = Ledger(Path(options.ledger), self._workers)
            return collect(Path(options.ledger, "order"), Order)

        # Slow to import, and of no use to a worker.
        from acceptance.engine.running import Subject
        from load.driver.trial import claim_records, open_rig, open_servers

        read_seconds("--linger", options.linger)
        profile = read_profile(self.runner.environment.profile or "realistic")
        seed = int(options.seed or secrets.randbelow(1_000_000))
        plan = read_plan(
            float(options.rate), options.duration, options.warm_up, LoadShape(options.shape), profile, seed
        )
        log.info("Seed: %d", plan.seed)
        worlds = self._opened.enter_context(
            open_servers(Subject(target=Path(options.target) if options.target else None))
        )
        rig = self._opened.enter_context(open_rig(worlds, plan.seed))
        order = Order(plan, link_to(rig.target, rig.wire.namespace, plan, self._workers))
        self._opened.callback(claim_records, rig, order, self._workers)
        return order

    def _on_ready(self, **_: Any) -> None:
        self._ready += 1
        if self._ready == self._workers:
            gevent.spawn_later(-time.time() % 1, self._go)  # on the second: see worker/ahead.py

    def _go(self) -> None:
        self.runner.send_message("go")
        if self._ledger:
            post(self._ledger.started, time.monotonic())
            self._pass_on(self._ledger)

    def _pass_on(self, ledger: Ledger) -> None:
        """What the driver has to tell the workers."""
        wait_for(lambda: ledger.stop.exists() or ledger.ends.exists(), "the driver", math.inf)
        self.runner.send_message("stop_sending")
        wait_for(ledger.ends.exists, "the driver", math.inf)
        self.runner.send_message("ends", collect(ledger.ends, Ends))

    def _on_page(self, msg: Any, **_: Any) -> None:
        worker, name, data = msg.data
        if self._ledger and name in get_args(Page):
            self._ledger.write(worker, name, data)

    def _on_done(self, msg: Any, **_: Any) -> None:
        self._done += 1
        if msg.data:
            self._fail(msg.data)

    def _fail(self, problem: str) -> None:
        log.error("%s", problem)
        self.runner.environment.process_exit_code = 2
        self._done = self._workers


class Talent(User):
    given: Any  # the master's order, which comes before the user is spawned
    go: Event  # made in the worker: with gevent before 26.9, one made before the fork never wakes it
    worker: Worker

    @task
    def send_and_watch(self) -> None:
        problem = ""
        try:
            self._work()
        except Exception as error:  # locust would otherwise run the task again, and again
            problem = str(error) if isinstance(error, UserError | OSError) else repr(error)
            if not isinstance(error, UserError | OSError):
                log.exception("A worker broke")
        self.environment.runner.send_message("done", problem)
        Event().wait()  # until locust stops the user

    def _work(self) -> None:
        given, options = self.given, self.environment.parsed_options
        order, (number, workers) = msgspec.msgpack.decode(given["order"], type=Order), given["shard"]
        send = self.environment.runner.send_message

        def tell(name: Page, data: bytes) -> None:
            if options.ledger:
                send("page", (number, name, data))

        worker = Talent.worker = Worker(order, (number, workers), self._report, tell)
        if worker.making_seconds is not None:
            log.info("Worker %d made its events in %.1f s", number, worker.making_seconds)
        send("ready")
        self.go.wait()
        if options.ledger:
            worker.run_for_driver()
            return
        worker.run_alone(read_seconds("--linger", options.linger))
        log.info(
            "Worker %d sent %d events, and saw %d of them downstream", number, worker.sent, worker.arrived
        )
        for trouble in worker.troubles:
            self._request("HARNESS", "generator", None, trouble)
        if order.plan.profile == "clean":  # else only the checker can tell which were rightly left out
            for _ in range(worker.sent - worker.arrived):
                self._request("LAG", "missing", None, "sent, and not seen downstream")

    def _report(self, timing: Timing) -> None:
        self._request("LAG", PLURAL[timing.kind], timing.lag * 1000)

    def _request(self, kind: str, name: str, milliseconds: float | None, failure: str | None = None) -> None:
        self.environment.events.request.fire(
            request_type=kind, name=name, response_time=milliseconds, response_length=0, exception=failure
        )


def connect_parts(environment: Environment, runner: Any, **_: Any) -> None:
    if not isinstance(runner, WorkerRunner):
        assert isinstance(environment.shape_class, Conductor)
        environment.shape_class.listen()

    def take_order(msg: Any, **_: Any) -> None:
        Talent.given = msg.data
        Talent.go = Event()

    runner.register_message("order", take_order)
    runner.register_message("go", lambda **_: Talent.go.set())
    runner.register_message("stop_sending", lambda **_: setattr(Talent.worker, "stopped", True))
    runner.register_message("ends", lambda msg, **_: setattr(Talent.worker, "ends", msg.data))


hooks.init_command_line_parser.add_listener(add_options)
hooks.init.add_listener(connect_parts)
