"""Makes or changes a large Delta table."""

import argparse
import sys
from pathlib import Path

from lakebench.generator.table import DeltaTable


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/generate", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)

    def verb(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = verbs.add_parser(name, help=summary)
        subparser.add_argument("directory", type=Path)
        subparser.add_argument("--seed", type=int, default=0)
        return subparser

    verb("create", "make a table in a new directory").add_argument("files", type=int)
    verb("append", "add one-file commits").add_argument("commits", type=int, nargs="?", default=1)
    verb("remove", "remove the checkpoint's file of this number").add_argument("index", type=int)
    verb("reset", "undo every append and removal")
    return parser.parse_args()


def run(args: argparse.Namespace) -> DeltaTable:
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
    try:
        table = run(parse_arguments())
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"{table.root} is at version {table.version}")


if __name__ == "__main__":
    main()
