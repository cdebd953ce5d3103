"""DuckDB with extensions from the test environment, never from the network."""

from functools import cache
from importlib.metadata import distribution

import duckdb
import pyarrow as pa

from harness.child import Child
from harness.quoting import quoted

_LEAVES_IT_UNSOUND = (duckdb.InternalException, duckdb.FatalException, duckdb.OutOfMemoryException)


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
    """A database in a child process, since some tables that findings warn of crash DuckDB."""

    name = "duckdb"
    zone = "UTC"

    def __init__(self, *extensions: str) -> None:
        self.extensions = extensions
        self._child = Child(*_LEAVES_IT_UNSOUND)

    def query(self, sql: str, *parameters: object) -> pa.Table:
        return self._child.call(_query, self.extensions, self.zone, sql, parameters)

    def rows(self, query: str, *parameters: object) -> pa.Table:
        """Arrow cannot carry DuckDB's variants, so columns of that type come as JSON text."""
        try:
            return self.query(query, *parameters)
        except duckdb.NotImplementedException:
            columns = self.query(f"DESCRIBE {query}", *parameters).to_pylist()
            names = [quoted(c["column_name"]) for c in columns if c["column_type"] == "VARIANT"]
            if not names:
                raise
        as_text = ", ".join(f"{name}::JSON::VARCHAR AS {name}" for name in names)
        return self.query(f"SELECT * REPLACE ({as_text}) FROM ({query})", *parameters)


_connect_once = cache(connect)


def _query(
    extensions: tuple[str, ...], zone: str, sql: str, parameters: tuple[object, ...]
) -> pa.Table:
    connection = _connect_once(*extensions).execute("SET TimeZone = ?", [zone])
    return connection.execute(sql, parameters).to_arrow_table()
