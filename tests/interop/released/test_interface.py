"""Nothing leaves the released command line, config file, reports, metrics or routes."""

import json
import re
import shlex
from pathlib import Path

import pyarrow as pa
import pytest
import requests

from catalogs.mocks.server import Mock, problem
from catalogs.serving import CLIENT_ID, CLIENT_SECRET, LOGINS, TOKEN, serve
from harness.delta_rs import DeltaRsTable, people
from harness.handwritten import HandwrittenTable, column, protocol, with_column
from harness.process import wait_until
from verify.duckdb_user import duckdb_user
from verify.sources import from_delta


def read_sections():
    """The words of each line in interface.txt, by the heading of its section."""
    sections = {}
    for line in Path(__file__).with_name("interface.txt").read_text().splitlines():
        if line.startswith("["):
            lines = sections[line.strip("[]")] = []
        elif words := shlex.split(line, comments=True):
            lines.append(words)
    return sections


SECTIONS = read_sections()


def lines_of(kind, verb):
    """The lines of every section such as `[flags of watch, serve]` that names the verb."""
    prefix = f"{kind} of "
    lines = [
        words
        for heading, section in SECTIONS.items()
        if heading.startswith(prefix) and verb in heading.removeprefix(prefix).split(", ")
        for words in section
    ]
    assert lines, f"interface.txt has no {kind} of {verb}"
    return lines


class EmptyCatalog(Mock):
    def answer(self, request):
        return problem(404, "NotFoundException", "This catalog has nothing")


@pytest.fixture(scope="module")
def url():
    with EmptyCatalog() as catalog:
        yield catalog.url


@pytest.fixture
def table(tmp_path, monkeypatch):
    """A Delta table at `people`, below the working directory."""
    monkeypatch.chdir(tmp_path)
    table = DeltaRsTable(tmp_path / "people")
    table.append(people(0, 6), partition_by=["region"])
    return table


@pytest.mark.parametrize("verb", ["sync", "watch", "serve", "status", "verify", "sql"])
def test_flags(lakemirror, url, verb):
    """A trailing `--help` has the arguments before it parsed, and nothing run."""

    def is_accepted(*arguments):
        return lakemirror.run(verb, "people", *arguments, "--help").returncode == 0

    assert not is_accepted("--no-such-flag")
    assert not is_accepted("--to", "no-such-format")
    rejected = []
    for flag, *values in lines_of("flags", verb):
        uses = [[flag, value.replace("URL", url)] for value in values] or [[flag]]
        rejected += [use for use in uses if not is_accepted(*use)]
    assert rejected == []


def test_flags_without_a_verb(lakemirror):
    for (flag,) in lines_of("flags", "lakemirror"):
        done = lakemirror.run(flag)
        assert (done.returncode, "lakemirror" in done.stdout) == (0, True), flag


def test_completions(lakemirror):
    for (shell,) in lines_of("shells", "completions"):
        done = lakemirror.run("completions", shell)
        assert (done.returncode, "exclude-column" in done.stdout) == (0, True), shell


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("place", ["top level", "table"])
def test_config_keys(lakemirror, url, place):
    def usage_error(key, value):
        """Empty if the config is accepted, whatever then becomes of the table."""
        # Some keys make no sense without a name, a catalog or a target.
        keys = {"name": "sales.*"}
        if key.endswith("catalog-option"):
            keys[key.removesuffix("-option")] = url
        if key == "target-storage-option":
            keys["target"] = "mirrors"
        keys[key] = value.replace("URL", url)
        source = "sales.people" if "source-catalog" in keys else "people"
        pairs = [f"{key}: {value}" for key, value in keys.items()]
        if place == "table":
            lines = ["tables:", f"  - source: {source}", *(f"    {pair}" for pair in pairs)]
        else:
            lines = [*pairs, f"tables: [{source}]"]
        Path("lake.yaml").write_text("\n".join(lines))
        done = lakemirror.run("status", "--config", "lake.yaml")
        assert done.returncode in (0, 1, 2, 3), done.stderr
        return done.stderr if done.returncode == 2 else ""

    assert "no-such-key" in usage_error("no-such-key", "1")
    lines = SECTIONS["config keys at the top level and in a table"]
    if place == "top level":
        lines = lines + SECTIONS["config keys at the top level"]
    errors = {(key, value): usage_error(key, value) for key, *values in lines for value in values}
    assert {use: error for use, error in errors.items() if error} == {}


