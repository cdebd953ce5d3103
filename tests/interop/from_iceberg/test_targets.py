"""Delta mirrors away from their source, and in an object store."""

import pyarrow as pa

from harness.cli import repeated
from harness.delta_rs import people
from harness.files import actions, contents
from harness.minio import BUCKET


def test_elsewhere_on_local_disk(assert_mirrored, delta_readers, iceberg, tmp_path):
    target = tmp_path / "mirrors/a b"
    iceberg.create(partition_by="region")
    iceberg.sql("INSERT INTO $t VALUES (0, 'a', 'r0'), (1, 'b', 'r0'), (2, 'c', 'x y%')")
    assert assert_mirrored("region = 'r0'", flags=["--target", target]).mirror == target
    assert all(add["path"].startswith("../") for add in actions(target, 0, "add"))

    iceberg.sql("DELETE FROM $t WHERE id = 1")
    before = contents(iceberg.path)
    assert_mirrored("region = 'r0'", readers=delta_readers, flags=["--target", target], ids=[0, 2])
    assert contents(iceberg.path) == before
    assert not (iceberg.path / "_delta_log").exists()


def on_s3(catalog):
    storage = repeated("--storage-option", catalog.store.storage_options())
    return ["--source-catalog", catalog.url, *storage]


def test_on_s3(lakemirror, s3_delta_readers, minio, catalog):
    uri = minio.uri("stored/people")
    table = catalog.table("stored.people").create(people(0, 6), uri, "region")
    assert lakemirror.sync("stored.people", *on_s3(catalog))["mirror"] == uri
    s3_delta_readers.assert_rows(uri, people(0, 6), ["region = 'r1'"])

    table.delete("id = 0")
    for number in range(6, 16):
        table.append(people(number, number + 1))
    assert lakemirror.sync("stored.people", *on_s3(catalog))["commits"] == 11

    minio.client.head_object(Bucket=BUCKET, Key="stored/people/_delta_log/_last_checkpoint")
    s3_delta_readers.assert_rows(uri, people(1, 16), ["region = 'r1'"])
    s3_delta_readers.assert_rows(uri, people(0, 6), snapshot=0)


def test_a_commit_that_is_uploaded_in_parts(lakemirror, s3_delta_readers, minio, catalog):
    """Each file's statistics repeat the long names three times."""
    numbers = range(120)
    rows = pa.table({"id": numbers} | {f"c{n}_{'x' * 6000}": numbers for n in range(10)})
    uri = minio.uri("stored/wide")
    table = catalog.table("stored.wide").create(rows, uri, "id")

    lakemirror.sync("stored.wide", *on_s3(catalog))

    listing = minio.client.list_objects_v2(Bucket=BUCKET, Prefix="stored/wide/_delta_log/")
    (commit,) = listing["Contents"]
    assert commit["Key"].endswith(f"/{0:020}.json")
    assert commit["Size"] > 20 * 2**20
    assert "Uploads" not in minio.client.list_multipart_uploads(Bucket=BUCKET)
    s3_delta_readers.assert_rows(uri, rows, ["id = 7"])

    table.append(rows.slice(7, 1))
    assert lakemirror.sync("stored.wide", *on_s3(catalog))["commits"] == 1
    s3_delta_readers.assert_matching(uri, pa.concat_tables([rows, rows.slice(7, 1)]), "id = 7")
