"""A seeded generator of large Delta tables."""
