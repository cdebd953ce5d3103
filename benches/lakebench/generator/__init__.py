"""A seeded generator of large Delta and Iceberg tables."""
