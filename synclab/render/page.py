"""Writes a report as one page, which needs no network: it holds the text of the rules that it cites."""

import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from synclab.render.text import clipped, plain
from synclab.render.tree import Report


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
    environment.filters |= {"clipped": clipped, "kind": lambda block: type(block).__name__}
    return environment


@cache
def rule_texts() -> dict[str, tuple[str, str]]:
    """Each rule and its rulings, from the manual's own table: `rules.md` is a link to that page."""
    manual = Path(__file__).with_name("rules.md").read_text(encoding="utf-8")
    bare = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", manual).replace("`", "")
    rows = re.findall(r"^\| (R\d+) \|(.*)\|(.*)\|$", bare, re.MULTILINE)
    return {id: (rule.strip(), rulings.strip()) for id, rule, rulings in rows}


def html_page(report: Report) -> str:
    rules, cited = rule_texts(), set()

    def link(found: re.Match[str]) -> str:
        cited.add(id := found[0])
        return f'<a class="link" href="#rule-{id}">{id}</a>' if id in rules else id

    def linked(text: str) -> Markup:
        return Markup(re.sub(r"\bR\d+\b", link, str(escape(plain(text)))))

    page = _environment().get_template("page.html")
    return page.render(report=report, version=version("synclab"), linked=linked, cited=cited, rules=rules)
