//! Small proposed mirrors, with the encoding and the findings that each gets.

use std::sync::Arc;

use super::*;
use crate::model::{
    Evidence, Fact, FieldId, FileColumn, FileSchema, FooterGroup, Location, ParquetType,
    RefusalPolicy, TimeUnit,
};
use ColumnMappingMode::{Id, Name};

/// A table and the footers of its files. The files of earlier footers have more rows.
struct Proposal {
    schema: Schema,
    evidence: Evidence,
    current: DeltaEncoding,
}

fn field(id: i32, name: &str, data_type: DataType) -> Field {
    Field { id: FieldId(id), physical_names: vec![name.into()], ..Field::new(name, data_type) }
}

fn long(id: i32, name: &str) -> Field {
    field(id, name, DataType::Long)
}

fn column(id: i32, name: &str, parquet_type: ParquetType) -> FileColumn {
    let id = Some(FieldId(id));
    FileColumn {
        name: name.into(),
        id,
        parquet_type,
        children: vec![],
        leaf: 0,
        null_level: Some(0),
    }
}

fn stored_long(id: i32, name: &str) -> FileColumn {
    column(id, name, ParquetType::Long)
}

fn table<const N: usize>(fields: [Field; N]) -> Proposal {
    Proposal {
        schema: Schema::new(fields.into(), ColumnResolution::IdThenName),
        evidence: Evidence { covers_all_files: true, ..Evidence::default() },
        current: DeltaEncoding::default(),
    }
}

impl Proposal {
    fn file<const N: usize>(mut self, columns: [FileColumn; N]) -> Self {
        let index = self.evidence.footer_groups.len() as u64;
        let is_absent = |id: &FieldId| columns.iter().all(|column| column.id != Some(*id));
        self.evidence.footer_groups.push(FooterGroup {
            constants: self.schema.partition_columns().map(|c| c.id).filter(is_absent).collect(),
            file_schema: Arc::new(FileSchema { columns: columns.into(), is_copy: false }),
            rows: 100 - index,
            example_file: Location::from_normal_form(format!("memory://t/{index}")),
            ..FooterGroup::default()
        });
        self
    }

    fn partition_by(mut self, name: &str) -> Self {
        self.schema.partition_by.push(name.into());
        self
    }

    fn fact(mut self, fact: Fact) -> Self {
        self.evidence.facts.insert(fact, Location::default());
        self
    }

    /// Makes the evidence that of one commit to a mirror with this encoding.
    fn one_commit_after(mut self, current: DeltaEncoding) -> Self {
        self.evidence.covers_all_files = false;
        Self { current, ..self }
    }

