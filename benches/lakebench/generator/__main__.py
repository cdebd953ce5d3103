"""Makes a large table, or changes a Delta one."""

import argparse
import sys
from pathlib import Path

from lakebench.generator.iceberg.keyed import create_keyed_table
from lakebench.generator.iceberg.partitioned import create_partitioned_table
from lakebench.generator.table import DeltaTable


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/generate", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)

    def verb(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = verbs.add_parser(name, help=summary)
        subparser.add_argument("directory", type=Path)
        subparser.add_argument("--seed", type=int, default=0)
        return subparser

    verb("create", "make a Delta table in a new directory").add_argument("files", type=int)
    verb("append", "add one-file commits").add_argument("commits", type=int, nargs="?", default=1)
    verb("remove", "remove the checkpoint's file of this number").add_argument("index", type=int)
    verb("reset", "undo every append and removal")
    verb("create-iceberg", "make the same table as Iceberg").add_argument("files", type=int)
    keyed = verb("create-keyed", "make an Iceberg table with equality deletes")
    for count in ("rows", "files", "deletes"):
        keyed.add_argument(count, type=int)
    return parser.parse_args()


def run(args: argparse.Namespace) -> int:
    """Returns the version that the table is left at."""
    if args.verb == "create-iceberg":
        return create_partitioned_table(args.directory, args.files, args.seed)
    if args.verb == "create-keyed":
        return create_keyed_table(args.directory, args.rows, args.files, args.deletes, args.seed)
    return _run_on_delta(args).version


def _run_on_delta(args: argparse.Namespace) -> DeltaTable:
    if args.verb == "create":
        return DeltaTable.create(args.directory, args.files, args.seed)
    table = DeltaTable.open(args.directory, args.seed)
    if args.verb == "append":
        for _ in range(args.commits):
            table.append_file()
    elif args.verb == "remove":
        table.remove_file(args.index)
    else:
        table.reset()
    return table


def main() -> None:
    args = parse_arguments()
    try:
        version = run(args)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"{args.directory} is at version {version}")


if __name__ == "__main__":
    main()
