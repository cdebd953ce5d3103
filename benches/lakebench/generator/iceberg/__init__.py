"""Iceberg v2 tables, laid out as the Java library writes them."""