    fn with_encoding<T>(
        &self,
        encoding: &DeltaEncoding,
        run: impl Fn(&ProposedMirror<'_>) -> T,
    ) -> T {
        run(&ProposedMirror {
            schema: &self.schema,
            options: &MirrorOptions::default(),
            encoding: &encoding.to_encoding(),
            evidence: &self.evidence,
        })
    }

    fn encoding(&self) -> DeltaEncoding {
        self.with_encoding(&self.current, choose_encoding)
    }

    /// The codes of the findings that are not only about Trino, ClickHouse or Polars.
    fn codes(&self) -> Vec<String> {
        let readers = Readers::default();
        let mut findings = self.findings();
        findings.retain(|finding| RefusalPolicy::of(&readers).looks_out_for(finding));
        findings.into_iter().map(|finding| finding.code).collect()
    }

    fn findings(&self) -> Vec<Finding> {
        self.with_encoding(&self.encoding(), |proposed| {
            let mut found = Findings::default();
            DeltaRules.check(proposed, &mut found);
            found.into_vec()
        })
    }
}

fn mapped(mode: ColumnMappingMode, names: &[(i32, &str)]) -> DeltaEncoding {
    DeltaEncoding {
        column_mapping: Some(mode),
        physical_names: names.iter().map(|(id, name)| (FieldId(*id), (*name).into())).collect(),
        ..DeltaEncoding::default()
    }
}

/// Column 1 is `new`, and was `old`.
fn renamed() -> Proposal {
    table([Field { physical_names: vec!["new".into(), "old".into()], ..long(1, "new") }])
}

fn without_id(name: &str) -> FileColumn {
    FileColumn { id: None, ..stored_long(0, name) }
}

#[test]
fn columns_are_mapped_only_where_files_use_other_names() {
    let old = || [stored_long(1, "old")];
    let new = || [stored_long(1, "new")];
    let cases = [
        ("the same name", renamed().file(new()), DeltaEncoding::default()),
        ("a rename", renamed().file(old()), mapped(Id, &[(1, "old")])),
        ("no ids", renamed().file([without_id("old")]), mapped(Name, &[(1, "old")])),
        ("most rows win", renamed().file(new()).file(old()), mapped(Id, &[])),
        (
            "one commit keeps the mapping",
            renamed().file(new()).one_commit_after(mapped(Name, &[(1, "old")])),
            mapped(Name, &[(1, "old")]),
        ),
        (
            "all files can end it",
            Proposal { current: mapped(Id, &[(1, "old")]), ..renamed().file(new()) },
            DeltaEncoding::default(),
        ),
        (
            "a dropped column had the name",
            table([long(2, "old")]).file(old()),
            mapped(Id, &[(2, "lakemirror-column-2")]),
        ),
    ];
    for (name, proposal, expected) in cases {
        assert_eq!(proposal.encoding(), expected, "{name}");
    }
}

#[test]
fn a_partition_column_that_would_be_misread_becomes_ordinary_if_files_hold_it() {
    let by = |data_type| table([long(1, "a"), field(2, "p", data_type)]).partition_by("p");
    let both = || [stored_long(1, "a"), column(2, "p", ParquetType::Bytes)];
    let empty = Fact::EmptyPartitionValue(FieldId(2));
    let ordinary = DeltaEncoding { unpartitioned: vec![FieldId(2)], ..DeltaEncoding::default() };
    let cases = [
        ("plain", by(DataType::String).file(both()), true),
        ("binary", by(DataType::Binary).file(both()), false),
        ("binary, not in files", by(DataType::Binary).file([stored_long(1, "a")]), true),
        ("an empty string", by(DataType::String).file(both()).fact(empty), false),
        ("the only column", table([long(2, "p")]).partition_by("p"), false),
        ("ordinary before", by(DataType::String).file(both()).one_commit_after(ordinary), false),
    ];
    for (name, proposal, is_partition) in cases {
        let encoding = proposal.encoding();
        assert_eq!(encoding.partition_by == [FieldId(2)], is_partition, "{name}");
        assert_eq!(encoding.unpartitioned.is_empty(), is_partition, "{name}");
    }
}

#[test]
fn each_rule_has_a_table_that_breaks_only_it() {
    let stored_as =
        |data_type, stored| table([field(1, "c", data_type)]).file([column(1, "c", stored)]);
    let partitioned = || table([long(1, "a"), field(2, "p", DataType::String)]).partition_by("p");
    let nested = |data_type, children| Field { children, ..field(1, "c", data_type) };
    let stored = |parquet_type, children| FileColumn { children, ..column(1, "c", parquet_type) };
    let value = Field { children: vec![long(5, "new")], ..field(3, "value", DataType::Struct) };
    let stored_value = FileColumn {
        children: vec![stored_long(4, "old")],
        ..column(3, "value", ParquetType::Struct)
    };
    let stored_map = ParquetType::Map { group: "key_value".into() };
    let cases = [
        ("unsupported-type", table([field(1, "c", DataType::Time)])),
        ("binary-column", table([field(1, "c", DataType::Uuid)])),
        ("dot-in-delta-name", table([long(1, "a.b")])),
        ("names-differ-in-case", table([long(1, "a"), long(2, "A")])),
        ("absolute-path", renamed().fact(Fact::OutsideMirror)),
        (
            "column-name-differs",
            renamed().file([stored_long(1, "new")]).file([stored_long(1, "old")]),
        ),
        ("ambiguous-column-name", renamed().file([without_id("new")]).file([without_id("old")])),
        ("incompatible-file-type", stored_as(DataType::Long, ParquetType::Bytes)),
        ("float-as-double", stored_as(DataType::Double, ParquetType::Float)),
        (
            "nanoseconds-as-microseconds",
            stored_as(
                DataType::Timestamp,
                ParquetType::Timestamp { unit: TimeUnit::Nanos, is_utc: true },
            ),
        ),
        (
            "default-in-old-files",
            table([long(1, "a"), Field { default: Some(7.into()), ..long(2, "b") }])
                .file([stored_long(1, "a")]),
        ),
        ("partition-after-mapped-column", partitioned().file([stored_long(1, "old")])),
        (
            "partition-value-only-in-manifest",
            partitioned().file([stored_long(1, "a")]).fact(Fact::EmptyPartitionValue(FieldId(2))),
        ),
        (
            "struct-fields-differ",
            table([nested(DataType::Struct, vec![long(3, "new")])])
                .file([stored(ParquetType::Struct, vec![stored_long(2, "old")])]),
        ),
        (
            "map-struct-fields-replaced",
            table([nested(DataType::Map, vec![long(2, "key"), value])])
                .file([stored(stored_map, vec![stored_long(2, "key"), stored_value])]),
        ),
        (
            "shredded-variant",
            table([field(1, "c", DataType::Variant)])
                .file([stored(ParquetType::Variant, vec![without_id("typed_value")])]),
        ),
    ];
    for (code, proposal) in cases {
        assert_eq!(proposal.codes(), [code]);
    }
    assert_eq!(renamed().file([stored_long(1, "old")]).codes(), [""; 0]);
}
