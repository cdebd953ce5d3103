"""Each reader rule, against the real reader.

A test here that fails after a reader's upgrade marks a rule to narrow or retire.
"""

import pytest

from harness.trial import Trial, claims, expected_errors


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "shows(code, *readers, error): they behave as this rule says"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    trial = item.funcargs["trial"]
    if unshown := trial.claimed - trial.shown:
        pytest.fail(f"the test is marked with, but does not show, {sorted(unshown)}")
    return result


@pytest.fixture(autouse=True)
def trial(request):
    marks = list(request.node.iter_markers())
    return Trial(claims(marks), expected_errors(marks))


@pytest.fixture
def assert_findings(lakemirror, trial, readers):
    """Sync a Delta table, and put its Iceberg mirror on trial."""

    def check(
        source,
        expected,
        *,
        where="true",
        others=(),
        other_errors=None,
        flags=("--readers", "spec"),
        read=None,
    ):
        report = lakemirror.sync(source, *flags)
        trial.run(readers, report, read or report.mirror, expected, where, others, other_errors)

    return check
