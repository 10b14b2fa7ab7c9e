"""The bundled scenarios that hold one script each. The criteria and the flows have tests of their own."""

from scenarios import library

_APART = {file.stem for tag in ("criteria", "aimed") for file in library.files_tagged(tag)}
NAMES = [name for name in library.names() if name not in _APART]
