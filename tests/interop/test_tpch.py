"""TPC-H's `customer` table, from Spark through `serve` to DuckDB, before and after clustering."""

import re

from catalogs.serving import LOGINS, TOKEN, serve
from harness.files import actions
from harness.iceberg_readers import DuckDB
from harness.rows import canonical
from harness.spark import configured

FILES = 200
ROWS_PER_FILE = 75
ROWS = FILES * ROWS_PER_FILE
KEY = 7_501
COLUMNS = """
    C_CUSTKEY BIGINT, C_NAME VARCHAR(25), C_ADDRESS VARCHAR(40), C_NATIONKEY BIGINT,
    C_PHONE VARCHAR(15), C_ACCTBAL DECIMAL(15, 2), C_MKTSEGMENT VARCHAR(10), C_COMMENT VARCHAR(117)
"""
# Keys are dealt to the files in turn, so each file's bounds span nearly all of them.
CUSTOMERS = f"""
    SELECT key, format_string('Customer#%09d', key), left(md5(string(key)), 10 + key % 22),
        key % 25, format_string('%d-555-%03d-%04d', 10 + key % 25, key % 997, key % 9973),
        decimal(key * 7919 % 1099999 - 99999) / 100,
        elt(int(1 + key % 5), 'AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD', 'MACHINERY'),
        left(sha2(string(key), 512), 29 + key % 88)
    FROM (SELECT 1 + id % {ROWS_PER_FILE} * {FILES} + id div {ROWS_PER_FILE} key FROM range({ROWS}))
"""
CLUSTERING = {
    "spark.databricks.delta.optimize.maxFileSize": "49152",
    # With noise, neighbouring files share the keys at their edges, and some lookups read two.
    "spark.databricks.io.skipping.mdc.addNoise": "false",
}
SCAN = "FROM served.tpch.customer"
LOOKUP = f"{SCAN} WHERE C_CUSTKEY = {KEY}"


def run(duckdb, query):
    """The rows of a query, and how many data files DuckDB reads for them."""
    (plan,) = duckdb.query(f"EXPLAIN ANALYZE {query}")["explain_value"].to_pylist()
    (files,) = re.findall(r"Total Files Read: (\d+)", plan)
    return canonical(duckdb.query(query)), int(files)


def test_clustering_lets_a_lookup_read_one_file(lakemirror, spark, spark_table, tmp_path):
    mapping = "'delta.columnMapping.mode' = 'name'"
    spark_table.sql(f"CREATE TABLE $t ({COLUMNS}) USING delta TBLPROPERTIES ({mapping})")
    with configured(spark, {"spark.sql.files.maxRecordsPerFile": str(ROWS_PER_FILE)}):
        spark_table.sql(f"INSERT INTO $t {CUSTOMERS}")
    duckdb = DuckDB()

    flags = "--name", "tpch.customer", *LOGINS
    with serve(lakemirror, tmp_path, [spark_table.path], *flags) as server:
        duckdb.query(
            f"ATTACH '' AS served (TYPE iceberg, ENDPOINT '{server.url}', TOKEN '{TOKEN}')"
        )
        scan_before, lookup_before = run(duckdb, SCAN), run(duckdb, LOOKUP)
        with configured(spark, CLUSTERING):
            spark_table.sql("ALTER TABLE $t CLUSTER BY (C_CUSTKEY)", "OPTIMIZE $t")
        server.watcher.wait_for("synced", "3")
        scan_after, lookup_after = run(duckdb, SCAN), run(duckdb, LOOKUP)

    table, found = spark_table.rows(), spark_table.rows(where=f"C_CUSTKEY = {KEY}")
    clustered_files = len(actions(spark_table.path, 3, "add"))
    assert (table.num_rows, found.num_rows) == (ROWS, 1)
    assert clustered_files >= 40
    assert scan_before == (canonical(table), FILES)
    assert lookup_before == (canonical(found), FILES)
    assert scan_after == (canonical(table), clustered_files)
    assert lookup_after == (canonical(found), 1)
