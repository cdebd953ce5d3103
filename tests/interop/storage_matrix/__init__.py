"""Every way in which a Parquet file may store each type, read by every reader of both mirrors."""
