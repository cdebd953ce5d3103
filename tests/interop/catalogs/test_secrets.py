"""Secrets come from options, variables or files, and never reach the output or the mirror."""

from urllib.parse import quote_plus

import pytest

from catalogs.mocks.server import Mock, Proxy, Reply, problem, reply
from harness.delta_rs import people
from harness.files import contents

SECRET = "dummy+very/secret"


class Echo(Mock):
    """Refuses every request, and quotes the secrets in it."""

    def answer(self, request):
        form = request.form if request.body else {}
        return problem(401, "NotAuthorizedException", f"Refused {form} {request.headers.values()}")


@pytest.fixture
def verbose(lakemirror):
    return lakemirror.with_env({"LAKEMIRROR_LOG": "trace"})


@pytest.fixture(params=["option", "env", "file"])
def give(request, verbose, tmp_path):
    """A runner and a KEY=VALUE that give it a value, in each of the three ways."""

    def give(key, value):
        file = tmp_path / "secret"
        file.write_text(f"{value}\n")
        ways = {"option": f"={value}", "env": ".env=GIVEN", "file": f".file={file}"}
        return verbose.with_env({"GIVEN": value}), key + ways[request.param]

    return give


def sync(runner, table, url, option, name="sales.people"):
    flags = ["--catalog", url, "--name", name, "--catalog-option", option]
    done = runner.run("sync", table.path, *flags)
    return done.returncode, done.stdout + done.stderr


def test_a_token_that_is_accepted(give, catalog, table, namespace):
    runner, option = give("token", SECRET)

    with Proxy(catalog.url) as proxy:
        code, output = sync(runner, table, proxy.url, option, f"{namespace}.people")

    assert (code, {request.bearer for request, _ in proxy.log}) == (0, {SECRET})
    assert SECRET not in output
    assert not [name for name, data in contents(table.path).items() if SECRET.encode() in data]


@pytest.mark.parametrize("key", ["token", "credential", "password", "header.x-api-key"])
def test_a_catalog_that_quotes_the_secret(give, table, key):
    runner, option = give(key, f"id:{SECRET}" if key == "credential" else SECRET)

    with Echo() as echo:
        code, output = sync(runner, table, echo.url, option)

    assert SECRET in echo.log[0][1].body.decode()
    assert (code, "Refused" in output) == (1, True)
    assert SECRET not in output


def test_a_token_server_that_quotes_the_form(verbose, table):
    class Quoting(Mock):
        def answer(self, request):
            said = {"error": "invalid_request", "error_description": request.body.decode()}
            return reply(said, 400)

    with Quoting() as server:
        code, output = sync(verbose, table, server.url, f"credential=id:{SECRET}")

    assert (code, "invalid_request" in output) == (1, True)
    assert quote_plus(SECRET) not in output


def test_a_redirect_is_not_followed(verbose, table):
    class Redirecting(Mock):
        def answer(self, request):
            return Reply(307, headers={"Location": elsewhere.url + request.target})

    with Echo() as elsewhere, Redirecting() as server:
        code, output = sync(verbose, table, server.url, f"header.x-api-key={SECRET}")

    assert (code, "307" in output, elsewhere.log) == (1, True, [])


@pytest.mark.parametrize(
    "option", [SECRET, f"token.env={SECRET}", f"token.file={SECRET}", f"token={SECRET}\nmore"]
)
def test_a_mistyped_option(verbose, table, option):
    with Echo() as echo:
        code, output = sync(verbose, table, echo.url, option)

    assert (code, echo.log) == (2, [])
    assert SECRET not in output


def test_a_file_is_read_again(lakemirror, catalog, table, namespace, tmp_path):
    file = tmp_path / "token"
    file.write_text("first")
    flags = ["--name", f"{namespace}.people", "--catalog-option", f"token.file={file}"]

    with (
        Proxy(catalog.url) as proxy,
        lakemirror.watch(table.path, "--catalog", proxy.url, *flags, output=tmp_path / "out") as w,
    ):
        w.wait_for("synced", "0")
        file.write_text("second")
        table.append(people(6, 9))
        w.wait_for("synced", "1")

    assert [proxy.log[index][0].bearer for index in (0, -1)] == ["first", "second"]


def test_a_login_of_serve(give, start_server, table):
    runner, login = give("token", SECRET)
    server = start_server([table.path], "--login", login, runner=runner)

    statuses = [server.call("GET", "config", token).status_code for token in (SECRET, SECRET * 2)]

    assert statuses == [200, 401]
    assert server.watcher.stop() == 0
    assert SECRET not in server.output()


@pytest.mark.parametrize("engine", ["snowflake", "duckdb", "spark"])
@pytest.mark.parametrize("key", ["token", "credential", "password", "header.x-api-key"])
def test_statements_hold_no_secret(verbose, table, engine, key):
    verbose.sync(table.path)

    with Echo() as echo:
        flags = ["--catalog", echo.url, "--name", "a.b", "--catalog-option", f"{key}={SECRET}"]
        done = verbose.run("sql", table.path, "--for", engine, *flags)

    assert (done.returncode, echo.url in done.stdout) == (0, True)
    assert SECRET not in done.stdout + done.stderr
