"""What `lakemirror sql` prints."""

import json

from harness.cli import Lakemirror

ODD = 'it\'s an "odd" `name`'
"""A name with spaces and every engine's quotes."""


def statements(lakemirror: Lakemirror, source: object, engine: str, *flags: object) -> list[str]:
    done = lakemirror.run("sql", source, "--for", engine, "--json", *flags)
    assert done.returncode == 0, done.stdout + done.stderr
    printed: list[str] = json.loads(done.stdout)["statements"]
    return printed
