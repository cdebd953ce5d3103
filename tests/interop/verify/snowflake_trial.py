"""Run `verify --reader snowflake` against the mock."""

import json

from harness.cli import EXIT_CODES, Lakemirror, Report, repeated
from verify.snowflake_api import TOKEN, Snowflake


def run(lakemirror: Lakemirror, snowflake: Snowflake, source, options, *flags):
    """The URL is always the mock's, so that no account's name leads anywhere."""
    options = repeated("--reader-option", {**options, "url": snowflake.url})
    return lakemirror.run("verify", source, "--json", "--reader", "snowflake", *options, *flags)


def verify(lakemirror, snowflake, source, options=None, *flags, expect="verified") -> Report:
    done = run(
        lakemirror, snowflake, source, {"token": TOKEN} if options is None else options, *flags
    )
    output = done.stdout + done.stderr
    assert done.stdout, output
    report = Report(json.loads(done.stdout))
    assert (report["status"], done.returncode) == (expect, EXIT_CODES[expect]), output
    tokens = {request.bearer for request, _ in snowflake.log}
    assert not any(token[-8:] in output for token in tokens)
    return report
