"""The records that a ticket means, from what it has: a name, an ISO code, an id or its start, or a MessageId."""

import unicodedata
from collections.abc import Callable, Iterator
from difflib import get_close_matches

from acceptance.audit.problems import Key
from acceptance.audit.sources import Sources
from acceptance.checker.inference.codes import codes_of
from scenarios.dumps.state import one_spelling
from simulator.core.errors import UserError
from simulator.core.handbooks import KINDS

_SUGGESTED_FROM = 1000  # comparing spellings is slow
_SHORTEST_PART = 3
_Tier = tuple[tuple[str, ...], Callable[[str], bool]]


def _folded(text: str) -> str:
    """The same in any letter case, with or without accents, and however it is spaced."""
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return " ".join("".join(letters).casefold().replace("ı", "i").split())


def _handles(sources: Sources) -> Iterator[tuple[str, str, Key]]:
    """Each thing that a record is known by, or ever was: what it is, its text, and the record."""
    for kind in KINDS:
        for trail in sources.store.trails(kind):
            key, sent = (kind, trail.id), [*trail.sent, *(it.about for it in trail.letters)]
            own = {("id", trail.id, key), *(("MessageId", it.message_id or "", key) for it in sent)}
            for values in {it.values for it in (*sent, *trail.events, *trail.rows) if it.values}:
                own.add(("name", values[0] if isinstance(values[0], str) else "", key))
                own |= {
                    ("code", str(code[2]), key) for code in codes_of(kind, values, sources.terms.handbooks)
                }
                own |= {("country", values[1] or "", key)} if kind == "city" else set()
            for message in (it for it in sent if it.region):
                region: Key = "region", message.values[2]
                own |= {("id", region[1], region), ("name", message.region[0], region)}
            yield from (handle for handle in sorted(own) if handle[1])


def _tiers(wanted: str, by_name: bool) -> list[_Tier]:
    """The closest kind of match first."""
    # People paste a UUID in either letter case, and sometimes in braces.
    typed, loose = wanted.strip().casefold(), _folded(wanted)
    part, start = loose if len(loose) >= _SHORTEST_PART else "\0", typed.rstrip(".…") or "\0"
    ids: list[_Tier] = [
        (("id", "MessageId"), lambda text: text == wanted),
        (("id", "MessageId"), lambda text: text.strip() == wanted.strip()),
        (("id", "MessageId"), lambda text: text.strip().casefold().strip("{}") == typed.strip("{}")),
        (("country",), lambda text: text == wanted.strip()),
    ]
    names: list[_Tier] = [
        (("name",), lambda text: text.casefold() == typed),
        (("code",), lambda text: text.casefold() == (typed.zfill(3) if typed.isdigit() else typed)),
        (("name",), lambda text: _folded(text) == loose),
    ]
    starts: list[_Tier] = [
        (("id",), lambda text: text.strip().casefold().startswith(start)),
        (("MessageId",), lambda text: text.casefold().startswith(part)),
    ]
    within: _Tier = ("name",), lambda text: part in _folded(text)
    awaited: _Tier = ("country",), lambda text: text.casefold().startswith(part.rstrip(".") or "\0")
    return [*names, *ids, *starts, within, awaited] if by_name else [*ids, *names, *starts, awaited]


def find_records(sources: Sources, wanted: str, *, by_name: bool = False) -> list[Key]:
    """Those of the closest kind of match, so that an exact one wins."""
    id = one_spelling(wanted)
    if wanted.isprintable() and not by_name:
        exact: list[Key] = [(kind, id) for kind in KINDS if id and any(sources.store.trails(kind, only=id))]
        if exact:
            return exact
    tiers, found, texts = _tiers(wanted, by_name), dict[Key, str](), dict[str, str]()
    for what, text, key in _handles(sources):
        rank = next((at for at, (sorts, fits) in enumerate(tiers) if what in sorts and fits(text)), None)
        if rank is not None:
            found = found if rank == len(tiers) - 1 else {}
            tiers, found[key] = tiers[: rank + 1], text
        elif not found and what in (("name",) if by_name else ("id", "MessageId")):
            is_likely = text[:2].lower() == wanted[:2].lower()
            texts |= {_folded(text): text} if len(texts) < _SUGGESTED_FROM * (1 + is_likely) else {}
    if found and tiers[-1][0] != ("country",):
        return list(found)
    for (_, city), country in found.items():
        raise UserError(
            f"the capture holds no message about country {country}, which city {city} waits for: "
            "add the countries topic, or the replica's state (synclab capture --state)"
        )
    near = get_close_matches(_folded(wanted), texts, 1, 0.8)
    hint = f"; did you mean {texts[near[0]]}?" if near else ""
    raise UserError(
        f"no record or message in the capture has the {'name' if by_name else 'id'} {wanted!r}{hint}"
    )