def test_xtable_keys(lakemirror, table):
    lines = [f"{key}: {value}" for key, value in SECTIONS["keys of an XTable dataset file"]]
    lines += ["datasets:", "  -"]
    lines += [f"    {key}: {value}" for key, value in SECTIONS["keys of an XTable dataset"]]
    Path("xtable.yaml").write_text("\n".join(lines))

    done = lakemirror.run("sync", "--config", "xtable.yaml", "--json")

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["mirror"] == (table.path / "_iceberg").as_uri()


def typed_keys(value, path=""):
    """The path and JSON type of each string and number in a value."""
    match value:
        case dict():
            for key, member in value.items():
                yield from typed_keys(member, f"{path}.{key}" if path else key)
        case list():
            for element in value:
                yield from typed_keys(element, f"{path}[]")
        case str():
            yield path, "string"
        case int() | float() if not isinstance(value, bool):
            yield path, "number"


def test_report_keys(lakemirror, table, tmp_path, tmp_path_factory):
    """Most keys are printed only when they apply, so this brings about each such case."""
    user = duckdb_user(lakemirror, tmp_path_factory.mktemp("home"))
    printed = []

    def run(*arguments):
        done = user.run(*arguments, "--json")
        assert done.stdout, done.stderr
        printed.append(json.loads(done.stdout))

    run("sync", tmp_path / "absent")
    unsigned = HandwrittenTable(tmp_path / "unsigned")
    run("sync", with_column(unsigned, "long", pa.array([1], pa.uint32())))

    with serve(lakemirror, tmp_path, [table.path], "--name", "sales.*") as server:
        catalog = ["--catalog", server.url, "--name", "sales.people"]
        run("sync", table.path, *catalog)
        run("status", table.path, *catalog)
    run("sql", table.path, "--for", "duckdb")
    run("verify", table.path, "--reader", "duckdb")

    for damage in ("lose_vector", "change_partition"):
        source = HandwrittenTable(tmp_path / damage)
        getattr(from_delta(lakemirror, source), damage)()
        run("verify", source.path, "--reader", "duckdb")

    # DuckDB misreads an empty partition value in the source, which the verification notes.
    empty = HandwrittenTable(tmp_path / "empty")
    schema = empty.metadata(column("id", "long"), column("p", "string"), partition_by=["p"])
    empty.commit(protocol(), schema, empty.file(pa.table({"id": [1]}), partition={"p": ""}))
    run("sync", empty.path)
    run("verify", empty.path, "--reader", "duckdb")

    found = {key for report in printed for key in typed_keys(report)}
    assert set(map(tuple, SECTIONS["report keys"])) - found == set()


@pytest.fixture(params=["watch", "serve"])
def verb(request):
    return request.param


@pytest.fixture
def server(lakemirror, table, tmp_path, verb):
    flags = ["--name", "sales.*", *LOGINS]
    with serve(lakemirror, tmp_path, [table.path], *flags, verb=verb) as server:
        wait_until(lambda: call(server, "GET", "/readyz").ok, "the server to be ready")
        yield server


def call(server, method, route):
    if route.endswith("/oauth/tokens"):
        login = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        options = {"data": {"grant_type": "client_credentials", **login}}
    else:
        options = {"headers": {"Authorization": f"Bearer {TOKEN}"}}
    return requests.request(method, server.url + route, timeout=10, **options)


def test_routes(server, verb):
    wanted = {(method, route): int(status) for method, route, status in lines_of("routes", verb)}

    assert {request: call(server, *request).status_code for request in wanted} == wanted


def test_metrics(server):
    text = call(server, "GET", "/metrics").text

    for name, kind, *labels in SECTIONS["metrics"]:
        assert f"# TYPE {name} {kind}\n" in text
        sample = re.search(rf"^{name}(\{{.*\}})? \S+$", text, re.MULTILINE)
        assert sample, f"{name} has no sample"
        assert set(re.findall(r'(\w+)="', sample[1] or "")) == set(labels), name
