"""A commit that is larger than S3 takes in one request, with S3's limits scaled down."""

import json

import pytest

from durability.places import Prefix
from durability.storage_proxy import FORBIDDEN, start_storage_proxy
from harness.minio import BUCKET
from lakebench.linked.files import Shape
from lakebench.linked.iceberg import LinkedIceberg
from publishing.proxy import Reply

LIMIT = 17 << 20
"""Stands for 5 GiB, the most that one request may put or copy."""
TOO_LARGE = Reply(400, b"<Error><Code>EntityTooLarge</Code></Error>")
COMMIT = "_delta_log/00000000000000000000.json"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return LinkedIceberg(tmp_path_factory.mktemp("large"), Shape(files=16_000))


@pytest.fixture
def place(minio):
    return Prefix(minio)


@pytest.fixture
def relay(minio):
    with start_storage_proxy(minio) as proxy:

        def enforce_limits(request):
            headers = {name.lower(): value for name, value in request.headers.items()}
            size = len(request.body)
            if original := headers.get("x-amz-copy-source"):
                key = original.lstrip("/").removeprefix(f"{BUCKET}/")
                size = minio.client.head_object(Bucket=BUCKET, Key=key)["ContentLength"]
            return TOO_LARGE if size > LIMIT else proxy.forward(request)

        proxy.answer = enforce_limits
        yield proxy


def is_completion(request):
    return request.method == "POST" and f"{COMMIT}?uploadId=" in request.path


def sync(lakemirror, source, place, relay):
    done = lakemirror.run("sync", source.root, "--json", "--target", place.uri, *place.flags(relay))
    return json.loads(done.stdout)


def unfinished_uploads(place):
    key = f"{place.uri.removeprefix(f's3://{BUCKET}/')}/{COMMIT}"
    return place.store.client.list_multipart_uploads(Bucket=BUCKET, Prefix=key).get("Uploads", [])


def test_a_large_commit_goes_in_parts(lakemirror, source, place, relay):
    assert sync(lakemirror, source, place, relay)["status"] == "synced"

    assert len(place.get(COMMIT)) > LIMIT
    assert place.get(COMMIT).count(b'{"add"') == len(source.files)
    assert not any(name.endswith(".tmp") for name in place.names())
    lakemirror.verify(source.root, "--target", place.uri, *place.flags())


def test_it_never_replaces_a_rivals_commit(lakemirror, source, place, relay):
    rivals = []

    def lose_the_race(request):
        lakemirror.sync(source.root, "--target", place.uri, *place.flags())
        rivals.append(place.etags()[COMMIT])
        return relay.forward(request)

    relay.inject(is_completion, lose_the_race)

    assert sync(lakemirror, source, place, relay)["status"] == "up-to-date"
    assert [place.etags()[COMMIT]] == rivals
    assert unfinished_uploads(place) == []


def test_it_counts_even_if_the_reply_is_lost(lakemirror, source, place, relay):
    arrived = relay.inject(is_completion, lambda request: relay.forward(request) and FORBIDDEN)

    report = sync(lakemirror, source, place, relay)

    assert arrived.is_set()
    assert (report["status"], report["commits"]) == ("synced", 1)
