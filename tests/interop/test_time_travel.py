"""An Iceberg mirror's tags let readers ask for a version by the source's own number."""

import uuid

import pytest
from pyiceberg.table import StaticTable

from harness.delta_rs import people
from harness.iceberg_readers import Spark
from harness.rows import canonical


def read_in_pyiceberg(table, version):
    return table.scan(snapshot_id=table.snapshot_by_name(f"v{version}").snapshot_id).to_arrow()


@pytest.mark.parametrize("through_catalog", [False, True])
def test_each_kept_version_has_a_tag(lakemirror, spark, catalog, delta_rs_table, through_catalog):
    table, published = delta_rs_table, catalog.table(f"ns_{uuid.uuid4().hex}.people")
    table.append(people(0, 3))
    for version in range(1, 5):
        (table.overwrite if version == 3 else table.append)(people(3 * version, 3 * version + 3))
        report = lakemirror.sync(table.path, "--keep-versions=3", *published.flags)

    by_file = StaticTable.from_metadata(report["metadata_location"])
    loaded = published.load() if through_catalog else by_file
    assert set(loaded.refs()) == {"main", "v2", "v3", "v4"}
    for version in (2, 3, 4):
        expected = canonical(table.rows(version))
        assert canonical(read_in_pyiceberg(loaded, version)) == expected
        location = published if through_catalog else report.mirror
        assert canonical(Spark(spark).read(location, snapshot=f"v{version}")) == expected
