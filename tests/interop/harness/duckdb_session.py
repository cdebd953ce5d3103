"""DuckDB with extensions from the test environment, never from the network."""

from importlib.metadata import distribution

import duckdb
import pyarrow as pa


def extension_file(name: str) -> str:
    file = f"duckdb_extension_{name}/extensions/v{duckdb.__version__}/{name}.duckdb_extension"
    return str(distribution(f"duckdb-extension-{name}").locate_file(file))


class DuckDBSession:
    name = "duckdb"

    def __init__(self, *extensions: str) -> None:
        self.extensions = extensions
        self._connect()

    def _connect(self) -> None:
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                # Tests replace and remove files under one name.
                "enable_external_file_cache": False,
            }
        )
        for name in self.extensions:
            self.connection.load_extension(extension_file(name))
        self.connection.execute("SET TimeZone = 'UTC'")

    def query(self, sql: str, *parameters: object) -> pa.Table:
        try:
            return self.connection.execute(sql, parameters).to_arrow_table()
        except (duckdb.InternalException, duckdb.FatalException):
            # Either leaves the database unusable for every later query.
            self._connect()
            raise
