"""`pip install ./reference_sync` must bring all that the service imports, and nothing else."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import reference_sync

SERVICE = Path(reference_sync.__file__).parent


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def imported_packages():
    for file in SERVICE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_it_declares_exactly_what_it_imports():
    declared = {re.match(r"[\w-]+", each)[0].replace("-", "_") for each in project(SERVICE)["dependencies"]}
    assert set(imported_packages()) - sys.stdlib_module_names - {"reference_sync"} == declared


def test_it_is_the_same_service_as_in_the_whole_package():
    alone, whole = project(SERVICE), project(SERVICE.parent)

    def without_extras(each):
        return {re.sub(r"\[.*]", "", requirement) for requirement in each["dependencies"]}

    assert without_extras(alone) <= without_extras(whole)
    assert alone["scripts"].items() <= whole["scripts"].items()
    assert (alone["version"], alone["requires-python"]) == (whole["version"], whole["requires-python"])
