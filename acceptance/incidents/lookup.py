"""The records that a ticket means, from what it has: a name, an ISO code, an id or its start, or a MessageId."""

import unicodedata
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from acceptance.checker.inference.codes import codes_of
from acceptance.incidents.incident import Incident
from acceptance.incidents.outputs import Key
from simulator.core.errors import UserError

_SUGGESTED_FROM = 2000  # comparing spellings is slow
_SHORTEST_PART = 3


def _folded(text: str) -> str:
    """The same in any letter case, with or without accents, and however it is spaced."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return " ".join("".join(letters).casefold().replace("ı", "i").split())


def _handles(incident: Incident) -> Iterator[tuple[str, str, Key]]:
    """Each thing that a record is known by, or ever was: what it is, its text, and the record."""
    versions = [(key, held.state.values) for key, held in incident.model.records.items()]
    versions += [(event.record, event.values) for event in incident.outputs.events]
    for key, decisions in incident.about.items():
        for decision in decisions:
            event = decision.event and (decision.event if decision.kind == key[0] else decision.event.region)
            versions.append((key, event.values if event else ()))
            if event and event.message_id and key[0] != "region":
                yield "MessageId", event.message_id, key
    versions += [((row.state, row.record["Id"]), (row.record["Name"],)) for row in incident.capture.state]
    for key, values in versions:
        yield "id", key[1], key
        if values and isinstance(values[0], str):
            yield "name", values[0], key
        for code in codes_of(key[0], values) if len(values) > 1 else ():
            yield "code", str(code[2]), key


def find_records(incident: Incident, wanted: str, *, by_name: bool = False) -> list[Key]:
    """Those of the closest kind of match, so that an exact one wins."""
    handles = [handle for handle in dict.fromkeys(_handles(incident)) if handle[1]]
    # People paste a UUID in either letter case, and sometimes in braces.
    typed, loose = wanted.strip().casefold(), _folded(wanted)
    part = loose if len(loose) >= _SHORTEST_PART else "\0"
    ids: list[tuple[tuple[str, ...], Callable[[str], bool]]] = [
        (("id", "MessageId"), lambda text: text == wanted),
        (("id", "MessageId"), lambda text: text.strip() == wanted.strip()),
        (("id", "MessageId"), lambda text: text.strip().casefold().strip("{}") == typed.strip("{}")),
    ]
    names: list[tuple[tuple[str, ...], Callable[[str], bool]]] = [
        (("name",), lambda text: text.casefold() == typed),
        (("code",), lambda text: text.casefold() == (typed.zfill(3) if typed.isdigit() else typed)),
        (("name",), lambda text: _folded(text) == loose),
    ]
    starts: list[tuple[tuple[str, ...], Callable[[str], bool]]] = [
        (
            ("id",),
            lambda text: bool(typed.rstrip(".…")) and text.strip().casefold().startswith(typed.rstrip(".…")),
        ),
        (("MessageId",), lambda text: text.casefold().startswith(part)),
    ]
    within: list[tuple[tuple[str, ...], Callable[[str], bool]]] = [
        (("name",), lambda text: part in _folded(text))
    ]
    tiers = [*names, *ids, *starts, *within] if by_name else [*ids, *names, *starts]
    for tier in tiers:
        if found := [key for what, text, key in handles if what in tier[0] and tier[1](text)]:
            return list(dict.fromkeys(found))
        if tier is ids[-1]:
            _refuse_missing_country(incident, lambda id: id == wanted.strip())
    _refuse_missing_country(incident, lambda id: id.casefold().startswith(part.rstrip(".") or "\0"))
    kinds = ("name",) if by_name else ("id", "MessageId")
    texts = {_folded(text): text for what, text, _ in handles if what in kinds}
    likely = sorted(texts, key=lambda text: text[:2] != loose[:2])[:_SUGGESTED_FROM]
    near = get_close_matches(loose, likely, 1, 0.8)
    hint = f"; did you mean {texts[near[0]]}?" if near else ""
    raise UserError(
        f"no record or message in the capture has the {'name' if by_name else 'id'} {wanted!r}{hint}"
    )


def _refuse_missing_country(incident: Incident, meant: Callable[[str], bool]) -> None:
    for decision in incident.model.decisions:
        if decision.rule == "R5" and decision.event and meant(id := decision.event.values[1]):
            raise UserError(
                f"the capture holds no message about country {id}, which city {decision.id} waits for: "
                "add the countries topic, or the replica's state (synclab capture --state)"
            )
