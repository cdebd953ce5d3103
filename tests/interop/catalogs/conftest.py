"""Tests of `serve` and `sql`, and of catalogs that are mocked."""

import uuid
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("catalogs")

from catalogs.mocks.vending import Vendor
from catalogs.serving import LOGINS, serve
from harness.delta_rs import DeltaRsTable, people


def pytest_addoption(parser):
    parser.addoption(
        "--iceberg-openapi",
        metavar="FILE",
        help="Iceberg's rest-catalog-open-api.yaml. Selects the tests that validate against it",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("iceberg_openapi", None):
        needing = [item for item in items if "openapi" in getattr(item, "fixturenames", ())]
        config.hook.pytest_deselected(items=needing)
        items[:] = [item for item in items if item not in needing]


@pytest.fixture
def namespace():
    """One that the shared Java catalog does not have yet."""
    return f"ns_{uuid.uuid4().hex}"


@pytest.fixture
def table(tmp_path):
    """A Delta table named `people`, with one commit."""
    table = DeltaRsTable(tmp_path / "people")
    table.append(people(0, 6), partition_by=["region"])
    return table


@pytest.fixture
def start_server(lakemirror, tmp_path):
    """Start `serve`, for the rest of the test."""
    with ExitStack() as stack:
        yield lambda sources, *flags, runner=lakemirror: stack.enter_context(
            serve(runner, tmp_path, sources, *flags)
        )


@pytest.fixture
def server(start_server, table):
    """Serves `table` as `sales.people`, behind both kinds of login."""
    return start_server([table.path], "--name", "sales.*", *LOGINS)


@pytest.fixture
def vendor(minio):
    with Vendor(minio) as mock:
        yield mock
