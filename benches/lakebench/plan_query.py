"""plan_query.py QUERY: runs a query in a new DuckDB.

It prints the rows that it returned and the seconds that took, without loading DuckDB.
"""

import json
import sys
import time

from harness.duckdb_session import connect


def main() -> None:
    duckdb = connect("avro", "iceberg", "delta")
    start = time.perf_counter()
    rows = duckdb.execute(sys.argv[1]).to_arrow_table().num_rows
    print(json.dumps({"rows": rows, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
