"""`--config`: lakemirror's own file, and XTable's dataset file."""

import json
from textwrap import dedent

import pytest
from lakes import delta_table, results, statuses
from plain_iceberg import PlainIceberg

from harness.delta_rs import people
from harness.iceberg_metadata import head

SAVED = {
    "plain": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte-order-mark": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: text.strip().replace("\n", " \r\n").encode("utf-8-sig"),
}


@pytest.fixture
def config(tmp_path):
    def save(text, how="plain"):
        file = tmp_path / "my config.yaml"
        file.write_bytes(SAVED[how](dedent(text).lstrip()))
        return ["--config", file]

    return save


def test_a_table_overrides_the_defaults(lakemirror, quick_readers, config, tmp_path):
    a, b = delta_table(tmp_path / "a", 3), delta_table(tmp_path / "b", 4)
    flags = config(f"""
        target: {tmp_path}/mirrors
        exclude-column: [name]
        tables:
          - {a.path}
          - source: {b.path}
            target: {tmp_path}/own
            exclude-column: region
            format-version: 3
    """)

    reports = results(lakemirror, "sync", *flags)

    assert statuses(reports) == {"a": "synced", "b": "synced"}
    quick_readers.assert_rows(tmp_path / "mirrors/a", people(0, 3).drop_columns("name"))
    quick_readers.assert_rows(tmp_path / "own", people(0, 4).drop_columns("region"))
    assert [head(reports[name].mirror)["format-version"] for name in "ab"] == [2, 3]


def test_the_command_line_outranks_the_file(lakemirror, config, tmp_path):
    a, b = delta_table(tmp_path / "a"), delta_table(tmp_path / "b")
    flags = config(f"""
        tables:
          - {a.path}
          - {{source: {b.path}, format-version: 3, target: {tmp_path}/own}}
    """)

    reports = results(lakemirror, "sync", *flags, b.path, "--format-version", 2)

    assert statuses(reports) == {"b": "synced"}
    assert head(tmp_path / "own")["format-version"] == 2


def test_the_keys_that_only_the_command_has(lakemirror, config, tmp_path):
    flags = config(f"""
        json: True
        log-format: json
        shutdown-timeout: 1s
        junit: {tmp_path}/from-file.xml
        tables: [{tmp_path}/missing]
    """)

    done = lakemirror.run("verify", *flags)

    assert json.loads(done.stdout)["status"] == "failed"
    assert json.loads(done.stderr)["level"] == "ERROR"
    assert 'errors="1"' in (tmp_path / "from-file.xml").read_text()

    (tmp_path / "from-file.xml").unlink()
    done = lakemirror.run("verify", *flags, "--log-format=text", "--junit", tmp_path / "flag.xml")

    assert " ERROR " in done.stderr
    assert [file.name for file in tmp_path.glob("*.xml")] == ["flag.xml"]


def test_environment_variables(lakemirror, quick_readers, config, tmp_path):
    """A value is text, whatever it would mean as YAML."""
    table = delta_table(tmp_path / "a: b" / "t")
    flags = config("""
        target: ${SCRATCH}/${LAKEMIRROR_TEST_UNSET:-fallback}/$${plain}
        tables:
          - ${LAKE}/t
    """)
    cli = lakemirror.with_env({"LAKE": str(table.path.parent), "SCRATCH": str(tmp_path)})

    assert statuses(results(cli, "sync", *flags)) == {"t": "synced"}
    quick_readers.only("pyiceberg").assert_rows(tmp_path / "fallback/${plain}", people(0, 3))


FAULTS = {
    "unknown-key": ("jobs: 2\n\ntaget: x\ntables: [TABLE]\n", 3, "Did you mean target?"),
    "unknown-key-of-a-table": (
        "tables:\n  - source: TABLE\n    # why\n    format_version: 3\n",
        4,
        "Did you mean format-version?",
    ),
    "bad-value": ("tables: [TABLE]\nkeep-for: soon\n", 2, "soon"),
    "unset-variable": ("tables:\n  - TABLE\n  - ${LAKEMIRROR_TEST_UNSET}\n", 3, "TEST_UNSET"),
    "repeated-key": ("jobs: 1\ntables: [TABLE]\njobs: 2\n", 3, "duplicated key"),
    "no-source": ("tables:\n  - TABLE\n  - history: all\n", 3, "source"),
    "xtable-unknown-key": (
        "sourceFormat: DELTA\ntargetFormats: [ICEBERG]\ndatasets:\n  - tableBasepath: TABLE\n",
        4,
        "Did you mean tableBasePath?",
    ),
    "xtable-hudi": (
        "sourceFormat: DELTA\ntargetFormats:\n  - HUDI\ndatasets:\n  - tableBasePath: TABLE\n",
        3,
        "HUDI",
    ),
}


@pytest.mark.parametrize("how", ["plain", "notepad"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_its_line(lakemirror, config, delta_rs_table, fault, how):
    text, line, words = FAULTS[fault]
    delta_rs_table.append(people(0, 3))

    done = lakemirror.run("sync", *config(text.replace("TABLE", delta_rs_table.uri), how))

    assert done.returncode == 2, done.stdout + done.stderr
    assert f"my config.yaml, line {line}: " in done.stderr
    assert words in done.stderr
    assert not (delta_rs_table.path / "_iceberg").exists()


@pytest.mark.parametrize("how", SAVED)
def test_as_people_save_it(lakemirror, quick_readers, config, tmp_path, how):
    a, b = delta_table(tmp_path / "my lake/a a", 3), delta_table(tmp_path / "my lake/b", 4)
    text = f"""
        target: {tmp_path}/my mirrors/
        tables:
          - {a.path}/
          - source: "{b.path}/"  # quoted
    """

    reports = results(lakemirror, "sync", *config(text, how))

    assert statuses(reports) == {"a a": "synced", "b": "synced"}
    quick_readers.assert_rows(tmp_path / "my mirrors/a a", people(0, 3))
    quick_readers.assert_rows(tmp_path / "my mirrors/b", people(0, 4))


@pytest.mark.parametrize("how", ["plain", "notepad"])
def test_xtables_file_from_delta(lakemirror, quick_readers, config, tmp_path, how):
    a, b = delta_table(tmp_path / "a", 3), delta_table(tmp_path / "b", 4)
    text = f"""
        sourceFormat: DELTA
        targetFormats:
          - ICEBERG
        datasets:
          -
            tableBasePath: file:{a.path}/
            tableName: first
            namespace: my.db
            partitionSpec: region:VALUE
          - tableBasePath: {b.path}
            tableName: second
    """

    reports = results(lakemirror, "sync", *config(text, how))

    assert statuses(reports) == {"a": "synced", "b": "synced"}
    quick_readers.assert_rows(a.path / "_iceberg", people(0, 3))
    quick_readers.assert_rows(b.path / "_iceberg", people(0, 4))


def test_xtables_file_from_iceberg(lakemirror, quick_delta_readers, config, tmp_path):
    source = PlainIceberg(tmp_path / "t")
    source.table.append(people(0, 3))
    flags = config(f"""
        sourceFormat: ICEBERG
        targetFormats: [DELTA]
        datasets:
          - tableBasePath: file://{source.path}
            tableDataPath: file://{source.path}/data
            tableName: t
    """)

    assert statuses(results(lakemirror, "sync", *flags)) == {"t": "synced"}
    quick_delta_readers.assert_rows(source.path, people(0, 3))
