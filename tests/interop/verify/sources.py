"""One table of people with a deleted row, in each format, with its mirror."""

import shutil

import pyarrow as pa

from harness.handwritten import changed, column, protocol
from verify.tamper import DeltaMirror, IcebergMirror


def from_delta(lakemirror, table, *flags):
    def file(region, ids):
        names = [f"n{i}" for i in ids]
        stats = {
            "minValues": {"id": ids[0], "name": names[0]},
            "maxValues": {"id": ids[-1], "name": names[-1]},
            "nullCount": {"id": 0, "name": 0},
        }
        rows = pa.table({"id": ids, "name": names})
        return table.file(rows, partition={"region": region}, stats=stats)

    columns = [column("id", "long"), column("name", "string"), column("region", "string")]
    table.commit(
        protocol("deletionVectors"),
        table.metadata(*columns, partition_by=["region"]),
        changed(file("r0", [0, 3, 6]), deletionVector=table.vector([1])),
        file("r1", [1, 4, 7]),
        file("r2", [2, 5, 8]),
    )
    return IcebergMirror(lakemirror.sync(table.path, *flags).mirror)


def from_iceberg(lakemirror, table, directory):
    """The source is our own Iceberg mirror of `table`, without the marks that say so."""
    from_delta(lakemirror, table, "--target", directory)
    shutil.rmtree(table.path / "_delta_log")
    head = directory / "metadata/v1.metadata.json"
    head.write_text(head.read_text().replace("lakemirror.", "other."))
    return DeltaMirror(lakemirror.sync(directory).mirror)
