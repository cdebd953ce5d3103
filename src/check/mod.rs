//! Works out the findings of a mirror: what cannot be mirrored, and which reader would misread what.
//! Everything here is a pure function.

mod cast;
mod common;
mod findings;
mod plain;
pub mod remedies;
pub mod rule;
pub mod rules;
mod snowflake;

pub use cast::cast;
pub use common::{has_dot_in_filterable_name, rules_for_oddity};
pub use findings::Findings;
pub use plain::{Oddity, describe_storage, is_readable_as, oddities, plain_type};
pub use rule::Rule;

use crate::model::{
    Condition, DataType, Encoding, Evidence, Field, Finding, MirrorOptions, Reader, Readers,
    Schema, SourceSchema,
};

/// A mirror as it would be written, and what is known about the files that it would list.
#[derive(Clone, Copy)]
pub struct ProposedMirror<'a> {
    pub schema: &'a Schema,
    pub options: &'a MirrorOptions,
    pub encoding: &'a Encoding,
    pub evidence: &'a Evidence,
}

/// The rules that are particular to mirrors of one format.
pub trait FormatRules: Sync {
    /// Adds this format's own findings.
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings);

    /// The encoding that suits most readers. `proposed.encoding` is the mirror's current one, which
    /// is kept unless another is better.
    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding;

    /// Whether another encoding might clear a finding. Only a scan of all live files can tell.
    fn depends_on_encoding(&self, _finding: &Finding) -> bool {
        false
    }

    /// What these rules need to know about the values in data files.
    fn value_checks(&self, readers: &Readers) -> ValueChecks {
        ValueChecks::for_any_format(readers)
    }

    /// Whether the source's metadata shows all files of which this finding is true.
    fn needs_no_footer(&self, _finding: &Finding) -> bool {
        false
    }

    /// A stored finding as it stands once the table has other files too.
    fn after_later_commit(&self, stored: &Finding) -> Finding {
        stored.clone()
    }

    /// Whether a setting of its readers cures a finding, so that it is no reason to copy a file.
    fn is_cured_by_setting(&self, finding: &Finding) -> bool {
        finding.condition == Some(Condition::TimeZone)
    }

    /// Whether readers find columns by their field ids, so that a plain file must have them all.
    fn needs_field_ids(&self) -> bool {
        false
    }

    /// The name under which a copy stores the last field of `path`.
    fn name_in_copy(&self, _encoding: &Encoding, path: &[&Field]) -> String {
        path.last().map(|field| field.physical_name().to_owned()).unwrap_or_default()
    }

    /// The type that the mirror declares for a column, if its values need no cast for that.
    fn declared_type(&self, data_type: &DataType) -> DataType {
        data_type.clone()
    }

    /// Whether a mirror with these options lacks a type that the model has.
    fn lacks_type(&self, _data_type: &DataType, _options: &MirrorOptions) -> bool {
        false
    }

    /// The encoding of an existing table of this format, as its own metadata shows it.
    ///
    /// `declared` is the table's schema as it was read, and `numbered` is the same with an id on
    /// every field. Choices that no metadata shows are taken from `stored`.
    fn declared_encoding(
        &self,
        _declared: &SourceSchema,
        numbered: &Schema,
        stored: &Encoding,
    ) -> Encoding {
        let partition_by = numbered.partition_columns().map(|column| column.id).collect();
        Encoding { partition_by, choices: stored.choices.clone() }
    }

    /// The format's table of rules, for the docs.
    #[cfg(test)]
    fn table(&self) -> &'static [Rule] {
        &[]
    }
}

/// Looking at a file's values costs more than reading its footer, so a format says what matters.
#[derive(Clone, Copy, Default)]
pub struct ValueChecks {
    /// Whether some reader misreads null structs, or null lists and maps of structs.
    pub null_structs: bool,
    /// Whether readers never look at the values that a file holds for a partition column.
    pub skips_partition_columns: bool,
    /// Whether some reader misreads any struct, list or map that is null.
    pub nested_nulls: bool,
    /// Whether some reader cuts timestamps to milliseconds.
    pub microseconds: bool,
}

impl ValueChecks {
    pub fn for_any_format(readers: &Readers) -> Self {
        Self { nested_nulls: readers.looks_out_for(Reader::Clickhouse), ..Self::default() }
    }
}

/// Whether a new column calls for another look at the old files, which lack it.
pub fn minds_absent_columns(readers: &Readers) -> bool {
    readers.looks_out_for(Reader::Clickhouse) || readers.looks_out_for(Reader::Trino)
}

/// Every finding that holds for a mirror, one for each rule and column.
pub fn findings(format: &dyn FormatRules, proposed: &ProposedMirror<'_>) -> Vec<Finding> {
    let mut found = Findings::default();
    common::check(proposed, &mut found);
    format.check(proposed, &mut found);
    if proposed.options.readers.names(Reader::Snowflake) {
        snowflake::check(proposed, &mut found);
    }
    found.into_vec()
}
