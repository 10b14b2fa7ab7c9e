"""What a draft may copy from a message. A target file is shared and committed, so never a secret."""

import re
from typing import Any

from acceptance.setup.drafting.columns import Column, words_of
from acceptance.setup.drafting.forms import UUID_TEXT
from scenarios.dumps.headers import LEFT_OUT
from simulator.target.documents import as_text
from simulator.target.templates import secrets_in

_SECRET_WORDS = re.compile(
    r"\b(pass(word|wd|phrase|code)?|pwd|secrets?|tokens?|credentials?|auth\w*|bearer|jwt|cookies?|session|jaas"
    r"|signature|sig|hmac|otp|pin code|dsn|connection string|apikey|(api|access|private|license|client) key)\b"
)
_TRACING = re.compile(r"\b(traceparent|tracestate|baggage|b 3|trace id|span id|activity id|diagnostic id)\b")
# Any other header may be a credential, whatever its name and however plain its value.
_DESCRIBES = re.compile(
    r"\b(type( id)?|(event|message|msg) name|kind|class|op|operation|action|version|specversion|schema"
    r"|format|encoding)$|^ce (source|dataschema)$"
)
# An address with a name in it, or a long run that no one would type.
_PRIVATE = re.compile(
    r"\S@\S|eyJ[\w-]{8}|-----BEGIN|(?=[a-z+=]*\d[a-z+=]*\d)[a-z0-9+=]{16}|[a-z0-9]{40}", re.I
)
_NO_UUID = "00000000-0000-4000-8000-000000000001"


def is_secret(column: Column) -> bool:
    return bool(_SECRET_WORDS.search(column.words))


def is_tracing(column: Column) -> bool:
    return bool(_TRACING.search(column.words))


def is_private_header(column: Column) -> bool:
    """Of Kafka's, or among those that an envelope carries."""
    is_header = "headers" in words_of(*column.place[:-1]).split()
    is_flag = all(re.fullmatch("[0-9]|true|false", str(value), re.I) for value in column.given)
    return is_header and not (is_flag or _DESCRIBES.search(words_of(column.place[-1])))


def may_copy(value: Any) -> bool:
    if isinstance(value, dict):
        names = (name for name in value if _SECRET_WORDS.search(words_of(name)))
        return not any(names) and all(map(may_copy, (*value, *value.values())))
    if isinstance(value, list):
        return all(map(may_copy, value))
    return not (isinstance(value, str) and (_PRIVATE.search(value) or secrets_in(value.replace("$", ""))))


def constant_of(column: Column) -> tuple[Any, str]:
    """What to send where no slot goes, and why that is a guess."""
    usual = column.usual
    if is_secret(column) or is_private_header(column) or not all(map(may_copy, column.given)):
        return "", "left blank, as it may be a secret; fill it in if your sync needs it"
    if usual == LEFT_OUT.decode():
        return "", "left blank, as the capture left it out"
    if isinstance(usual, bytes):
        return "", "left blank, as it is not text"
    if not (usual is None or isinstance(usual, str | int | float | dict | list)):
        usual = as_text(usual)
    if not column.given:
        return usual, "always empty here; is it one of our fields?" if usual is None else ""
    if column.variety == 1:
        return usual, "" if len(column.given) > 1 else "seen once, and taken for a constant"
    if isinstance(usual, str) and re.fullmatch(UUID_TEXT, usual):
        usual = _NO_UUID
    elif isinstance(usual, str) and not (re.fullmatch(r"[\d:.TZ+/ -]{8,}", usual) or _is_choice(column)):
        usual = ""
    return (
        usual,
        "it varies, but is none of our fields, so this is always sent; [messages.slots] would have it judged",
    )


def _is_choice(column: Column) -> bool:
    """One of a few words, which a sync may have to recognise."""
    return column.named("(type|op|operation|action|kind|status|event|name|snapshot)$") and column.like(
        r"[\w.:, -]+"
    )
