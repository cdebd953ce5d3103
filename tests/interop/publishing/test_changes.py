"""A catalog follows a changing table, and readers get the exact rows through it."""

import pytest

RETYPED = {"id": "string", "region": "long"}
SAME_NAMES = {"id": "long", "region": "string", "kind": "string"}

both_mappings = pytest.mark.parametrize("column_mapping", [False, True], ids=["plain", "mapped"])


def evolve(source):
    """Changes that keep the mirror's history. Yields after each."""
    yield source.append()
    yield source.delete_a_row()
    yield source.add_column("score")
    yield source.delete_a_row()
    yield source.repartition("kind")
    yield source.repartition()
    yield source.repartition("region")


@both_mappings
def test_each_change_in_turn(publication, source, column_mapping):
    source.create(column_mapping=column_mapping)
    publication.publish()
    publication.assert_in_step()

    for _ in evolve(source):
        publication.publish()
        publication.assert_in_step()


@both_mappings
def test_catching_up_on_several_changes(publication, source, column_mapping):
    source.create(column_mapping=column_mapping)
    publication.publish()
    for _ in evolve(source):
        publication.mirror_only()
    assert publication.table.position() == "0"

    publication.publish(expect="up-to-date")

    publication.assert_in_step()


def test_a_first_publish_of_a_mirror_with_a_past(publication, source):
    source.create()
    publication.mirror_only()
    for _ in evolve(source):
        publication.mirror_only()

    publication.publish(expect="up-to-date")
    publication.assert_in_step()

    source.add_column("rank")
    source.repartition("kind")
    publication.publish()
    publication.assert_in_step()


def test_deletion_vectors_in_format_version_3(publication, source):
    source.create()
    if publication.is_nessie:
        report = publication.publish("--format-version", 3, expect="failed")
        assert "--format-version" in report["error"]
        assert publication.mirrored_versions() == [0]
        assert not publication.table.exists()
        return
    publication.publish("--format-version", 3)

    for change in (source.delete_a_row, source.append, source.delete_a_row):
        change()
        publication.publish()
        publication.assert_in_step()
    assert publication.table.load().format_version == 3


def test_snapshots_expire_by_age(publication, source):
    source.create(days_ago=30)
    publication.publish()
    source.append()
    publication.publish()
    publication.assert_in_step([1])

    source.return_to_today()
    source.append()
    source.delete_a_row()
    publication.publish()

    publication.assert_in_step([2, 3])


def test_snapshots_expire_by_number(publication, source):
    """The catalog's own head is among those that expire while it is behind."""
    source.create()
    source.append()
    publication.publish()
    source.append()
    publication.publish()
    for _ in range(101):
        source.repartition("region")
    publication.mirror_only()

    publication.publish(expect="up-to-date")
    publication.assert_in_step(range(4, 104))

    source.append()
    publication.publish()
    publication.assert_in_step(range(5, 105))


def test_old_commits_after_someone_sets_a_property(publication, source):
    """Java rejects a snapshot that is much older than the table's last change."""
    source.create(days_ago=1)
    publication.publish()
    publication.table.load().transaction().set_properties(comment="Events").commit_transaction()
    source.append()
    source.append()

    publication.publish()

    publication.assert_in_step()
    assert publication.table.load().properties["comment"] == "Events"


def test_a_rebuild(publication, source):
    source.create()
    publication.publish()
    source.delete_a_row()
    publication.publish()

    publication.publish("--rebuild")
    publication.assert_in_step([1])

    source.append()
    publication.publish()
    publication.assert_in_step([1, 2])


@both_mappings
def test_a_replace_that_changes_types(publication, source, server_name, column_mapping):
    source.create(column_mapping=column_mapping)
    publication.publish()

    source.replace(RETYPED, "region")
    if server_name == "hive":
        # The metastore compares column types by position, and refuses this change.
        name = publication.table.name
        assert (
            f"drop {name} from it without purging" in publication.publish(expect="failed")["error"]
        )
        assert publication.table.position() == "0"
        publication.table.catalog.client().drop_table(name)
        publication.publish(expect="up-to-date")
    else:
        publication.publish()
    publication.assert_in_step([1])

    source.delete_a_row()
    publication.publish()
    publication.assert_in_step([1, 2])


@pytest.mark.parametrize("partition_by", [["region"], ["kind"], []], ids=["same", "other", "none"])
def test_a_replace_gives_a_partition_columns_name_another_id(publication, source, partition_by):
    def region_id():
        return publication.table.load().schema().find_field("region").field_id

    source.create(column_mapping=True)
    publication.publish()
    before = region_id()

    source.replace(SAME_NAMES, *partition_by)
    publication.publish()
    publication.assert_in_step([1])
    assert region_id() != before

    source.repartition("region")
    publication.publish()
    publication.assert_in_step([1, 2])


@both_mappings
def test_catching_up_across_restarts(publication, source, column_mapping):
    source.create(column_mapping=column_mapping)
    publication.publish()
    changes = [
        lambda: source.add_column("score"),
        lambda: source.repartition("kind"),
        lambda: source.replace(RETYPED, "region"),
        lambda: source.replace(SAME_NAMES, "region"),
        source.delete_a_row,
    ]
    for change in changes:
        change()
        publication.mirror_only()

    publication.publish(expect="up-to-date")

    publication.assert_in_step([4, 5])
