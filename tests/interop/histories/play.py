"""Write a history, sync it where it says, and have every reader judged."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Protocol

from pyspark.sql import SparkSession

from harness.cli import EXIT_CODES, Lakemirror, Report
from harness.readers import SLOW_READERS, Reader
from histories import model
from histories.filters import at_bounds
from histories.generator import WIDER_IN_DELTA_ONLY, History
from histories.judge import Outcome, judge
from histories.model import Step
from histories.streams import judge_stream

FILTERS = 4
SLOW_FILTERS = 2
CURED_BY_COPIES = {"default-in-old-files", "incompatible-file-type"}


class Writer(Protocol):
    path: Path

    def write(self, step: Step) -> None: ...


def play(
    history: History,
    writer: Writer,
    lakemirror: Lakemirror,
    readers: Sequence[Reader],
    spark: SparkSession | None = None,
) -> Outcome:
    """Stops at the first step with a fault. The slow readers read only the last mirror, which
    `spark` then streams."""
    outcome = Outcome()
    outcome.counts[f"histories: {history.created.format}"] += 1
    for number, step in enumerate(history.steps):
        writer.write(step)
        outcome.counts[f"{history.created.format} operations: {label(step.operation)}"] += 1
        if not step.is_synced:
            continue
        if report := _sync(history, number, writer.path, lakemirror, outcome):
            filters = at_bounds(Random(f"{history.seed}.{number}"), step.table, FILTERS)
            filters = [each.on_mirror(history.mirror_format) for each in filters]
            is_last = step is history.steps[-1]
            for reader in readers:
                if reader.name not in SLOW_READERS:
                    judge(reader, report, step.table, filters, outcome)
                elif is_last:
                    judge(reader, report, step.table, filters[:SLOW_FILTERS], outcome)
            if is_last and spark:
                mirrored = _mirrored_steps(history)
                judge_stream(spark, report.mirror, history.mirror_format, mirrored, outcome)
        if outcome.faults:
            outcome.faults = [f"step {number}: {fault}" for fault in outcome.faults]
            break
    return outcome


def _mirrored_steps(history: History) -> Sequence[Step]:
    first = next(number for number, step in enumerate(history.steps) if step.is_synced)
    return history.steps if "all" in history.flags else history.steps[first:]


def label(operation: model.Operation) -> str:
    words = re.sub("(?<=.)(?=[A-Z])", "-", type(operation).__name__).lower()
    has_means = isinstance(operation, model.Delete | model.Update | model.Merge)
    return f"{words}-by-{vars(operation)['by']}" if has_means else words


def _sync(
    history: History, number: int, source: Path, lakemirror: Lakemirror, outcome: Outcome
) -> Report | None:
    """The report, if the mirror is now to be read."""
    done = lakemirror.run("sync", source, "--json", *history.flags)
    report = Report(json.loads(done.stdout or "{}"))
    status = report.get("status", "crashed")
    outcome.counts[f"syncs: {status}"] += 1
    if status in ("failed", "planned") or EXIT_CODES.get(status) != done.returncode:
        outcome.faults.append(f"sync exited with {done.returncode}: {done.stdout}{done.stderr}")
        return None
    if status == "refused":
        codes = {f["code"] for f in report["findings"] if f["effect"] == "untranslatable"}
        outcome.counts.update(f"refusals: {code}" for code in codes)
        grounds = _grounds_to_refuse(history.steps[: number + 1])
        if any(flag.startswith("--repair") for flag in history.flags):
            grounds -= CURED_BY_COPIES
        if not codes or not codes <= grounds:
            outcome.faults.append(f"refused without grounds: {done.stdout}")
        return None
    report.check_writer_rules()
    done = lakemirror.run("verify", source, "--json", *history.flags)
    outcome.counts[f"verifications: exit {done.returncode}"] += 1
    if done.returncode:
        outcome.faults.append(f"verify exited with {done.returncode}: {done.stdout}{done.stderr}")
    return report


def _grounds_to_refuse(steps: Sequence[Step]) -> set[str]:
    """The codes that a refusal may carry after these steps."""
    widenings = [step.operation for step in steps if isinstance(step.operation, model.WidenField)]
    added = [step.operation for step in steps if isinstance(step.operation, model.AddField)]
    has_default = any(each.field.default is not None for each in added)
    return ({"default-in-old-files"} if has_default else set()) | {
        "needs-format-version-3" if each.kind == "timestamp_ntz" else "incompatible-file-type"
        for each in widenings
        if WIDER_IN_DELTA_ONLY.get(str(each.lineage[-1].kind)) == each.kind
    }
