"""DuckDB with extensions from the test environment, never from the network."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from importlib.metadata import distribution

import duckdb
import pyarrow as pa

_LEAVES_IT_UNSOUND = (
    BrokenProcessPool,
    duckdb.InternalException,
    duckdb.FatalException,
    duckdb.OutOfMemoryException,
)


def extension_file(name: str) -> str:
    file = f"duckdb_extension_{name}/extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    return str(distribution(f"duckdb-extension-{name}").locate_file(file))


def connect(*extensions: str) -> duckdb.DuckDBPyConnection:
    """A new database in this process, for work that is not expected to upset it."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            # Tests replace and remove files under one name.
            "enable_external_file_cache": False,
        }
    )
    for name in extensions:
        connection.load_extension(extension_file(name))
    connection.execute("SET TimeZone = 'UTC'")
    return connection


class DuckDBSession:
    """A database in a child process, since some tables that findings warn of crash DuckDB.

    A crash raises like any other failure. The next query then gets a new, empty database.
    """

    name = "duckdb"

    def __init__(self, *extensions: str) -> None:
        self.extensions = extensions
        self._child: ProcessPoolExecutor | None = None

    def query(self, sql: str, *parameters: object) -> pa.Table:
        if not self._child:
            self._child = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._child.submit(_query, self.extensions, sql, parameters).result()
        except _LEAVES_IT_UNSOUND:
            self._child.shutdown(wait=False)
            self._child = None
            raise


_connect_once = cache(connect)


def _query(extensions: tuple[str, ...], sql: str, parameters: tuple[object, ...]) -> pa.Table:
    return _connect_once(*extensions).execute(sql, parameters).to_arrow_table()
