"""Snowflake's statements, held to the syntax in its SQL reference. No Snowflake runs them."""

import re

import pytest

from catalogs.mocks.server import Mock
from catalogs.statements import ODD, statements
from harness.cli import repeated
from harness.delta_rs import DeltaRsTable, people

TOKENS = re.compile(r"""--[^\n]*|'(?P<string>(?:[^'\\]|''|\\.)*)'|"(?P<name>(?:[^"]|"")*)"|\s+""")
VOLUME = (
    "CREATE EXTERNAL VOLUME IF NOT EXISTS @ STORAGE_LOCATIONS = ((NAME = ? STORAGE_PROVIDER = ? "
    "STORAGE_BASE_URL = ? STORAGE_AWS_ROLE_ARN = ?)) ALLOW_WRITES = FALSE;"
)
INTEGRATION = "CREATE CATALOG INTEGRATION IF NOT EXISTS @ CATALOG_SOURCE = {} ENABLED = TRUE;"
TABLE = "CREATE ICEBERG TABLE IF NOT EXISTS @ CATALOG = ? EXTERNAL_VOLUME = ? {};"


def parse(statement):
    """A statement with `?` for each string and `@` for each identifier, and what they stand for."""
    values = []

    def replace(token):
        if token["string"] is not None:
            values.append(re.sub(r"'(')|\\(.)", r"\1\2", token["string"]))
            return "?"
        if token["name"] is not None:
            values.append(token["name"].replace('""', '"'))
            return "@"
        return " "

    return " ".join(TOKENS.sub(replace, statement).split()), values


@pytest.fixture
def snowflake(lakemirror, minio):
    """Sync a source, and parse its statements."""

    def run(source, *flags):
        storage = repeated("--storage-option", minio.storage_options())
        lakemirror.sync(source, *storage)
        return [
            parse(text) for text in statements(lakemirror, source, "snowflake", *storage, *flags)
        ]

    return run


@pytest.fixture
def source(minio, namespace):
    table = DeltaRsTable(minio.uri(f"{namespace}/people"), minio.storage_options())
    table.append(people(0, 3))
    return table.uri


def test_metadata_files(snowflake, source):
    head = "_iceberg/metadata/v1.metadata.json"

    assert snowflake(source) == [
        (VOLUME, ["PEOPLE_VOLUME", "lakemirror", "S3", f"{source}/", "<role arn>"]),
        (INTEGRATION.format("OBJECT_STORE TABLE_FORMAT = ICEBERG"), ["PEOPLE_CATALOG"]),
        (
            TABLE.format("METADATA_FILE_PATH = ?"),
            ["PEOPLE", '"PEOPLE_CATALOG"', '"PEOPLE_VOLUME"', head],
        ),
        ("ALTER ICEBERG TABLE @ REFRESH ?;", ["PEOPLE", head]),
    ]


@pytest.mark.parametrize(
    ("options", "config", "login", "values"),
    [
        ({"token": "dummy"}, "", "BEARER BEARER_TOKEN = ?", ["<token>"]),
        (
            {"credential": "a:b", "scope": "it's", "oauth2-server-uri": "http://127.0.0.1/token"},
            "",
            "OAUTH OAUTH_TOKEN_URI = ? OAUTH_CLIENT_ID = ? OAUTH_CLIENT_SECRET = ? "
            "OAUTH_ALLOWED_SCOPES = (?)",
            ["http://127.0.0.1/token", "<client id>", "<client secret>", "it's"],
        ),
        (
            {"rest.auth.type": "sigv4", "rest.signing-region": "eu-west-1"}
            | {"rest.access-key-id": "dummy", "rest.secret-access-key": "dummy"},
            " CATALOG_API_TYPE = AWS_API_GATEWAY",
            "SIGV4 SIGV4_IAM_ROLE = ? SIGV4_SIGNING_REGION = ?",
            ["<role arn>", "eu-west-1"],
        ),
    ],
    ids=["bearer", "oauth", "sigv4"],
)
def test_a_rest_catalog(snowflake, source, options, config, login, values):
    name = f"{ODD} \\'; --"
    with Mock() as unasked:
        flags = ["--catalog", unasked.url, "--name", f"o'ur.sales.{name}"]
        flags += repeated("--catalog-option", options | {"warehouse": "la'ke\\"})
        _, integration, table, refresh = snowflake(source, *flags)

    rest = (
        "ICEBERG_REST TABLE_FORMAT = ICEBERG "
        f"REST_CONFIG = (CATALOG_URI = ? CATALOG_NAME = ?{config}) "
        f"REST_AUTHENTICATION = (TYPE = {login})"
    )
    named = [f"{name}_catalog", unasked.url, "la'ke\\", *values]
    assert integration == (INTEGRATION.format(rest), named)
    shape, (own_name, catalog, volume, *in_catalog) = table
    assert shape == TABLE.format("CATALOG_NAMESPACE = ? CATALOG_TABLE_NAME = ? AUTO_REFRESH = TRUE")
    assert (own_name, in_catalog) == (name, ["o'ur.sales", name])
    assert [parse(catalog), parse(volume)] == [
        ("@", [f"{name}_{k}"]) for k in ("catalog", "volume")
    ]
    assert refresh == ("ALTER ICEBERG TABLE @ REFRESH;", [name])


def test_a_delta_mirror(snowflake, minio, catalog, namespace):
    location = minio.uri(f"{namespace}/it's people")
    source = catalog.table(f"{namespace}.people").create(people(0, 3), location)

    volume, integration, table, refresh = snowflake(source.metadata_location)

    assert volume[0] == VOLUME
    assert integration[0] == INTEGRATION.format("OBJECT_STORE TABLE_FORMAT = DELTA")
    assert table[0] == TABLE.format("BASE_LOCATION = ? AUTO_REFRESH = TRUE")
    assert (volume[1][3], table[1][3]) == (minio.uri(f"{namespace}/"), "it's people/")
    assert refresh == ("ALTER ICEBERG TABLE @ REFRESH;", ["it's people"])
