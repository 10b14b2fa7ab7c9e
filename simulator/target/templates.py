"""`{placeholders}`, `${VARIABLES}`, and keeping secrets out of what is shown."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import unquote

# `{{name}}` stands for the text `{name}`. Other braces, as in JSON, need no escape.
# `$${NAME:-default}` stands for the text `${NAME:-default}`. A default may hold `{placeholders}` and `${NAMES}`.
REFERENCE = re.compile(
    r"\$\{(?P<variable>\w+)(?::-(?P<default>(?:[^{}]|\{\w+\})*))?\}"
    r"|\{(?P<escaped>\{[a-z_]+\})\}|\$(?P<dollar>\$)(?=\{\w+:-)"
    r"|\{(?P<placeholder>[a-z_]+)\}"
)
_RUNS_SCRIPT = re.compile(r"(?:^|[/ ])(?:a|ba|da|k|z)?sh (?:\S+ )*-[a-z]*c$")

_SECRET_NAME = re.compile(
    r"password|passphrase|pass$|pwd|secret|token|credential|authorization|api.?key|key\.pem|user\.info|jaas",
    re.I,
)
_SECRET_INSIDE = re.compile(
    r"://[^/:@\s]*:([^\s]+)@|(?:password|pwd|secret|token)=(?:'([^']+)'|([^\s;&]+))|^(?:Bearer|Basic) (\S+)",
    re.I,
)
# Hiding every "1" or "on" would garble a message and protect nothing.
_SHORTEST_HIDDEN_VARIABLE = 4

Path = tuple[str, ...]


def fill(template: str, values: Mapping[str, str]) -> str:
    """In one pass, so that an id or a password which looks like a placeholder stays as it is."""

    def value(found: re.Match[str]) -> str:
        if _takes_default(found):
            return fill(found["default"], values)
        if found["variable"]:
            return os.environ[found["variable"]]
        return found["escaped"] or found["dollar"] or values[found["placeholder"]]

    return REFERENCE.sub(value, template)


def _takes_default(found: re.Match[str]) -> bool:
    """As in a shell, an empty variable counts as unset."""
    return found["default"] is not None and not os.environ.get(found["variable"])


def _references(template: str) -> Iterator[re.Match[str]]:
    for found in REFERENCE.finditer(template):
        yield found
        yield from REFERENCE.finditer(found["default"] or "")


def placeholders(template: str) -> set[str]:
    return {found["placeholder"] for found in _references(template) if found["placeholder"]}


def leads_by_variable(template: str) -> bool:
    """Whether a variable says where an address or a command leads. One that holds a login does not.

    Nor does any beside a password that is typed in, which is for one place alone.
    """
    if any(not REFERENCE.search(login[0]) for login in _SECRET_INSIDE.finditer(template)):
        return False
    place = _SECRET_INSIDE.sub("", template)
    names = (found["variable"] for found in _references(place) if not _takes_default(found))
    return any(name and not _SECRET_NAME.search(name) for name in names)


def unset_variables(template: str) -> set[str]:
    """Those without which it cannot be filled."""
    needed = REFERENCE.sub(lambda found: found["default"] if _takes_default(found) else found[0], template)
    return {found["variable"] for found in REFERENCE.finditer(needed) if found["variable"]} - set(os.environ)


def leave_defaults_to_shell(command: list[str]) -> list[str]:
    """A script after `sh -c` may have variables that we cannot see, so its shell chooses their defaults."""
    return [
        re.sub(r"(?<!\$)(?=\$\{\w+:-)", "$", word) if _RUNS_SCRIPT.search(" ".join(command[:at])) else word
        for at, word in enumerate(command)
    ]


def texts(node: object, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Every string in a parsed file, with the keys that lead to it."""
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, dict):
        for key, value in node.items():
            yield from texts(value, (*path, key))
    elif isinstance(node, list | tuple):
        previous = None
        for item in node:
            follows_flag = isinstance(previous, str) and previous.startswith("-")
            yield from texts(item, (*path, str(previous)) if follows_flag else path)
            previous = item


def secrets_in(document: object, *, every_variable: bool = True) -> dict[str, str]:
    """Each secret, with what to show in its place."""
    hidden: dict[str, str] = {}
    for path, text in texts(document):
        named_secret = bool(path and _SECRET_NAME.search(path[-1]))
        variables = [found for found in _references(text) if found["variable"]]
        values = {found["variable"]: os.environ.get(found["variable"], "") for found in variables}
        for found in variables:
            if found["default"] and (named_secret or _SECRET_NAME.search(found["variable"])):
                hidden[found["default"]] = "***"
        for name, value in values.items():
            if (
                named_secret
                or _SECRET_NAME.search(name)
                or (every_variable and len(value) >= _SHORTEST_HIDDEN_VARIABLE)
            ):
                hidden[value] = f"${{{name}}}"
        if named_secret and not REFERENCE.search(text):
            hidden[text] = "***"
        with_defaults = REFERENCE.sub(lambda found: found["default"] or found[0], text)
        for whole in (with_defaults, *values.values()):
            for found in _SECRET_INSIDE.finditer(whole):
                hidden.setdefault(found[found.lastindex or 0], "***")
    return {
        spelling: shown
        for secret, shown in hidden.items()
        if secret and not REFERENCE.fullmatch(secret)
        for spelling in (secret, unquote(secret))
    }


def redact(text: str, hidden: Mapping[str, str]) -> str:
    if not hidden:
        return text
    secrets = tuple(sorted(hidden, key=len, reverse=True))
    return _any_spelling(secrets).sub(lambda found: hidden[secrets[(found.lastindex or 1) - 1]], text)


@lru_cache(maxsize=16)
def _any_spelling(secrets: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"({''.join(map(_spellings, secret))})" for secret in secrets))


def _spellings(character: str) -> str:
    """As it is, or escaped for JSON, for JSON inside JSON, or for a URL. Each library escapes other characters."""
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escaped = [
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogatepass")),
        rf"\\{{1,3}}{re.escape(repr(character)[-2])}",  # \" and \/, and \n for a line end
        *([r"\+"] if character == " " else []),
    ]
    return f"(?:(?i:{'|'.join(escaped)})|{re.escape(character)})"
