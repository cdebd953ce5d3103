"""The one error that stops a scenario."""


class BenchError(Exception):
    """A command failed or left a wrong result, so its measurements mean nothing."""
