"""A Prometheus rule, and the series and labels that it asks for."""

import re
from typing import Any, NamedTuple

import promql_parser
from promql_parser import Expr, MatchOp, StringLiteral, VectorSelector


class Selector(NamedTuple):
    name: str  # a regular expression; the name of a series is one too
    matchers: tuple[tuple[str, str], ...]  # each label with its value, however they are compared

    def reads(self, name: str) -> bool:
        return bool(re.fullmatch(self.name, name))


class Rule(NamedTuple):
    number: int  # two rules may have one name
    name: str
    is_alert: bool
    expression: str
    selectors: tuple[Selector, ...] = ()
    own_labels: frozenset[str] = frozenset()  # that it may add to what it records
    unparsed: str = ""  # why, if the parser does not know all of its PromQL


def read_rule(number: int, given: dict[str, Any]) -> Rule:
    rule = Rule(number, str(given.get("alert") or given["record"]), "alert" in given, str(given["expr"]))
    nodes: list[Expr] = []
    try:
        promql_parser.walk(promql_parser.parse(rule.expression), nodes.append)
        selectors = tuple(_selector(node) for node in nodes if isinstance(node, VectorSelector))
    except (ValueError, re.error) as error:
        return rule._replace(unparsed=str(error))
    # `label_replace` and its like name their label in a string.
    texts = (node.val for node in nodes if isinstance(node, StringLiteral))
    return rule._replace(selectors=selectors, own_labels=frozenset([*(given.get("labels") or ()), *texts]))


def _selector(node: VectorSelector) -> Selector:
    name, matchers = node.name or ".+", []
    for matcher in node.matchers.matchers:
        if matcher.name != "__name__":
            matchers.append((matcher.name, matcher.value))
        elif matcher.op in (MatchOp.Equal, MatchOp.Re):
            name = re.compile(matcher.value).pattern
    return Selector(name, tuple(matchers))
