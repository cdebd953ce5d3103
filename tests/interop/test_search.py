"""Which tables a run takes on, when the sources or the config are not as tidy as they could be."""

import json
import shutil

import pytest

from harness.files import copy_fixture


def reports(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_table_of_a_config_keeps_its_place_under_the_target(lakemirror, tmp_path):
    first, second = (copy_fixture("delta/orders", tmp_path / name) for name in "ab")
    config = tmp_path / "lake.yaml"
    config.write_text(
        json.dumps({"target": str(tmp_path / "out"), "tables": [str(first), str(second)]})
    )

    (report,) = reports(lakemirror.run("sync", f"file://{first}/", "--config", config, "--json"))

    assert report["mirror"] == f"file://{tmp_path}/out/a"


def test_a_search_passes_over_mirrors(lakemirror, tmp_path):
    table = copy_fixture("delta/orders", tmp_path / "orders")
    lakemirror.sync(table, "--target", tmp_path / "copy")
    shutil.rmtree(table)
    kept = copy_fixture("delta/orders", tmp_path / "kept")

    done = lakemirror.run("sync", tmp_path, "--recursive", "--json")

    assert (done.returncode, [r["source"] for r in reports(done)]) == (0, [f"file://{kept}"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("catalog-option: {token:hunter2}", "each entry of catalog-option"),
        ("catalog-option: ['token:hunter2==']", "expected KEY=VALUE"),
        ("- " * 50_000, "levels deep"),
    ],
    ids=["no-space", "no-equals", "nested"],
)
def test_a_mistyped_config_is_refused_without_its_secret(lakemirror, tmp_path, text, cause):
    (tmp_path / "lake.yaml").write_text(text)

    done = lakemirror.run("sync", "--config", tmp_path / "lake.yaml")

    assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (2, True, False)
