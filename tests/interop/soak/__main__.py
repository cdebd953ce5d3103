"""Runs a soak, prints its figures, and exits with 1 if anything was wrong."""

import argparse
import itertools
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.cli import repeated
from harness.minio import start_minio
from soak.run import MIRROR_DIRECTORIES, Soak

KILLS_END_AT = 0.4
"""After this part of the run one process lives on, so that its memory can be judged."""
LEVEL = 1.1
"""How much the peak of the last quarter may exceed that of the quarter before."""


def repeat(action: Callable[[], None], every_seconds: float, end: float) -> None:
    while (began := time.time()) < end:
        action()
        time.sleep(max(0, began + every_seconds - time.time()))


def play(soak: Soak, seconds: float) -> dict[str, list[int]]:
    """Returns the samples of what should level off."""
    began = time.time()
    end, samples = began + seconds, dict[str, list[int]](memory=[], stored=[])
    troubles: Iterator[Callable[[], None]] = itertools.cycle(
        [
            soak.refuse_and_cure,
            partial(soak.cut_link, "dropping"),
            soak.refuse_and_cure,
            partial(soak.cut_link, "hanging"),
        ]
    )

    def make_trouble() -> None:
        next(troubles)()
        if time.time() < began + KILLS_END_AT * seconds:
            time.sleep(soak.random.uniform(0, 5))
            soak.kill()

    def take_samples() -> None:
        samples["stored"].append(soak.mirror_bytes())
        samples["memory"].append(soak.server.resident_bytes())
        mib = {name: round(values[-1] / 2**20, 1) for name, values in samples.items()}
        print(time.strftime("%X"), "MiB:", mib, dict(soak.counts), flush=True)

    jobs = [(soak.write_once, 0.3), (soak.read_once, 0.5), (make_trouble, 45)]
    jobs.append((take_samples, seconds / 24))
    with ThreadPoolExecutor(len(jobs)) as threads:
        for job in [threads.submit(repeat, action, every, end) for action, every in jobs]:
            job.result()
    return samples


def judge(soak: Soak, samples: dict[str, list[int]]) -> None:
    soak.wait_until_healthy()
    for source in soak.sources:
        soak.read(source)
    storage = repeated("--storage-option", soak.store.storage_options())
    for directory in MIRROR_DIRECTORIES:
        done = soak.lakemirror.run("verify", soak.store.uri(directory), "--recursive", *storage)
        if done.returncode != 0:
            soak.fault(f"verify failed: {done.stdout}{done.stderr}")
    for name, values in samples.items():
        quarter = len(values) // 4
        before, last = max(values[-2 * quarter : -quarter]), max(values[-quarter:])
        print(f"{name}: at most {before / 2**20:.1f} MiB, and then {last / 2**20:.1f} MiB")
        if last > LEVEL * before:
            soak.fault(f"{name} has not levelled off")
    for what, delays in soak.delays.items():
        print(f"{what}: {len(delays)} times, after at most {max(delays):.1f} s")
    print(dict(soak.counts), f"faults: {len(soak.faults)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--tables", type=int, default=200)
    arguments = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="lakemirror-soak-"))
    print(f"the logs are in {scratch}, which stays if the soak fails", flush=True)
    with start_minio(scratch) as store:
        soak = Soak(store, scratch, arguments.tables)
        try:
            judge(soak, play(soak, arguments.minutes * 60))
        finally:
            soak.server.kill()
    if soak.faults:
        sys.exit(1)
    shutil.rmtree(scratch)


main()
