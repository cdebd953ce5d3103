"""The long form: real engines write random histories, and every reader reads their mirrors."""

import argparse
import json
import shutil
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness.cli import Lakemirror
from harness.environment import ROOT
from harness.spark import configured
from histories.engines import ABILITIES, Engines
from histories.generator import History, generate
from histories.judge import Outcome
from histories.play import label, play

WRITERS_IN_TURN = ["spark-delta", "spark-iceberg"] * 2 + [
    "delta-rs",
    "pyiceberg",
    "duckdb",
    "flink",
]
WRITERS_IN_TURN += ["spark-delta", "small-iceberg"]
LENGTH = range(5, 8)
Record = dict[str, Any]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/histories", description=__doc__)
    parser.add_argument("--seeds", type=_seeds, default="0:200", help="as 0:200, 1:99:2 or 3,17")
    parser.add_argument("--writer", choices=ABILITIES, help="default: each in turn, by the seed")
    parser.add_argument("--arg", action="append", default=[], help="for sync, as --arg=--flag")
    parser.add_argument(
        "--out",
        type=Path,
        default=ROOT / "target/histories",
        help="holds the results, and each table with a fault; a passed seed is not rerun",
    )
    arguments = parser.parse_args()
    out, lakemirror = arguments.out.resolve(), Lakemirror.find()
    out.mkdir(parents=True, exist_ok=True)
    results = out / "results.jsonl"
    results.touch()
    records = {r["seed"]: r for r in map(json.loads, results.read_text().splitlines())}
    if due := [seed for seed in arguments.seeds if seed not in records or records[seed]["faults"]]:
        with TemporaryDirectory() as scratch, ExitStack() as stack, results.open("a") as log:
            engines = Engines(Path(scratch), stack)
            for seed in due:
                writer = arguments.writer or WRITERS_IN_TURN[seed % len(WRITERS_IN_TURN)]
                history = generate(seed, LENGTH, ABILITIES[writer])
                history = replace(history, flags=(*history.flags, *arguments.arg))
                records[seed] = _record(history, writer, engines, lakemirror, out / str(seed))
                print(json.dumps(records[seed]), file=log, flush=True)
    chosen = [records[seed] for seed in arguments.seeds]
    _summarise(chosen)
    return int(any(record["faults"] for record in chosen))


def _seeds(text: str) -> list[int]:
    spans = ([int(number) for number in part.split(":")] for part in text.split(","))
    return [seed for span in spans for seed in (range(*span) if span[1:] else span)]


def _record(
    history: History, writer: str, engines: Engines, lakemirror: Lakemirror, place: Path
) -> Record:
    shutil.rmtree(place, ignore_errors=True)
    place.mkdir()
    (place / "history.txt").write_text(history.describe())
    began = time.monotonic()
    try:
        outcome = _play(history, writer, engines, lakemirror, place)
    except Exception as error:
        outcome = Outcome(faults=[f"not written: {type(error).__name__}: {error}"[:800]])
    seconds = round(time.monotonic() - began, 1)
    steps = " ".join(label(step.operation) + "*" * step.is_synced for step in history.steps)
    verdict = "FAULT" if outcome.faults else "ok"
    line = f"{history.seed:4} {verdict:5} {seconds:5} s {writer:13} {steps}"
    print(line, *outcome.faults, sep="\n       ", flush=True)
    if not outcome.faults:
        shutil.rmtree(place)
    built = datetime.fromtimestamp(lakemirror.binary.stat().st_mtime)
    outcome.counts[f"binaries: {lakemirror.binary.name} of {built:%F %T}"] += 1
    outcome.counts[f"writers: {writer}"] += 1
    return {"seed": history.seed, "seconds": seconds} | vars(outcome)


def _play(
    history: History, name: str, engines: Engines, lakemirror: Lakemirror, place: Path
) -> Outcome:
    is_delta = history.mirror_format == "delta"
    readers = engines.delta_readers if is_delta else engines.iceberg_readers
    timestamps = "INT96" if history.seed % 3 else "TIMESTAMP_MICROS"
    with configured(engines.spark, {"spark.sql.parquet.outputTimestampType": timestamps}):
        writer = engines.writer(name, place, history.created)
        return play(history, writer, lakemirror, readers, engines.spark)


def _summarise(records: list[Record]) -> None:
    headings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        for key, count in record["counts"].items():
            heading, name = key.split(": ")
            headings[heading][name] += count
    print(f"\n{len(records)} histories in {sum(record['seconds'] for record in records):.0f} s")
    for heading, counts in sorted(headings.items()):
        parts = ", ".join(f"{name} {count}" for name, count in counts.most_common())
        print(f"{heading}: {counts.total()} ({parts})")
    faulty = [record["seed"] for record in records if record["faults"]]
    print(f"histories with faults: {len(faulty)}", *faulty)


if __name__ == "__main__":
    sys.exit(main())
