"""Three syncs race, and are killed as they go."""

import random
import signal
import subprocess
import time

from durability.tables import with_repair_too

SEED = 20240229
ROUNDS = 4


@with_repair_too
def test_racing_syncs_are_killed(table):
    lots, cli = random.Random(SEED), table.lakemirror
    table.change(1)
    table.sync()
    table.change(2)
    start = time.monotonic()
    table.sync()
    duration = time.monotonic() - start
    command = cli._command("sync", table.place.uri, *table.place.flags())
    codes = []

    for number in range(ROUNDS):
        before = table.newest
        table.change(2)
        racers = [subprocess.Popen(command, env=cli._env()) for _ in range(3)]
        start = time.monotonic()
        # In every other round, one is left to finish.
        moments = sorted(lots.uniform(0.2, 2) * duration for _ in range(3 - number % 2))
        for racer, moment in zip(racers, moments, strict=False):
            time.sleep(max(0, start + moment - time.monotonic()))
            racer.kill()
        codes += [racer.wait(timeout=30) for racer in racers]

        assert set(codes) <= {0, -signal.SIGKILL}
        assert table.held() >= (table.newest if 0 in codes[-3:] else before)
        table.assert_next_sync_completes()

    assert set(codes) == {0, -signal.SIGKILL}
    assert min(table.kept()) == 0
    table.assert_kept_versions_read()
    table.assert_source_is_intact()
