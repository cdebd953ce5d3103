"""Tests whose source is an Iceberg table."""

import pytest


@pytest.fixture
def assert_mirrored(lakemirror, iceberg, quick_delta_readers):
    """Sync `iceberg`, and assert that its Delta mirror has the rows that Spark reads from it."""

    def check(*filters, readers=quick_delta_readers, flags=(), ids=None):
        report = lakemirror.sync(iceberg.path, *flags)
        assert report["position"] == iceberg.position()
        rows = iceberg.rows()
        assert ids is None or sorted(rows["id"].to_pylist()) == ids
        readers.assert_rows(report.mirror, rows, filters)
        return report

    return check
