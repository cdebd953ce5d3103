"""A Delta table in which some files store timestamps as milliseconds, which Spark misreads."""

from datetime import UTC, datetime

import pyarrow as pa

from harness.handwritten import changed, column, protocol, removal

COLUMNS = column("id", "long"), column("at", "timestamp"), column("name", "string")
ROWS_PER_FILE = 3


class MixedTable:
    def __init__(self, log):
        self.log = log
        self.path = log.path
        self.adds = []
        self._deleted = set()
        log.commit(protocol("deletionVectors"), log.metadata(*COLUMNS))

    def append(self, *, needs_copy):
        rows = _rows(self._ids(len(self.adds)), "ms" if needs_copy else "us")
        self.adds.append(self.log.file(rows, compression="none", use_dictionary=False))
        self.log.commit(self.adds[-1])

    def delete_first_row(self, number):
        before = self.adds[number]
        self.adds[number] = changed(before, deletionVector=self.log.vector([0]))
        self._deleted.add(self._ids(number)[0])
        self.log.commit(removal(before), self.adds[number])

    def remove(self, number):
        self._deleted.update(self._ids(number))
        self.log.commit(removal(self.adds[number]))

    def file(self, number):
        return self.path / self.adds[number]["add"]["path"]

    def rows(self):
        ids = range(len(self.adds) * ROWS_PER_FILE)
        return _rows([each for each in ids if each not in self._deleted], "us")

    def _ids(self, number):
        return range(number * ROWS_PER_FILE, (number + 1) * ROWS_PER_FILE)


def _rows(ids, unit):
    times = [datetime(2024, 1, 1 + each, tzinfo=UTC) for each in ids]
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "at": pa.array(times, pa.timestamp(unit, "UTC")),
            "name": pa.array([f"person {each}" for each in ids], pa.string()),
        }
    )
