"""Renders self-contained pages. Templates extend `base.html`, which says what they must be given."""

from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from synclab.render.text import clipped, plain


def _spelled(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("synclab.render"),
        autoescape=True,
        finalize=_spelled,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clipped"] = clipped
    return environment


def render_page(template: str, **context: object) -> str:
    return _environment().get_template(template).render(synclab_version=version("synclab"), **context)
