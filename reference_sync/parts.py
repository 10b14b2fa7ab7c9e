"""The classes that make up the service, so that one can be replaced without touching the rest."""

from dataclasses import dataclass

from reference_sync.operations import Operations
from reference_sync.postgres.failover import Failover
from reference_sync.relay import Relay
from reference_sync.service import Service
from reference_sync.telemetry import Telemetry
from reference_sync.writer import Writer


@dataclass(frozen=True)
class Parts:
    writer: type[Writer] = Writer
    service: type[Service] = Service
    relay: type[Relay] = Relay
    operations: type[Operations] = Operations
    failover: type[Failover] = Failover
    telemetry: type[Telemetry] = Telemetry


STANDARD = Parts()
