"""The cases that are too regular to write out."""

import json
from itertools import cycle, product
from string import ascii_lowercase
from typing import Any

from scenarios.loading import parse_scenario
from scenarios.script import Script

RACES = 60
_PARTITIONS = (0, 1, 2)


def scenario(name: str, steps: list[Any], **head: Any) -> Script:
    return parse_scenario(json.dumps({"name": name, **head, "steps": steps}), name)


def every_letter() -> Script:
    """In a Turkish locale `i` and `I` are not each other's case. All codes are in the ranges left to users."""
    steps = [
        {"country": {"id": "land", "alpha2": "xi", "alpha3": "xii"}},
        {"language": {"id": "tongue", "alpha2": "QI"}},
        *({"currency": {"id": f"coin-{letter}", "code": f"zz{letter}"}} for letter in ascii_lowercase),
        *(
            {"language": {"id": f"tongue-{letter}", "alpha3": f"QT{letter.upper()}"}}
            for letter in ascii_lowercase
        ),
    ]
    rivals = [{"currency": {"id": "rival", "code": "ZZI"}}, {"language": {"id": "rival", "alpha3": "qti"}}]
    return scenario(
        "codes are cased in every letter", [{"burst": steps}, {"burst": rivals}], covers=["step-3"]
    )


def races() -> Script:
    """Each round is a race of its own: in one long burst the instances would drift apart and never meet."""
    lands = ("north", "east", "south")
    steps: list[Any] = [
        {
            "burst": [
                {"country": {"id": id, "alpha2": f"Q{code}"}} for id, code in zip(lands, "XYZ", strict=True)
            ]
        }
    ]
    pairs = ["".join(pair) for pair in product("mnopqrst", ascii_lowercase)]
    for number, kind in zip(range(RACES), cycle(("currency", "language", "country"))):
        codes = {
            "currency": {"code": f"Q{pairs[number].upper()}"},
            "language": {"alpha3": f"q{pairs[number]}"},
            "country": {"alpha2": f"X{'ABCDEFGHIJLMNOPQRSTU'[number // 3]}"},
        }[kind]
        for_code = [{kind: {"id": f"{kind}-{number}-{at}", **codes, "partition": at}} for at in _PARTITIONS]
        for_region = [
            _city(f"town-{number}", at, lands[at], f"shire-{number}", "Shire") for at in _PARTITIONS
        ]
        # The newest name comes first, so that an older one is likely to be written after it.
        renames = [
            _city(
                f"village-{number}",
                at,
                lands[0],
                "common",
                f"Name {number} {at}",
                at=f"{1000 + 10 * number - at}s",
            )
            for at in _PARTITIONS
        ]
        steps.append({"burst": for_code + (renames if number % 3 == 2 else for_region)})
    name = f"two instances race {RACES} times for a code, and for a region's country or name"
    return scenario(name, steps, instances=2, covers=["INV-HND-2", "INV-HND-3"])


def races_with_an_administrator(rounds: int) -> Script:
    """Events keep coming, and keep restoring the record, for as long as it is being archived."""
    steps: list[Any] = [{"currency": {"id": "coin", "code": "XAA"}}]
    for number in range(rounds):
        events = [{"currency": {"id": "coin", "name": f"Name {number} {each}"}} for each in range(40)]
        steps.append({"burst": [*events, *[{"archive": {"currency": "coin"}}] * 4]})
    return scenario("an administrator archives a record amid its events", steps, covers=["error-admin-race"])


def _city(stem: str, partition: int, country: str, region: str, name: str, /, **more: str) -> dict[str, Any]:
    fields = {"country": country, "region": {"id": region, "name": name}, "partition": partition, **more}
    return {"city": {"id": f"{stem}-{partition}", **fields}}
