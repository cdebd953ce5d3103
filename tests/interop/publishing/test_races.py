"""Four publishers of one mirror at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from harness.process import wait_until

PUBLISHERS = 4


def race(publication):
    def publish(_):
        return publication.lakemirror.run("sync", publication.source.uri, *publication.flags)

    with ThreadPoolExecutor(PUBLISHERS) as pool:
        runs = list(pool.map(publish, range(PUBLISHERS)))
    assert [run.returncode for run in runs] == [0] * PUBLISHERS, [run.stderr for run in runs]


def race_to(step, proxied, proxy):
    """Hold each publisher's request until all have sent one, so that all but one must lose."""
    start = threading.Barrier(PUBLISHERS, timeout=20)

    def together(request):
        start.wait()
        return proxy.forward(request)

    proxy.inject(step, together, times=PUBLISHERS)
    race(proxied)
    assert not start.broken
    assert proxy.accepted(step) == 1, [request.outcome for request in proxy.seen(step)]


def test_one_of_four_registers(proxied, proxy, source):
    source.create()
    proxied.mirror_only()

    race_to("register", proxied, proxy)

    proxied.assert_in_step()


def test_one_of_four_commits(proxied, proxy, source):
    source.create()
    proxied.publish()

    for change in (lambda: source.add_column("score"), lambda: source.repartition("kind")):
        source.append()
        change()
        proxied.mirror_only()
        race_to("commit", proxied, proxy)
        proxied.assert_in_step()


def test_a_slow_publisher_does_not_undo_a_later_one(publication, proxied, proxy, source):
    def overtaken(request):
        source.add_column("score")
        publication.publish()
        return proxy.forward(request)

    source.create()
    publication.publish()
    source.append()
    proxy.inject("commit", overtaken)

    proxied.publish()

    assert (source.version, proxy.accepted("commit")) == (2, 0)
    publication.assert_in_step()


def test_four_syncs_mirror_and_publish(publication, source):
    source.create()
    race(publication)
    publication.assert_in_step()

    for number, partition_column in enumerate(["kind", "region", "kind"]):
        source.append()
        source.delete_a_row()
        source.add_column(f"score{number}")
        source.repartition(partition_column)
        race(publication)
        publication.assert_in_step()


def test_four_watchers_and_a_live_writer(publication, source, tmp_path):
    source.create()
    with ExitStack() as stack:
        outputs = [tmp_path / f"results{number}" for number in range(PUBLISHERS)]
        watchers = [stack.enter_context(publication.watch(output)) for output in outputs]
        wait_until(lambda: all(watcher.reports() for watcher in watchers), "each first sync")
        for number in range(4):
            source.append()
            source.delete_a_row() if number % 2 else source.add_column(f"score{number}")
            wait_until(lambda: publication.table.position() == str(source.version), "the catalog")
        assert [watcher.stop() for watcher in watchers] == [0] * PUBLISHERS

    assert [r for watcher in watchers for r in watcher.reports() if r["status"] == "failed"] == []
    publication.assert_in_step()
