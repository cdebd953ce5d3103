"""plan_query.py QUERY: runs a query in a new DuckDB.

It prints the rows that it returned and the seconds that took, without loading DuckDB.
"""

import json
import sys
import time

from harness.duckdb_session import DuckDBSession


def main() -> None:
    session = DuckDBSession("avro", "iceberg", "delta")
    start = time.perf_counter()
    rows = session.query(sys.argv[1]).num_rows
    print(json.dumps({"rows": rows, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
