"""The bundled scenarios that hold one script each. The criteria's have tests of their own."""

from scenarios import library

_CRITERIA = {file.stem for file in library.files_tagged("criteria")}
NAMES = [name for name in library.names() if name not in _CRITERIA]
