"""No reader rule goes without a test of each reader that it names."""

import re
from importlib import import_module
from pathlib import Path

from harness.environment import ROOT
from harness.trial import claims

RULE = re.compile(r"^\| `([^`]+)` \| (?:wrong-rows|read-error) \| ([^|]+) \|", re.MULTILINE)
CANNOT_BE_RUN = {"snowflake"}


def documented():
    """From the table that is generated from the rules themselves."""
    rules = RULE.findall((ROOT / "docs/findings.md").read_text())
    return {(code, reader) for code, readers in rules for reader in readers.split(", ")}


def marks():
    """Those of every test in this directory and of its cases, whichever are selected to run."""
    for file in Path(__file__).parent.glob("test_*.py"):
        module = import_module(f"{file.parent.name}.{file.stem}")
        tests = (test for name, test in vars(module).items() if name.startswith("test_"))
        for mark in (mark for test in tests for mark in getattr(test, "pytestmark", ())):
            yield mark
            if mark.name == "parametrize":
                for case in mark.args[1]:
                    yield from getattr(case, "marks", ())


def test_each_reader_of_each_rule_is_shown_to_behave_so():
    wanted = {(code, reader) for code, reader in documented() if reader not in CANNOT_BE_RUN}

    assert claims(marks()) == wanted, "each needs a test that is marked `shows(code, reader)`"
