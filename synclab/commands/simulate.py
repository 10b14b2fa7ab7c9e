"""`synclab simulate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.core.errors import UserError
from simulator.core.handbooks import CONTACTS_TOPIC, SOURCE_TOPIC
from simulator.core.messages import Message
from simulator.stacks.kept import find_kept
from simulator.talent import Size, TalentTables, Traffic, check_rates
from simulator.talent.delivery import Sender, wall_clock, write_capture
from synclab.commands import flags
from synclab.commands.console import ProgressPrinter, announce_seed, finish, keep_earlier
from synclab.render.folder import Conclusion
from synclab.render.text import tally

if TYPE_CHECKING:
    from simulator.target import Codec

_NO_ADMINISTRATOR = {"archive": 0.0, "restore": 0.0}
_MOST = 1_000_000_000


def command(
    events: Annotated[
        int | None, typer.Option(min=1, max=_MOST, help="How many messages.  [default: 1000]")
    ] = None,
    profile: Annotated[
        flags.ProfileName | None,
        typer.Option(case_sensitive=False, help="The fault rates.  [default: realistic]"),
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="NAME=RATE", help="Set one fault's rate: 0.05, or 5%.")
    ] = None,
    initial_import: Annotated[
        int | None,
        typer.Option(metavar="CITIES", min=1, max=_MOST, help="Instead of traffic, send every record once."),
    ] = None,
    to: Annotated[Path | None, typer.Option(help="Write a capture, as `kcat -J` prints it.")] = None,
    broker: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Send to this broker.")] = None,
    allow_writes: Annotated[
        bool,
        typer.Option("--allow-writes", help="Consent to write to a broker that `synclab up` did not start."),
    ] = False,
    rate: Annotated[
        int | None, typer.Option(min=1, help="Messages a second, to a broker.  [default: 100]")
    ] = None,
    topic_prefix: Annotated[str, typer.Option(help="Goes before each topic's name on the broker.")] = "",
    contract: flags.Contract = None,
    seed: flags.Seed = None,
    as_json: flags.Json = False,
) -> None:
    """Make Talent-shaped traffic with faults, for a file or a broker.

    An administrator's actions are not messages, so `archive` and `restore` are left out.
    """
    if (to is None) == (not broker):
        raise UserError("say where the traffic goes: either --to FILE or --broker HOST:PORT")
    if to and (rate or topic_prefix):
        raise UserError("--rate and --topic-prefix go with --broker, not with --to")
    if initial_import and (events or profile or fault):
        raise UserError(
            "--initial-import has no faults and its own length: drop --events, --profile, --fault"
        )
    rates = _NO_ADMINISTRATOR | _rates(fault or [])
    if broker and not allow_writes and not ((kept := find_kept()) and kept.bootstrap_servers == broker):
        raise UserError(
            f"this would write records with real ISO codes to {broker} and never remove them, and nothing was "
            "written: add --allow-writes if that is allowed"
        )
    codec = _codec(contract) if contract else None
    seed = announce_seed(seed)
    profile = flags.ProfileName.clean if initial_import else profile or flags.ProfileName.realistic

    def generate() -> tuple[Traffic, int, Iterator[Message]]:
        traffic = Traffic(seed, profile, rates=rates, clock=wall_clock if broker else None)
        if initial_import:
            table = TalentTables(seed, Size(cities=initial_import))
            return traffic, sum(table.count.values()), table.initial_import(traffic.tick)
        total = events or 1000
        return traffic, total, (item for item in traffic.take(total) if isinstance(item, Message))

    traffic, total, messages = generate()
    if codec:
        # A file's traffic is the same each time, so its times can be known beforehand, and spread.
        messages = codec.spoken(messages, () if broker else generate()[2])

    if to:
        keep_earlier(to)
        write_capture(_with_progress(messages, total), lambda: traffic.now, to)
    elif broker:
        topics = [*SOURCE_TOPIC.values(), *([CONTACTS_TOPIC] if "contacts" in traffic.rates else [])]
        topics = list(map(codec.target.topic, topics)) if codec else topics
        Sender(broker, topic_prefix, topics).send(_with_progress(messages, total), rate or 100)

    injected = {name: traffic.injected[name] for name in traffic.rates}
    result = {"seed": seed, "profile": profile, "events": total, "injected": injected}
    done = f"Wrote {total:,} messages to {to}" if to else f"Sent {total:,} messages to {broker}"
    finish(Conclusion("pass", result, f"{done} (profile {profile}).\n{tally('Injected', injected)}"), as_json)


def _codec(contract: Path) -> "Codec":
    from simulator.target import Codec, load_contract  # brings in the database driver

    return Codec(load_contract(contract))


def _rates(settings: list[str]) -> dict[str, float]:
    rates = {}
    for setting in settings:
        name, _, number = (part.strip() for part in setting.lower().replace("_", "-").partition("="))
        try:
            rates[name] = float(number[:-1]) / 100 if number.endswith("%") else float(number)
        except ValueError:
            raise UserError(f"--fault {setting}: write NAME=RATE, such as duplicate=0.05") from None
        if name in _NO_ADMINISTRATOR and rates[name]:
            raise UserError(f"--fault {setting}: that is no message; use it in a scenario's `traffic` step")
    try:
        check_rates(rates)
    except ValueError as error:
        raise UserError(f"--fault: {error}") from None
    return rates


def _with_progress(messages: Iterator[Message], total: int) -> Iterator[Message]:
    pulse = ProgressPrinter()
    for done, message in enumerate(messages):
        pulse.say("{:,} of {:,} messages", done, total)
        yield message
