"""Sending as fast as can be: one locust worker, or Kafka's own ProducerPerformance."""

import re
from statistics import fmean

from load.bench.measurement import SEED, Incomplete, Measurement, fresh_target
from load.driver.swarm import start_swarm
from load.worker.clients import PRODUCER_SETTINGS
from load.worker.events import Events
from load.worker.ledger import Receipt, collect
from load.worker.link import Order, link_to
from load.worker.plan import Plan
from simulator.core.handbooks import SOURCE_TOPIC
from simulator.core.ticks import ORIGIN_TICKS
from simulator.stacks import Stack
from simulator.stacks.java import kafka_command
from simulator.stacks.processes import Owner
from simulator.talent import Size
from simulator.target import Namespace

# As in librdkafka. With its own 16 KB, Java waits for the broker more than for the processor.
_LARGE_BATCHES = "batch.size=1000000"
_SECONDS = 180
_SHARED_SETTINGS = ("acks", "enable.idempotence", "linger.ms")


def _all_at_once(events: int) -> Plan:
    return Plan(events * 1000, 0.001, profile="clean", seed=SEED)


def locust_worker(stack: Stack, events: int) -> Measurement:
    """From sending its first event to Kafka's last acknowledgement. It makes them beforehand, as in a load run."""
    with fresh_target(stack) as target, Owner() as owner:
        plan = _all_at_once(events)
        order = Order(plan, link_to(target, Namespace(), plan, 1), flat_out=True)
        with start_swarm(order, 1, owner.folder() / "locust.log") as swarm:
            swarm.wait_for_all(swarm.ledger.pages("receipt"), "finish", _SECONDS)
            receipt = collect(swarm.ledger.page(0, "receipt"), Receipt)
    if receipt.acknowledged != events:
        raise Incomplete(f"Kafka acknowledged {receipt.acknowledged:,} of {events:,} events")
    return Measurement(events, receipt.seconds, making_seconds=receipt.making_seconds)


def java_producer(stack: Stack, events: int) -> Measurement:
    """Its own figure for the steady state, after as many records again to warm Java up."""
    typical = Events(_all_at_once(min(events, 10_000)), Size(), (0, 1)).from_epoch(ORIGIN_TICKS)
    size = round(fmean(len(message.key or b"") + len(message.value or b"") for _, message in typical))
    with fresh_target(stack) as target, Owner() as owner:
        command = kafka_command("org.apache.kafka.tools.ProducerPerformance", "-Duser.language=en")
        command += ["--bootstrap-server", stack.kafka.bootstrap_servers, "--throughput", "-1"]
        command += ["--topic", target.topic(SOURCE_TOPIC["city"]), "--record-size", str(size)]
        command += ["--num-records", str(2 * events), "--warmup-records", str(events), "--command-property"]
        command += [f"{name}={PRODUCER_SETTINGS[name]}".lower() for name in _SHARED_SETTINGS]
        command.append(_LARGE_BATCHES)
        program = owner.child("ProducerPerformance", command, owner.folder() / "java.log")
        program.finish(_SECONDS)
        found = re.search(r"(\d+) steady state records sent, ([\d.]+) records/sec", program.tail())
        if not found or int(found[1]) != events:
            raise Incomplete(f"ProducerPerformance did not send every record:\n{program.tail()}")
    return Measurement(events, events / float(found[2]))
