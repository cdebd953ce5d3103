"""Runs benchmark scenarios. Exits with 1 if one fails or misses a target."""

import argparse
import shlex
import sys
from pathlib import Path

from lakebench import chart
from lakebench.context import Context
from lakebench.errors import BenchError
from lakebench.figures import Figure, render
from lakebench.jobs import Programs
from lakebench.measure import Earlier
from lakebench.scenarios import SCENARIOS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run", description=__doc__, allow_abbrev=False)
    names = ", ".join(SCENARIOS)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"default: all of {names}")
    for flag, metavar, meaning in [
        ("--binary", "PATH", "the lakemirror to measure"),
        ("--earlier", "PATH", "another build, beside which no sync may be over 10%% slower"),
        ("--baseline", "PATH", "the program built from benches/baseline"),
        ("--work", "DIR", "where generated tables are kept"),
    ]:
        parser.add_argument(flag, type=Path, metavar=metavar, help=meaning)
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    parser.add_argument(
        "--peer",
        type=shlex.split,
        default=[],
        metavar="COMMAND",
        help="another translator, run as COMMAND DELTA|ICEBERG DIR, "
        "which writes DIR/metadata or DIR/_delta_log",
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw first syncs as SVG")
    parser.add_argument("--cost-chart", type=Path, metavar="FILE", help="draw costs by size as SVG")
    args = parser.parse_args()

    if None in (args.binary, args.baseline, args.work):
        parser.error("--binary, --baseline and --work are needed; benches/run gives their defaults")
    if unknown := [name for name in args.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario is named {unknown[0]}: choose from {names}")
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    for program in (args.binary, args.baseline, args.earlier):
        if program and not program.is_file():
            parser.error(f"there is no program at {program}")
    return args


def beside_earlier(earlier: Earlier | None) -> list[Figure]:
    """Takes the comparisons that the last scenario has made with the earlier build."""
    figures = []
    while earlier and earlier.seconds:
        ours, theirs = earlier.seconds.pop(0)
        name = f"a sync of {ours:.3g} s / the earlier build's {theirs:.3g} s"
        figures.append(Figure(name, ours / theirs, "x", at_most=1.1))
    return figures


def main() -> int:
    args = parse_arguments()
    earlier = Earlier(args.earlier.resolve()) if args.earlier else None
    programs = Programs(args.binary.resolve(), args.baseline.resolve(), args.peer, earlier)
    context = Context(programs, args.work.resolve(), args.runs)
    passed, results = True, {}
    for name in args.scenarios or SCENARIOS:
        try:
            figures = results[name] = SCENARIOS[name](context) + beside_earlier(earlier)
        except (BenchError, OSError) as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            beside_earlier(earlier)
            passed = False
            continue
        print(render(name, figures), end="\n\n", flush=True)
        passed &= not any(figure.missed for figure in figures)
    if args.chart:
        args.chart.write_text(chart.first_syncs(results))
    if args.cost_chart:
        args.cost_chart.write_text(chart.costs_by_size(results))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
