"""`Idempotency-Key`, as Iceberg's specification has it: a UUIDv7 for each operation."""

import uuid

from catalogs.mocks.server import Proxy, problem, reply
from harness.delta_rs import people


class Remembering(Proxy):
    """Carries out each POST once, loses the reply, and gives it to whoever repeats the key."""

    def __init__(self, upstream):
        super().__init__(upstream)
        self.outcomes = {}

    def answer(self, request):
        key = request.headers["Idempotency-Key"]
        if request.path == "/v1/config":
            return reply({"defaults": {}, "overrides": {}, "idempotency-key-lifetime": "PT30M"})
        if request.method != "POST":
            return super().answer(request)
        if key in self.outcomes:
            body, outcome = self.outcomes[key]
            assert body == request.body
            return outcome
        self.outcomes[key] = (request.body, super().answer(request))
        return problem(504, "CommitStateUnknownException", "The gateway timed out")


def test_a_key_is_repeated_only_with_its_request(lakemirror, catalog, table, namespace):
    published = catalog.table(f"{namespace}.people")

    with Remembering(catalog.url) as proxy:
        flags = ["--catalog", proxy.url, "--name", published.name]
        lakemirror.sync(table.path, *flags)
        table.append(people(6, 9))
        lakemirror.sync(table.path, *flags)

    namespace_key, register_key, commit_key = proxy.outcomes
    keys = [request.headers["Idempotency-Key"] for request in proxy.requests("POST")]
    assert keys == [namespace_key] * 2 + [register_key] * 2 + [commit_key] * 2
    assert {uuid.UUID(key).version for key in keys} == {7}
    assert len(published.load().snapshots()) == 2


def test_no_key_unless_the_catalog_takes_them(lakemirror, catalog, table, namespace):
    with Proxy(catalog.url) as proxy:
        lakemirror.sync(table.path, "--catalog", proxy.url, "--name", f"{namespace}.people")

    assert {request.headers["Idempotency-Key"] for request in proxy.requests("POST")} == {None}
