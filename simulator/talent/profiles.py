"""The traffic faults, and the profiles that give each a rate: its chance at every change in Talent."""

from collections.abc import Mapping

from simulator.core.words import unknown

# name: (its rate in `realistic`, its rate in `hostile`, what happens)
_TABLE = {
    "reorder": (0.01, 0.06, "a newer change of the same record overtakes the message"),
    "duplicate": (0.01, 0.04, "the message comes twice in a row"),
    "late-duplicate": (0.005, 0.04, "the message comes again later"),
    "changed-duplicate": (0.0005, 0.04, "its MessageId comes again with another name and a newer CreatedAt"),
    "shared-message-id": (0.0001, 0.01, "the MessageId was last used in another handbook"),
    "lost": (0.001, 0.02, "the message is never sent"),
    "early-city": (0.001, 0.02, "a city comes before its country, while spare countries last"),
    "missing-country": (0.0005, 0.01, "a city names a country that never comes"),
    "iso-clash": (0.0005, 0.03, "a record takes a code of another, or two records swap codes"),
    "deletion": (0.0005, 0.01, "Talent deletes a record and sends nothing"),
    "recreation": (0.0002, 0.01, "a record is deleted and created again under a new id"),
    "region-move": (0.0005, 0.02, "a region comes under another country"),
    "tied-clock": (0.002, 0.04, "CreatedAt is that of the record's last change, or within 1 µs of it"),
    "skewed-clock": (0.005, 0.04, "CreatedAt is up to 30 s early or late"),
    "future-clock": (0.00001, 0.002, "CreatedAt is a year ahead, which freezes the record"),
    "contract-version": (0.001, 0.02, "ContractVersion is 3"),
    "drifted-fields": (0.002, 0.02, "unknown fields appear, or optional ones are left out"),
    "untidy-values": (0.005, 0.04, "codes in the wrong case, padding, a numeric as a number, a long name"),
    "broken": (0.0005, 0.03, "not JSON, a tombstone, a missing field, an unset date, a NUL and the like"),
    "null-key": (0.001, 0.03, "no key, and any partition"),
    "random-key": (0.0001, 0.005, "a random key, and any partition"),
    "constant-key": (0.0001, 0.005, "the handbook's name as the key"),
    "contacts": (0.02, 0.01, "a message on the contacts topic, which a sync must leave alone"),
    "archive": (0.001, 0.04, "an administrator archives a record"),
    "restore": (0.0005, 0.02, "an administrator restores a record that was archived"),
}
FAULTS = {name: description for name, (_, _, description) in _TABLE.items()}
PROFILES: dict[str, dict[str, float]] = {
    "clean": {},
    "realistic": {name: rate for name, (rate, _, _) in _TABLE.items()},
    "hostile": {name: rate for name, (_, rate, _) in _TABLE.items()},
}
_MOST_LOST = 0.9  # with every message lost, waiting for the next would never end


def check_rates(rates: Mapping[str, float]) -> None:
    """Raises ValueError."""
    for name, rate in rates.items():
        if name not in FAULTS:
            raise ValueError(unknown(f"fault {name!r}", name, FAULTS))
        most = _MOST_LOST if name == "lost" else 1
        if not 0 <= rate <= most:
            raise ValueError(f"the rate of {name} must be from 0 to {most}, not {rate}")


def rates_of(profile: str, overrides: Mapping[str, float]) -> dict[str, float]:
    """The faults that can happen, in a fixed order. Raises ValueError."""
    if profile not in PROFILES:
        raise ValueError(unknown(f"profile {profile!r}", profile, PROFILES))
    check_rates(overrides)
    rates = {**PROFILES[profile], **overrides}
    return {name: rates[name] for name in FAULTS if rates.get(name)}
