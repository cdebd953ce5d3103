"""read_column.py COLUMN FILE...: decodes one column of Parquet files on all cores.

It prints the rows that it decoded and the seconds that took, without the interpreter's start-up.
"""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq


def main() -> None:
    column, *paths = sys.argv[1:]

    def decode(path: str) -> int:
        with pq.ParquetFile(path) as file:
            return sum(map(len, file.iter_batches(columns=[column], use_threads=False)))

    start = time.perf_counter()
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        rows = sum(pool.map(decode, paths))
    print(json.dumps({"rows": rows, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
