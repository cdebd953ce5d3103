"""The client of Snowflake's SQL API, against the mock: logins, waiting, and what goes wrong."""

import math
import time

import pytest

from catalogs.mocks.server import Mock, Reply, reply
from harness.delta_rs import DeltaRsTable, people
from verify import snowflake_trial
from verify.snowflake_api import ACCOUNT, BUSY, TOKEN, USER, Snowflake, error, run_openssl

TYPE = "X-Snowflake-Authorization-Token-Type"


@pytest.fixture(scope="module")
def source(lakemirror, tmp_path_factory):
    table = DeltaRsTable(tmp_path_factory.mktemp("snowflake") / "people")
    table.append(people(0, 6))
    lakemirror.sync(table.path)
    return table.path


@pytest.fixture(scope="module")
def keys(tmp_path_factory, openssl):
    """The user's, and another."""
    paths = [tmp_path_factory.mktemp("key") / "rsa_key.p8" for _ in range(2)]
    for path in paths:
        run_openssl("genpkey", "-algorithm", "RSA", "-out", path)
    return paths


@pytest.fixture
def snowflake(keys):
    with Snowflake() as mock:
        mock.key = keys[0]
        mock.attach("PEOPLE", people(0, 6))
        yield mock


@pytest.fixture
def verify(lakemirror, snowflake, source):
    def run(options=None, expect="verified", env=None):
        runner = lakemirror.with_env({"LAKEMIRROR_LOG": "trace"} | (env or {}))
        return snowflake_trial.verify(runner, snowflake, source, options, expect=expect)

    return run


def key_pair(path):
    return {"account": ACCOUNT.lower(), "user": USER.lower(), "private-key.file": str(path)}


def first(method, *replies):
    """Give these answers to the first requests with this method."""
    left = list(replies)
    return lambda request: left.pop(0) if left and request.method == method else None


def test_polling_and_partitions(verify, snowflake):
    snowflake.polls = 2

    verify()

    assert snowflake.statuses() == [202, 202, 202, 200, 200, 202, 202, 202, 200]
    request, partition = snowflake.log[4]
    assert (request.query, partition.headers) == ({"partition": "1"}, {"Content-Encoding": "gzip"})


def test_a_status_url_is_not_followed(verify, snowflake):
    with Mock() as elsewhere:
        snowflake.status_origin = elsewhere.origin
        verify()

    assert elsewhere.log == []


@pytest.mark.parametrize("method", ["POST", "GET"])
def test_429_is_waited_out(verify, snowflake, method):
    snowflake.before = first(method, *[BUSY] * 6)

    verify()

    assert (snowflake.statuses().count(429), len(snowflake.statements)) == (6, 2)


def test_retry_after_is_honoured(verify, snowflake):
    snowflake.before = first("POST", Reply(429, BUSY.body, {"Retry-After": "1"}))
    start = time.monotonic()

    verify()

    assert time.monotonic() - start >= 1


def test_a_statement_whose_reply_was_lost_runs_once(verify, snowflake):
    lose = first("POST", Reply(504))
    snowflake.after = lambda request, answer: lose(request) or answer

    verify()

    retries = [request.query.get("retry") for request in snowflake.requests("POST")]
    assert (retries, len(snowflake.statements)) == ([None, "true", None], 2)


def test_a_statement_is_cancelled_at_the_timeout(verify, snowflake):
    snowflake.polls = math.inf

    report = verify({"token": TOKEN, "timeout": "1s"}, expect="failed")

    assert "no result within 1s" in report["error"]
    assert snowflake.requests("POST")[0].json()["timeout"] == 1
    assert [statement.cancelled for statement in snowflake.statements.values()] == [True]


FAULTS = {
    "timeout": (error(408, "000630", "Statement reached its timeout"), "Raise the timeout"),
    "long wait": (Reply(429, BUSY.body, {"Retry-After": "9999"}), "429 Too Many Requests"),
    "forbidden": (Reply(403), "403 Forbidden. Check the role"),
    "redirect": (Reply(302, b"", {"Location": "/elsewhere"}), "302 Found. Check the account"),
    "web page": (Reply(200, b"<html>"), "did not answer as Snowflake's SQL API"),
    "odd handle": (reply({"statementHandle": "../../x"}, 202), "did not answer as"),
}


@pytest.mark.parametrize(("answer", "message"), FAULTS.values(), ids=FAULTS)
def test_a_failed_submission(verify, snowflake, answer, message):
    snowflake.before = lambda _: answer

    assert message in verify(expect="failed")["error"]
    assert len(snowflake.log) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply({"data": []}), "sent 2 of the 3 rows"),
        (Reply(200, b"\x1f\x8b\x08"), "did not answer"),
    ],
    ids=["short", "cut off"],
)
def test_a_damaged_partition_is_no_difference(verify, snowflake, answer, message):
    snowflake.before = lambda request: answer if "partition" in request.query else None

    assert message in verify(expect="failed")["error"]


