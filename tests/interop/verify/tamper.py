"""Mirrors on local disk, and ways to make them wrong that leave them well formed."""

import json
import struct
from pathlib import Path

import fastavro

from harness.files import commit_file
from harness.iceberg_metadata import head


def local(uri):
    return Path(uri.removeprefix("file://"))


def edit_avro(path, change):
    """`change` gets the records, and edits the list in place."""
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        records = list(reader)
    change(records)
    header = {key: value for key, value in reader.metadata.items() if not key.startswith("avro.")}
    with path.open("wb") as file:
        fastavro.writer(file, json.loads(reader.metadata["avro.schema"]), records, metadata=header)
    return records


class IcebergMirror:
    """Each fault gives the name of the data file or column that it is in."""

    def __init__(self, path):
        self.path = path

    def edit_metadata(self, change):
        metadata = head(self.path)
        change(metadata)
        version = (self.path / "metadata/version-hint.text").read_text()
        (self.path / f"metadata/v{version}.metadata.json").write_text(json.dumps(metadata))

    def edit_list(self, change):
        edit_avro(local(head(self.path)["snapshots"][-1]["manifest-list"]), change)

    def edit_entries(self, change, content=0):
        """Edit the first manifest of data or of deletes, and make its list agree."""
        results = []

        def edit(manifests):
            listed = next(manifest for manifest in manifests if manifest["content"] == content)
            path = local(listed["manifest_path"])
            entries = edit_avro(path, lambda entries: results.append(change(entries)))
            listed["manifest_length"] = path.stat().st_size
            listed["added_files_count"] = len(entries)
            listed["added_rows_count"] = sum(e["data_file"]["record_count"] for e in entries)

        self.edit_list(edit)
        return results[0]

    def edit_file(self, change):
        def edit(entries):
            change(entries[0]["data_file"])
            return local(entries[0]["data_file"]["file_path"]).name

        return self.edit_entries(edit)

    def lose_file(self):
        return local(self.edit_entries(list.pop)["data_file"]["file_path"]).name

    def add_file(self):
        def add(entries):
            file = entries[0]["data_file"]
            stray = file | {"file_path": file["file_path"] + ".stray"}
            entries.append(entries[0] | {"data_file": stray})

        self.edit_entries(add)
        return ".stray"

    def double_file(self):
        self.edit_entries(lambda entries: entries.append(entries[0]))
        return self.edit_file(lambda _: None)

    def lose_vector(self):
        return local(self.edit_entries(list.pop, 1)["data_file"]["referenced_data_file"]).name

    def lose_vector_file(self):
        file = next((self.path / "deletes").iterdir())
        file.unlink()
        return file.name

    def change_partition(self):
        return self.edit_file(lambda file: file["partition"].update(region="r1"))

    def change_row_count(self):
        return self.edit_file(lambda file: file.update(record_count=file["record_count"] + 1))

    def narrow_bound(self):
        return self.edit_file(lambda f: f["upper_bounds"][0].update(value=struct.pack("<q", -1)))

    def change_null_count(self):
        return self.edit_file(lambda file: file["null_value_counts"][1].update(value=1))

    def change_type(self):
        self.edit_metadata(lambda table: table["schemas"][-1]["fields"][0].update(type="int"))
        return "column id"

    def lose_column(self):
        self.edit_metadata(lambda table: table["schemas"][-1]["fields"].pop(1))
        return "column name"


class DeltaMirror:
    def __init__(self, path):
        self.path = path

    def edit_commit(self, change):
        file = commit_file(self.path, 0)
        actions = [json.loads(line) for line in file.read_text().splitlines()]
        result = change(actions)
        file.write_text("".join(json.dumps(action) + "\n" for action in actions))
        return result

    def edit_file(self, change):
        """Edit the `add` that has a deletion vector."""

        def edit(actions):
            add = next(a["add"] for a in actions if "deletionVector" in a.get("add", {}))
            change(add, actions)
            return Path(add["path"]).name

        return self.edit_commit(edit)

    def edit_stats(self, change):
        def edit(add, _):
            stats = json.loads(add["stats"])
            change(stats)
            add["stats"] = json.dumps(stats)

        return self.edit_file(edit)

    def edit_columns(self, change):
        def edit(actions):
            metadata = next(action["metaData"] for action in actions if "metaData" in action)
            schema = json.loads(metadata["schemaString"])
            change(schema["fields"])
            metadata["schemaString"] = json.dumps(schema)

        self.edit_commit(edit)

    def lose_file(self):
        return self.edit_file(lambda add, actions: actions.remove({"add": add}))

    def add_file(self):
        self.edit_file(lambda add, actions: actions.insert(1, {"add": add | {"path": "stray"}}))
        return "stray"

    def double_file(self):
        def double(add, actions):
            actions.insert(1, {"add": {k: v for k, v in add.items() if k != "deletionVector"}})

        return self.edit_file(double)

    def lose_vector(self):
        return self.edit_file(lambda add, _: add.pop("deletionVector"))

    def lose_vector_file(self):
        file = next((self.path / "_dv").iterdir())
        file.unlink()
        return file.name

    def change_partition(self):
        return self.edit_file(lambda add, _: add["partitionValues"].update(region="r1"))

    def change_row_count(self):
        return self.edit_stats(lambda stats: stats.update(numRecords=stats["numRecords"] + 1))

    def narrow_bound(self):
        return self.edit_stats(lambda stats: stats["maxValues"].update(name="n"))

    def change_null_count(self):
        return self.edit_stats(lambda stats: stats["nullCount"].update(name=stats["numRecords"]))

    def change_type(self):
        self.edit_columns(lambda columns: columns[0].update(type="integer"))
        return "column id"

    def lose_column(self):
        self.edit_columns(lambda columns: columns.pop(1))
        return "column name"
