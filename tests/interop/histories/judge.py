"""Hold what a reader returns from a mirror against the model and the findings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.cli import Report
from harness.readers import Reader, applies
from harness.rows import canonical
from histories.arrow import as_in_model, to_arrow
from histories.filters import Filter
from histories.model import Table
from histories.schema import ID

EXCUSED_BY = {"wrong-rows": ["wrong-rows"], "read-error": ["read-error", "wrong-rows"]}


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    """By `heading: name`."""
    faults: list[str] = field(default_factory=list)
    shown: list[tuple[str, str]] = field(default_factory=list)
    """A code and a reader, for each misread that only that finding predicts."""


def judge(
    reader: Reader, report: Report, table: Table, filters: Sequence[Filter], outcome: Outcome
) -> None:
    """Scan the mirror in full and by each filter. Only a finding excuses a misread."""
    findings = [finding for finding in report["findings"] if reader.name in finding["readers"]]
    zone = reader.zone
    findings = [f for f in findings if applies(f, is_filtered=True, zone=zone)]
    is_exact = True
    for where in (None, *filters):
        outcome.counts[f"reads: {reader.name}"] += 1
        effect, detail = misread(reader, report.mirror, table, where)
        if not effect:
            outcome.counts[f"exact reads: {reader.name}"] += 1
            continue
        is_exact = False
        met = [
            finding for finding in findings if applies(finding, is_filtered=bool(where), zone=zone)
        ]
        codes = sorted({f["code"] for f in met if f["effect"] in EXCUSED_BY[effect]})
        if codes:
            outcome.counts[f"predicted misreads: {' or '.join(codes)}"] += 1
            exact_codes = {f["code"] for f in met if f["effect"] == effect}
            if len(exact_codes) == 1:
                outcome.shown.append((exact_codes.pop(), reader.name))
        else:
            condition = where.spelled_for("duckdb")[:200] if where else "true"
            outcome.faults.append(f"{reader.name}, {effect} where {condition}: {detail}")
            return
    if is_exact:
        outcome.counts.update({f"false alarms: {finding['code']}" for finding in findings})


def misread(reader: Reader, mirror: Path, table: Table, where: Filter | None) -> tuple[str, str]:
    """A finding's word for what went wrong, and the evidence. Both are empty if nothing did."""
    try:
        found = reader.read(mirror, where.spelled_for(reader.name) if where else "true")
    except Exception as error:
        return "read-error", _described(error)
    undecided = where.undecided(table) if where else set()
    rows = [r for r in table.rows if r[ID.id] not in undecided and (not where or where.keeps(r))]
    wanted = Counter(canonical(to_arrow(table.schema, rows)))
    try:
        found = as_in_model(found, table.schema)
        lines = Counter(canonical(found.slice(0, 0)))
        for index, key in enumerate(found[ID.name].to_pylist()):
            if key not in undecided:
                lines.update(canonical(found.slice(index, 1))[1:])
    except (OverflowError, ValueError) as error:
        return "wrong-rows", f"a value that no history writes: {error}"
    if lines == wanted:
        return "", ""
    return "wrong-rows", f"lacks {_sample(wanted - lines)}, and has {_sample(lines - wanted)}"


def _described(error: Exception) -> str:
    """Java's message has its root cause last."""
    cause = str(error).rpartition("Caused by: ")[2]
    return " ".join(f"{type(error).__name__}: {cause}".split())[:400]


def _sample(lines: Counter[str]) -> str:
    return f"{lines.total()} rows {min(lines, key=len, default='')[:500]}"
