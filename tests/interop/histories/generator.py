"""The history that a seed stands for, for a writer with given abilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from histories import model
from histories.abilities import Abilities
from histories.model import Operation, Step, Table
from histories.random_tables import RandomTables
from histories.schema import ID, Field, Lineage, Map, Struct, children, holder, walk

WIDER = {
    "tinyint": ["smallint", "int"],
    "smallint": ["bigint"],
    "int": ["bigint"],
    "float": ["double"],
    "decimal(5,2)": ["decimal(12,2)", "decimal(22,2)"],
    "decimal(15,0)": ["decimal(20,0)"],
    "decimal(18,6)": ["decimal(38,6)"],
}
WIDER_IN_DELTA_ONLY = {"int": "double", "date": "timestamp_ntz", "decimal(5,2)": "decimal(9,4)"}


@dataclass(frozen=True)
class History:
    seed: int
    created: Table
    steps: tuple[Step, ...]
    mirror_format: str
    flags: tuple[str, ...]

    def describe(self) -> str:
        lines = [f"{n}{'*' * s.is_synced} {s.operation}" for n, s in enumerate(self.steps)]
        return "\n".join([f"seed {self.seed}, {self.flags}", str(self.created), *lines, ""])


def generate(seed: int, length: range, abilities: Abilities) -> History:
    """An append, and then a number of operations from `length`. The last step is synced."""
    random = Random(seed)
    generator = Generator(random, abilities)
    created = generator.table
    generator.take(generator.append())
    for _ in range(random.choice(length)):
        generator.take(generator.operation())
    flags = ["--readers", "spec", *["--history", "all"] * (random.random() < 0.3)]
    kinds = {column.kind for column in created.schema.fields}
    mirror_format = "iceberg" if created.format == "delta" else "delta"
    if created.format == "delta" and ("variant" in kinds or random.random() < 0.4):
        flags += ["--format-version", "3"]
    elif created.format == "iceberg" and ("time" in kinds or random.random() < 0.1):
        # Delta has no type for a time of day, and no defaults for older files.
        mirror_format = "iceberg"
        flags += ["--to", "iceberg", "--format-version", "3"]
    *steps, last = generator.steps
    all_steps = (*steps, replace(last, is_synced=True))
    return History(seed, created, all_steps, mirror_format, tuple(flags))


class Generator:
    """Each method that proposes an operation gives None where the table does not allow one."""

    def __init__(self, random: Random, abilities: Abilities) -> None:
        self.random = random
        self.abilities = abilities
        self.draw = RandomTables(random, abilities)
        self.table = self.draw.table()
        self.is_delta = abilities.format == "delta"
        self.is_compatible = "delta.enableIcebergCompatV2" in self.table.properties
        self.steps: list[Step] = []
        self.oldest = 0

    def take(self, operation: Operation) -> None:
        if isinstance(operation, model.Expire | model.Upgrade | model.Vacuum):
            self.oldest = len(self.steps)
        self.table = model.applied(operation, self.table, self.steps)
        self.steps.append(Step(operation, self.table, self.random.random() < 0.45))

    def operation(self) -> Operation:
        weights: dict[Callable[[], Operation | None], float] = {
            self.append: 5,
            self.delete: 5,
            self.equality_delete: 3,
            self.update: 2,
            self.merge: 3,
            self.restore: 3,
            self.add: 2,
            self.rename: 2,
            self.drop: 2,
            self.widen: 2,
            self.repartition: 2,
            self.upgrade: 1,
            self.overwrite: 0.5,
            model.Compact: 1.5,
            model.Expire: 1.5,
            model.Vacuum: 1.5,
        }
        while True:
            (propose,) = self.random.choices(list(weights), list(weights.values()))
            operation = propose()
            if operation and type(operation) in self.abilities.operations:
                return operation

    def append(self) -> Operation:
        return model.Append(self.draw.rows(self.table))

    def overwrite(self) -> Operation:
        return model.Overwrite(self.draw.rows(self.table))

    def delete(self) -> Operation | None:
        return model.Delete(self._ids(), self._means()) if self.table.rows else None

    def update(self) -> Operation | None:
        columns = [column for column in self.table.schema.fields if column != ID]
        if not self.table.rows:
            return None
        column = self.random.choice(columns)
        return model.Update(self._ids(), self._means(), column, self.draw.value(self.table, column))

    def merge(self) -> Operation:
        rows = self.draw.rows(self.table)
        matched = [row | {ID.id: key} for row, key in zip(rows, self._ids(), strict=False)]
        return model.Merge((*matched, *rows[len(matched) :]), self._means())

    def equality_delete(self) -> Operation | None:
        if self.table.format_version < 2 or not self.table.rows:
            return None
        fields = self.table.schema.fields
        unusable = ("float", "double", "variant")
        usable = [f for f in fields if isinstance(f.kind, str) and f.kind not in unusable]
        usable = [field for field in usable if field.default is None]
        columns = self.random.sample(usable, min(len(usable), self.random.choice([1, 1, 2])))
        rows = [*self.random.choices(self.table.rows, k=2), self.draw.rows(self.table)[0]]
        keys = tuple({column.id: row.get(column.id) for column in columns} for row in rows)
        return model.EqualityDelete(tuple(columns), keys)

    def restore(self) -> Operation | None:
        earlier = range(self.oldest, len(self.steps) - 1)
        return model.Restore(self.random.choice(earlier)) if earlier else None

    def add(self) -> Operation:
        schema = self.table.schema
        structs = [lineage for lineage in walk(schema) if isinstance(lineage[-1].kind, Struct)]
        above = self.random.choice([(), *structs]) if self.abilities.is_versatile else ()
        taken = self._taken(children(above[-1].kind if above else schema))
        field = self.draw.field(self.table, taken, len(above))
        if self.table.format_version == 3 and not above and self.random.random() < 0.6:
            field = replace(field, kind="int", partitionable=False, default=7)
        return model.AddField(above, replace(field, name=self._freed_name(taken) or field.name))

    def rename(self) -> Operation | None:
        if not (members := self._members()):
            return None
        lineage = self.random.choice(members)
        if self.is_compatible and lineage[-1] in self._partition_columns():
            return None
        taken = self._taken(children(holder(self.table.schema, lineage)))
        name = self._freed_name(taken) or self.draw.name(self.table, taken)
        return model.RenameField(lineage, name)

    def drop(self) -> Operation | None:
        # Iceberg's Java library cannot plan a scan of a source whose old spec has lost its column.
        partitioned = {field.id for field in self._partition_columns()}
        droppable = [
            lineage
            for lineage in self._members()
            if len(children(holder(self.table.schema, lineage))) > (1 if lineage[1:] else 3)
            and lineage[-1].id not in partitioned
        ]
        return model.DropField(self.random.choice(droppable)) if droppable else None

    def widen(self) -> Operation | None:
        choices = [
            model.WidenField(lineage, kind)
            for lineage in walk(self.table.schema)
            for kind in self._wider(lineage)
        ]
        return self.random.choice(choices) if choices else None

    def repartition(self) -> Operation | None:
        partitioning = self.draw.partitioning(self.table)
        if partitioning == self.table.partitioning or self.is_compatible:
            return None
        rows = self.draw.rows(replace(self.table, partitioning=partitioning))
        return model.Repartition(partitioning, rows if self.is_delta else ())

    def upgrade(self) -> Operation | None:
        if self.is_delta:
            is_done = self.table.is_mapped
            return None if is_done else model.Upgrade("delta.columnMapping.mode", "name")
        version = self.table.format_version
        return model.Upgrade("format-version", str(version + 1)) if version < 3 else None

    def _ids(self) -> tuple[int, ...]:
        ids = [row[ID.id] for row in self.table.rows]
        return tuple(self.random.sample(ids, min(len(ids), self.random.randint(1, 3))))

    def _means(self) -> str:
        if self.abilities.means:
            return self.abilities.means
        if self.is_compatible or self.table.format_version == 1 or self.random.random() < 0.3:
            return "rewrite"
        return "positions" if self.table.format_version == 2 else "vector"

    def _members(self) -> list[Lineage]:
        """The fields that can be renamed or dropped."""
        schema = self.table.schema
        if self.is_delta and not self.table.is_mapped:
            return []
        return [f for f in walk(schema) if isinstance(holder(schema, f), Struct) and f != (ID,)]

    def _partition_columns(self) -> list[Field]:
        """Those that still bind the table: in Iceberg, all that it ever had."""
        tables = [self.table] if self.is_delta else [step.table for step in self.steps]
        return [table.column(key) for table in tables for key, _ in table.partitioning]

    def _taken(self, siblings: tuple[Field, ...]) -> set[str]:
        return {field.name for field in (*siblings, *self._partition_columns())}

    def _freed_name(self, taken: set[str]) -> str | None:
        """Usually the name that a field last gave up, since a reused name misleads readers."""
        operations = [step.operation for step in self.steps]
        changes = [o for o in operations if isinstance(o, model.RenameField | model.DropField)]
        names = [c.lineage[-1].name for c in changes if c.lineage[-1].name not in taken]
        return names[-1] if names and self.random.random() < 0.7 else None

    def _wider(self, lineage: Lineage) -> list[str]:
        field, parent = lineage[-1], holder(self.table.schema, lineage)
        if not isinstance(field.kind, str) or (isinstance(parent, Map) and field == parent.key):
            return []
        wider = WIDER.get(field.kind, [])
        if self.is_delta and field in self._partition_columns():
            # The source's log holds a float as text, which is another number as a double.
            return [] if field.kind == "float" else wider
        if self.is_delta and not self.is_compatible and field.kind in WIDER_IN_DELTA_ONLY:
            return [*wider, WIDER_IN_DELTA_ONLY[field.kind]]
        return wider
