//! The findings that follow from facts about the paths and values of data files.

use super::table;
use crate::check::{Findings, ProposedMirror};
use crate::model::{ArrowHint, ColumnResolution, DataType, Evidence, Fact, Location};

pub fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    for (fact, file) in &proposed.evidence.facts {
        check_fact(proposed, *fact, file, found);
    }
}

fn check_fact(proposed: &ProposedMirror<'_>, fact: Fact, file: &Location, found: &mut Findings) {
    let mut raise =
        |rule, id, predicate| found.column_by_id(rule, proposed.schema, id, predicate, file);
    match fact {
        Fact::Int96OutOfRange(id) => {
            for rule in [&table::FAR_INT96, &table::FAR_INT96_IN_CLICKHOUSE] {
                raise(rule, id, "has INT96 values outside 1677-2262");
            }
        }
        Fact::LargeUnsigned(id) => raise(&table::LARGE_UNSIGNED, id, "has values of 2^31 or more"),
        Fact::EmptyPartitionValue(id) => {
            if proposed.schema.resolution == ColumnResolution::Name {
                raise(&table::EMPTY_PARTITION_VALUE, id, "has an empty partition value");
            }
        }
        Fact::NullCollectionOfStructs(id) => {
            raise(&table::NULL_STRUCTS, id, "holds structs, and is null in some row");
        }
        Fact::NullStructWithRequiredField(id) => {
            raise(&table::NULL_OVER_REQUIRED, id, "is null in some row, and has a required field");
        }
        Fact::DoublePartitionValue(id) => {
            if proposed.encoding.partition_by.contains(&id) {
                raise(
                    &table::FINE_PARTITION_VALUE,
                    id,
                    "has a partition value that no float equals",
                );
            }
        }
        Fact::OtherPartitionValue(id) => {
            if proposed.encoding.partition_by.contains(&id) {
                let predicate = "has another value in a file than its partition value";
                raise(&table::OTHER_PARTITION_VALUE, id, predicate);
            }
        }
        Fact::NanPartitionValue(id) => {
            if proposed.encoding.partition_by.contains(&id) {
                raise(&table::NAN_PARTITION_VALUE, id, "has NaN as a partition value");
            }
        }
        Fact::RleBooleans => {
            found.file(
                &table::ROW_BASED_READS,
                file,
                "stores booleans as RLE, so Spark's vectorized reads are off",
            );
        }
        Fact::TimeColumn => {
            // Spark's vectorized reader passes over it, but reads only tables of primitives.
            let is_read_by_rows = proposed.evidence.facts.contains_key(&Fact::RleBooleans)
                || proposed
                    .schema
                    .has(|it| it.data_type.is_nested() || it.data_type == DataType::Variant);
            if is_read_by_rows && !proposed.schema.has(|field| field.data_type == DataType::Time) {
                found.file(&table::TIME, file, "has a time column that the mirror does not show");
            }
        }
        Fact::PathHasHash | Fact::PathHasQuestionMark => {
            found.file(&table::PATH_CHARACTER, file, "has ? or # in its path");
            if !file.is_local() {
                found.file(&table::REMOTE_PATH_CHARACTER, file, "has ? or # in its key");
            }
        }
        Fact::ArrowHint(ArrowHint::Views) => {
            let Evidence { footer_groups, covers_all_files, .. } = proposed.evidence;
            let is_in_all_files =
                *covers_all_files && footer_groups.iter().all(|group| group.facts.contains(&fact));
            let rule = table::ARROW_VIEWS;
            let rule = if is_in_all_files { rule.under_filter() } else { rule };
            found.file(&rule, file, "asks for Arrow's view types");
        }
        Fact::ArrowHint(ArrowHint::ZoneOrDecimalWidth | ArrowHint::Duration) => {
            found.file(&table::ARROW_TYPE, file, "asks for an unusual Arrow type");
        }
        Fact::AboveMirror
        | Fact::AddedAndRemoved
        | Fact::ArrowHint(ArrowHint::Date64OrFixedList)
        | Fact::Codec(_)
        | Fact::DeletedRows
        | Fact::EncodedFixedValues
        | Fact::Microseconds(_)
        | Fact::NotParquet
        | Fact::NullNestedValue(_)
        | Fact::SplitFloats
        | Fact::SplitOtherValues
        | Fact::LegacyCalendar(_)
        | Fact::OutsideMirror
        | Fact::OtherBucket
        | Fact::UnwritablePartitionValue(_) => {}
    }
}
