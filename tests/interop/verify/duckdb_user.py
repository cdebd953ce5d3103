"""A runner for `verify --reader duckdb`, with DuckDB's own program from the test environment."""

import subprocess
from importlib.metadata import distribution
from pathlib import Path

from harness.cli import Lakemirror
from harness.duckdb_session import extension_file

PROGRAM = distribution("duckdb-cli").locate_file("duckdb_cli/duckdb")
OFFLINE = "SET autoinstall_known_extensions = false;\n"


def duckdb_user(lakemirror: Lakemirror, home: Path) -> Lakemirror:
    """Someone who has installed DuckDB and its extensions, and has a chatty `.duckdbrc`."""
    (home / ".duckdbrc").write_text(f"{OFFLINE}.timer on\n.mode box\nSELECT 'hello';\n")
    env = {"HOME": str(home), "PATH": str(PROGRAM.parent)}
    names = ("avro", "httpfs", "iceberg", "delta")
    script = "".join(f"INSTALL '{extension_file(name)}';" for name in names)
    subprocess.run([PROGRAM, "-c", script], env=env, check=True, capture_output=True)
    return lakemirror.with_env(env)
