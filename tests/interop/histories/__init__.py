"""Random histories of tables, whose mirrors real engines must read as a model of the rows says."""
