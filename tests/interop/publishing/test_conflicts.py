"""What lakemirror did not write to a catalog is never overwritten."""

import json
from dataclasses import replace

import pytest
import requests


def append(table):
    table.append(table.scan().to_arrow().slice(0, 1))


def add_column(table):
    """By hand, because Nessie needs the `last-column-id` that PyIceberg leaves out."""
    field_id = table.metadata.last_column_id + 1
    schema = json.loads(table.schema().model_dump_json())
    schema["schema-id"] += 1
    schema["fields"].append({"id": field_id, "name": "theirs", "type": "long", "required": False})
    updates = [
        {"action": "add-schema", "schema": schema, "last-column-id": field_id},
        {"action": "set-current-schema", "schema-id": -1},
    ]
    url = table.catalog.url("namespaces/{}/tables/{}".format(*table.name()))
    requests.post(url, json={"requirements": [], "updates": updates}, timeout=30).raise_for_status()


def add_partition_field(table):
    table.update_spec().add_identity("kind").commit()


FOREIGN_COMMITS = [append, add_column, add_partition_field]


def assert_left_alone(publication, report, before):
    assert publication.table.name in report["error"]
    assert "left alone" in report["error"]
    after = publication.table.load()
    assert (after.metadata_location, after.metadata) == (before.metadata_location, before.metadata)
    assert publication.mirrored_versions()[-1] == publication.source.version


def test_the_name_of_another_mirror(publication, source, new_source):
    source.create()
    publication.publish()
    before = publication.table.load()
    intruder = replace(publication, source=new_source())
    intruder.source.create()
    intruder.source.append()

    report = intruder.publish(expect="failed")

    assert_left_alone(intruder, report, before)
    publication.assert_in_step()


def test_a_table_takes_the_name_just_before_the_register(proxied, proxy, source, new_source):
    def too_late(request):
        proxied.table.create(source.rows().slice(0, 2), new_source().uri)
        taken.append(proxied.table.load())
        return proxy.forward(request)

    taken = []
    source.create()
    proxy.inject("register", too_late)

    report = proxied.publish(expect="failed")

    assert_left_alone(proxied, report, *taken)
    proxied.readers.assert_rows(proxied.table, source.rows().slice(0, 2))


@pytest.mark.parametrize("commit", FOREIGN_COMMITS)
def test_a_foreign_commit(publication, source, commit):
    source.create()
    publication.publish()
    commit(publication.table.load())
    before = publication.table.load()
    source.append()

    report = publication.publish(expect="failed")

    assert_left_alone(publication, report, before)


@pytest.mark.parametrize("commit", FOREIGN_COMMITS)
def test_a_foreign_commit_just_before_ours(proxied, proxy, source, commit):
    def too_late(request):
        commit(proxied.table.load())
        written.append(proxied.table.load())
        return proxy.forward(request)

    written = []
    source.create()
    proxied.publish()
    source.append()
    proxy.inject("commit", too_late)

    report = proxied.publish(expect="failed")

    assert_left_alone(proxied, report, *written)


def test_dropping_the_table_is_the_remedy(publication, source):
    source.create()
    publication.publish()
    append(publication.table.load())
    source.append()
    assert "drop it" in publication.publish(expect="failed")["error"]

    publication.table.catalog.client().drop_table(publication.table.name)
    publication.publish(expect="up-to-date")

    publication.assert_in_step()