def test_a_table_that_is_not_attached(verify):
    message = verify({"token": TOKEN, "table": "nobody"}, expect="failed")["error"]

    assert "(002003): SQL compilation error: Table 'NOBODY' does not exist" in message
    assert "attached" in message


def test_names_stay_names(verify, snowflake):
    snowflake.engine.tables["LAKE", "a.b", 'x"; SELECT 1 --'] = people(0, 6)
    names = {"table": '"x""; SELECT 1 --"', "schema": '"a.b"', "database": "lake", "role": "reader"}

    verify({"token": TOKEN} | names)

    assert {request.json()["role"] for request in snowflake.requests("POST")} == {"READER"}


def test_settings_from_the_environment(lakemirror, snowflake, source, keys):
    variables = {"URL": snowflake.url, "ACCOUNT": ACCOUNT, "USER": USER, "WAREHOUSE": "small"}
    variables |= {"PRIVATE_KEY_FILE": str(keys[0]), "TABLE": "lake.public.people"}
    runner = lakemirror.with_env({f"SNOWFLAKE_{key}": value for key, value in variables.items()})

    done = runner.run("verify", source, "--reader", "snowflake")

    assert done.returncode == 0, done.stdout + done.stderr
    assert {request.json()["warehouse"] for request in snowflake.requests("POST")} == {"SMALL"}


@pytest.mark.parametrize("kind", [None, "OAUTH", "PROGRAMMATIC_ACCESS_TOKEN"])
def test_a_tokens_type(verify, snowflake, kind):
    verify({"token-type": kind.lower()} if kind else {}, env={"SNOWFLAKE_TOKEN": TOKEN})

    assert {request.headers[TYPE] for request, _ in snowflake.log} == {kind}


def test_an_expired_token_is_read_again(verify, snowflake, tmp_path):
    file = tmp_path / "token"
    file.write_text(f"{TOKEN}\n")

    def expire(_, answer):
        """After every request, so that each kind of request meets it."""
        file.write_text(f"dummy-token-number-{len(snowflake.log)}")
        snowflake.tokens = {file.read_text()}
        return answer

    snowflake.after = expire

    verify({"token.file": str(file)})

    assert snowflake.statuses() == [202, 401, 200, 401, 200, 401, 202, 401, 200]


def test_a_refused_token_is_not_printed_or_sent_again(verify, snowflake):
    report = verify({"token": "dummy-revoked-token"}, expect="failed")

    assert "(390303): Invalid OAuth access token. ...***. Give a valid token" in report["error"]
    assert len(snowflake.log) == 1


@pytest.mark.parametrize("form", [[], ["-traditional"]], ids=["PKCS#8", "PKCS#1"])
def test_a_key_pair(verify, snowflake, keys, form):
    pem = run_openssl("pkey", "-in", keys[0], *form).decode()
    snowflake.before = first("GET", error(401, "390144", "JWT token is invalid."))

    verify({"account": ACCOUNT.lower(), "user": USER.lower()}, env={"SNOWFLAKE_PRIVATE_KEY": pem})

    assert snowflake.statuses()[:3] == [202, 401, 200]
    assert {request.headers[TYPE] for request, _ in snowflake.log} == {"KEYPAIR_JWT"}


def test_another_users_key(verify, snowflake, keys):
    message = verify(key_pair(keys[1]), expect="failed")["error"]

    assert f"{ACCOUNT}.{USER} has the RSA_PUBLIC_KEY_FP SHA256:" in message
    assert snowflake.statuses() == [401, 401]


MISTAKES = {
    "no login": ({}, "set SNOWFLAKE_TOKEN"),
    "unknown key": ({"token": TOKEN, "password": TOKEN}, "password is not an option"),
    "two logins": ({"token": TOKEN, "private-key": TOKEN}, "both a token and"),
    "two lines": ({"token": f"{TOKEN}\nmore"}, "one line"),
    "token type": ({"token": TOKEN, "token-type": "basic"}, "token-type must be"),
    "timeout": ({"token": TOKEN, "timeout": "0"}, "from 1s to 7d"),
    "open quote": ({"token": TOKEN, "table": '"people'}, "table is not a valid name"),
    "no user": ({"account": ACCOUNT, "private-key": TOKEN}, "set SNOWFLAKE_USER"),
    "no key": ({"account": ACCOUNT, "user": USER, "private-key": TOKEN}, "not an RSA key"),
}


@pytest.mark.parametrize(("options", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_found_before_any_request(lakemirror, snowflake, source, options, message):
    done = snowflake_trial.run(lakemirror, snowflake, source, options)

    assert (done.returncode, snowflake.log) == (2, [])
    assert message in done.stderr
    assert TOKEN not in done.stdout + done.stderr


def test_an_encrypted_key(lakemirror, snowflake, source, keys, tmp_path):
    locked = tmp_path / "locked.p8"
    run_openssl("pkcs8", "-topk8", "-in", keys[0], "-passout", "pass:dummy", "-out", locked)

    done = snowflake_trial.run(lakemirror, snowflake, source, key_pair(locked))

    assert done.returncode == 2
    assert "is encrypted. Decrypt it" in done.stderr
