//! The table of findings. A code, once released, keeps its meaning.

use super::Effect::{self, Note, ReadError, Untranslatable, WrongRows};
use super::Finding;
use super::Reader::{self, DeltaRs, Duckdb, Pyiceberg, Snowflake, Spark};

pub struct Rule {
    pub code: &'static str,
    pub effect: Effect,
    pub readers: &'static [Reader],
    /// In general terms. A finding's message gives the particulars.
    #[cfg(test)]
    pub cause: &'static str,
    pub remedy: &'static str,
}

impl Rule {
    pub fn finding(&self, message: impl Into<String>) -> Finding {
        let mut remedy = self.remedy.to_owned();
        if self.effect == WrongRows {
            let readers: Vec<_> = self.readers.iter().map(|reader| reader.name()).collect();
            remedy +=
                &format!(" To sync anyway, pass --readers without {}.", readers.join(" and "));
        }
        Finding {
            code: self.code.to_owned(),
            effect: self.effect,
            readers: self.readers.to_vec(),
            message: message.into(),
            remedy,
            column: None,
            files: Vec::new(),
        }
    }
}

macro_rules! rules {
    ($($name:ident $code:literal $effect:ident $readers:tt $cause:literal $remedy:expr;)*) => {
        $(pub const $name: Rule = Rule {
            code: $code,
            effect: $effect,
            readers: &$readers,
            #[cfg(test)]
            cause: $cause,
            remedy: $remedy,
        };)*
        #[cfg(test)]
        const ALL: &[Rule] = &[$($name),*];
    };
}

const EXCLUDE: &str = "Leave the column out with --exclude-column.";
const REWRITE: &str = "Rewrite the table's files, or leave the column out with --exclude-column.";
const GIVE_IDS: &str = "Leave the column out with --exclude-column; or set \
    delta.enableIcebergCompatV2=true and rewrite every file; or set delta.columnMapping.mode=none.";
const RENAME: &str = "Rename the column, or leave it out with --exclude-column.";
const RENAME_FILES: &str = "Rewrite these files under paths without that character.";
const NOTHING: &str = "Nothing needs doing.";

rules! {
    // The table or the mirror as a whole.
    UNSUPPORTED_FEATURE "unsupported-feature" Untranslatable []
        "The source uses a protocol version or table feature that lakemirror does not translate"
        "Drop the feature from the table, or upgrade lakemirror.";
    ENCRYPTED "encrypted" Untranslatable []
        "The source's files are encrypted"
        "Mirror an unencrypted copy.";
    SOURCE_REPLACED "source-replaced" Untranslatable []
        "The source is not the table, or not the history, that the mirror follows"
        "If the table was replaced on purpose, pass --rebuild.";
    SOURCE_IS_MIRROR "source-is-mirror" Untranslatable []
        "The source is itself a lakemirror mirror"
        "Give the table that it mirrors.";
    TARGET_OCCUPIED "target-occupied" Untranslatable []
        "The mirror's directory holds a table that lakemirror did not write"
        "Choose another directory with --target. If it is XTable's or UniForm's mirror, pass --takeover.";
    NO_TAKEOVER "cannot-take-over" Untranslatable []
        "The table to take over is not XTable's mirror or a retired UniForm's"
        "Turn UniForm off first, or leave --takeover out and put the mirror elsewhere with --target.";
    FOREIGN_COMMIT "foreign-commit" Untranslatable []
        "Something other than lakemirror committed to the mirror"
        "Stop that writer, then pass --rebuild, which discards its changes.";
    OPTION_CHANGED "option-changed" Untranslatable []
        "An option that shapes the mirror differs from the one stored in it"
        "Leave the option out to keep the stored value, or pass --rebuild to change it.";
    NEEDS_V3 "needs-format-version-3" Untranslatable []
        "A column needs Iceberg format version 3"
        "Pass --format-version 3 (with --rebuild if the mirror exists), or --exclude-column.";
    PARTITION_TIMEZONE "partition-timezone" Untranslatable []
        "A timestamp partition value names no time zone, or no single instant in the given one"
        "Pass the writer's zone with --partition-timezone, or rewrite the partition in UTC.";
    DUPLICATE_FILE "duplicate-file" Untranslatable []
        "The source lists a data file twice"
        "Remove one of the entries, or rewrite the file.";

    NOT_PARQUET "not-parquet" Untranslatable []
        "A data or delete file is ORC or Avro"
        "Set write.format.default=parquet, and rewrite the table's files.";

    // Columns that no mirror can hold.
    VALUE_ONLY_IN_METADATA "partition-value-only-in-manifest" Untranslatable []
        "A file lacks a column whose value is in its manifest, and the mirror cannot partition by it"
        REWRITE;
    DEFAULT_IN_OLD_FILES "default-in-old-files" Untranslatable []
        "A file lacks a column that has an initial default, which Delta cannot express" REWRITE;
    NAMES_DIFFER_IN_CASE "names-differ-in-case" Untranslatable []
        "Two columns have the same name but for case, which Delta forbids"
        "Rename one of them, or leave one out with --exclude-column.";
    AMBIGUOUS_COLUMN_NAME "ambiguous-column-name" Untranslatable []
        "Some files have no field ids, and no one name finds a column in all files" REWRITE;
    UNSUPPORTED_TYPE "unsupported-type" Untranslatable []
        "The mirror's format has no type with the same values and comparisons" EXCLUDE;
    MISSING_FIELD_IDS "missing-field-ids" Untranslatable []
        "A file has no field ids, and the source gives no other sure way to find its columns"
        "Rewrite the file through the table's own writer.";
    FIELD_ID_MISMATCH "field-id-mismatch" Untranslatable []
        "The source finds columns by name, and a file's field ids would make Iceberg find others"
        "Rewrite the file through the table's own writer.";
    INCOMPATIBLE_FILE_TYPE "incompatible-file-type" Untranslatable []
        "A file stores a column in a type that the mirror's readers do not widen" REWRITE;
    LEGACY_CALENDAR "legacy-calendar" Untranslatable []
        "Dates before 1582 or timestamps before 1900 were written in Spark's legacy calendar"
        "Rewrite the files with Spark's rebase modes set to CORRECTED, or use --exclude-column.";

    // Readers of an Iceberg mirror.
    LIST_WITHOUT_IDS "list-without-element-ids" WrongRows [Duckdb]
        "A file has an id on a list but none on its element: the elements are read as null"
        GIVE_IDS;
    COLLECTION_WITHOUT_IDS "collection-without-ids" ReadError [Duckdb]
        "A file has an id on a map, or on a list inside a struct, but none on what it holds. \
         It can crash DuckDB"
        GIVE_IDS;
    PRIMITIVES_WITHOUT_IDS "primitives-without-ids" ReadError [Spark]
        "A file has an id on a list or map of primitives, but none on what it holds" GIVE_IDS;
    NESTED_FIELD_RENAMED "nested-field-renamed" WrongRows [Pyiceberg]
        "A struct field under two levels of lists or maps has another name in a file: read as null"
        EXCLUDE;
    MAP_GROUP_NAME "map-group-name" ReadError [Duckdb]
        "A file without ids names a map's repeated group entries, as delta-rs does"
        "Pass --readers with duckdb and without spark, or rewrite the files with Spark.";
    MAP_GROUP_MAPPED "map-group-mapped" ReadError [Spark]
        "The name mapping has the extra level that DuckDB needs for such maps, which Java rejects"
        "Add spark to --readers. DuckDB then fails on that column.";
    FAR_INT96 "int96-out-of-range" WrongRows [Pyiceberg]
        "INT96 timestamps lie outside the years 1677 to 2262"
        "Rewrite the files with spark.sql.parquet.outputTimestampType=TIMESTAMP_MICROS.";
    MILLISECONDS "millisecond-timestamps" WrongRows [Spark]
        "A file stores timestamps as milliseconds: filters lose rows" REWRITE;
    NANOSECONDS "nanosecond-timestamps" WrongRows [Spark]
        "A file stores a microsecond column as nanoseconds, which are read as microseconds" REWRITE;
    NANOSECONDS_IN_V3 "int96-in-version-3" ReadError [Pyiceberg]
        "A file of a version 3 mirror stores a microsecond column as INT96 or nanoseconds"
        "Set PYICEBERG_DOWNCAST_NS_TIMESTAMP_TO_US_ON_WRITE=true where PyIceberg runs, or use --format-version 2.";
    NULL_STRUCTS "null-collection-of-structs" WrongRows [Pyiceberg]
        "A list of structs, or a map with struct values, is null in some row: it is read as empty"
        EXCLUDE;
    NULL_OVER_REQUIRED "required-field-of-null-struct" WrongRows [Pyiceberg]
        "A struct is null in some row, and a file stores one of its fields as required: filters on that field miss the null"
        "Rewrite the files with the field nullable, or leave the struct out with --exclude-column.";
    DOTTED_NAME "ambiguous-dotted-name" ReadError [Pyiceberg, Spark]
        "A column's name, such as a.b, is also the path of a nested field"
        "Rename one of them, or leave one out with --exclude-column.";
    DOT_IN_ICEBERG "dot-in-iceberg-name" ReadError [Pyiceberg]
        "A column's name holds a dot: a filter on it fails, though a whole scan is right" RENAME;
    FINE_PARTITION_VALUE "double-partition-value" WrongRows [Pyiceberg]
        "A double partition value is read from the manifest as the nearest float"
        "Partition by another column, or leave this one out with --exclude-column.";
    ARROW_VIEWS "arrow-view-types" ReadError [Pyiceberg]
        "A footer asks Arrow for string or binary views, as in files that delta-rs has rewritten"
        "Rewrite these files with another writer.";
    LEGACY_LIST_WITH_MAP "legacy-list-with-map" ReadError [Duckdb]
        "A column without ids holds both a map and a list in Parquet's legacy layout" REWRITE;
    NESTED_TWO_LEVEL_LIST "nested-two-level-list" WrongRows [Spark]
        "A list's elements are lists in Parquet's two-level layout: null and empty ones are lost"
        REWRITE;
    UNMARKED_VARIANT "variant-without-annotation" WrongRows [Duckdb]
        "A file stores a variant as a plain struct, as Spark did before 4.1: its bytes are not decoded" REWRITE;
    UNSIGNED "unsigned-integers" ReadError [Spark]
        "A file stores unsigned integers" REWRITE;
    LARGE_UNSIGNED "large-uint32" WrongRows [Pyiceberg, Spark]
        "A file stores unsigned 32-bit values of 2^31 or more: filters lose rows" REWRITE;
    DATE_AS_TIMESTAMP "date-as-timestamp" ReadError [Pyiceberg, Spark]
        "A file stores dates for a column that was widened to a timestamp" REWRITE;
    NARROW_DECIMAL "narrow-decimal" ReadError [Pyiceberg]
        "A file stores a decimal with fewer digits than its column now has: a filter with a longer number fails"
        REWRITE;
    SPARK_DEFAULT "exists-default" WrongRows [Spark]
        "A file lacks a column with EXISTS_DEFAULT, which only Spark's Delta reader fills in"
        REWRITE;
    VARIANT "variant-column" ReadError [Pyiceberg] "The table has a variant column" EXCLUDE;
    VOID "unknown-column" ReadError [Duckdb] "The table has a column that is always null" EXCLUDE;
    PATH_CHARACTER "path-character" ReadError [Pyiceberg]
        "A data file's path holds ? or #" RENAME_FILES;
    REMOTE_PATH_CHARACTER "object-key-character" ReadError [Spark]
        "A data file's key in an object store holds ? or #" RENAME_FILES;
    REMOTE_QUESTION_MARK "object-key-question-mark" ReadError [Duckdb]
        "A data file's key in an object store holds ?" RENAME_FILES;

    GEOMETRY "geometry-column" ReadError [Pyiceberg] "The table has a geometry column" EXCLUDE;
    GEOGRAPHY "geography-column" ReadError [Duckdb, Pyiceberg]
        "The table has a geography column" EXCLUDE;

    // Readers of a Delta mirror.
    COLUMN_NAME_DIFFERS "column-name-differs" WrongRows [Duckdb]
        "Live files disagree on a column's name, as after a rename and a write: it is read as null in some"
        REWRITE;
    FLOAT_AS_DOUBLE "float-as-double" WrongRows [Duckdb]
        "A file stores floats for a column that was promoted to double: filters compare as floats"
        REWRITE;
    PARTITION_AFTER_MAPPED "partition-after-mapped-column" WrongRows [Duckdb]
        "A partition column that the files lack follows a renamed column: its values are lost" REWRITE;
    MAP_STRUCT_SHIFTED "map-struct-fields-replaced" WrongRows [DeltaRs]
        "A struct in a map has as many fields in a file as now, but other ones: they are read by position"
        REWRITE;
    STRUCT_FIELDS_DIFFER "struct-fields-differ" ReadError [DeltaRs]
        "A struct has none of its fields in a file, or is in a map and has more or fewer there" REWRITE;
    DOT_IN_DELTA "dot-in-delta-name" ReadError [Duckdb]
        "A column's name holds a dot: a filter on it fails, though a whole scan is right" RENAME;
    ABSOLUTE_PATH "absolute-path" ReadError [Duckdb]
        "A data file in an object store lies outside the mirror's directory"
        "Put the mirror in a directory that holds all of the table's files.";
    SHREDDED_VARIANT "shredded-variant" ReadError [DeltaRs]
        "Files hold shredded variants, so the mirror has the variantShredding-preview feature"
        "Leave the column out with --exclude-column, in a new mirror.";
    NANOSECONDS_IN_DELTA "nanoseconds-as-microseconds" ReadError [Spark]
        "A file stores a microsecond column as nanoseconds" REWRITE;

    // Snowflake, by its documentation. Reported only if `--readers` names it.
    SNOWFLAKE_UNSIGNED "snowflake-unsigned-integers" ReadError [Snowflake]
        "A file stores unsigned integers" REWRITE;
    SNOWFLAKE_LIST "snowflake-list-layout" ReadError [Snowflake]
        "A file stores a list in another layout than the three levels that end in list.element"
        REWRITE;
    SNOWFLAKE_SUB_COLUMNS "snowflake-sub-columns" ReadError [Snowflake]
        "A struct, list or map holds over 1,000 sub-columns"
        "Leave the column, or some of its fields, out with --exclude-column.";
    SNOWFLAKE_MAP_KEY "snowflake-map-key" ReadError [Snowflake]
        "A map's keys are neither strings nor whole numbers" EXCLUDE;
    SNOWFLAKE_SCALE "snowflake-decimal-scale" ReadError [Snowflake]
        "A decimal has 38 digits after the point" EXCLUDE;
    SNOWFLAKE_CASE "snowflake-names-differ-in-case" ReadError [Snowflake]
        "Two columns have the same name but for case, which a catalog-linked database ignores by default"
        "Rename one of them, or leave one out with --exclude-column.";
    SNOWFLAKE_BUCKETS "snowflake-several-buckets" ReadError [Snowflake]
        "A data file is not in the mirror's bucket, and a volume or vended credentials reach only one"
        "Keep the mirror and all data files in one bucket.";
    SNOWFLAKE_FIELD_IDS "snowflake-delta-field-ids" ReadError [Snowflake]
        "The files of a Delta mirror have field ids, which Snowflake lists as unsupported in Delta tables"
        "Attach the Iceberg source itself or, if it has equality deletes, a mirror made with --to iceberg.";
    SNOWFLAKE_INT96 "snowflake-delta-int96" ReadError [Snowflake]
        "A file of a Delta mirror stores timestamps without a time zone as INT96" REWRITE;

    // Notes.
    AS_BINARY "binary-column" Note []
        "A uuid or fixed column is binary in a Delta mirror, with the same bytes" NOTHING;
    NO_VERSION_HINT "no-version-hint" Note []
        "The source has no version hint, so its newest metadata file is taken for its head"
        "If a catalog tracks the table, use --source-catalog: a file can exist without being committed.";
    PADDED "char-column" Note []
        "A char(n) column is a string in the mirror; only Spark's Delta reader pads it" NOTHING;
    EMPTY_PARTITION_VALUE "empty-partition-value" Note []
        "An empty partition value stays empty, as Spark and delta-rs read it; DuckDB reads the source's as null"
        NOTHING;
    NOT_MIRRORED "not-mirrored" Note []
        "Something that changes no row, such as clustering, is left out" NOTHING;
    OLD_MIRROR_REMAINS "old-mirror-remains" Note []
        "A takeover has left the old Iceberg mirror in the table's root, where it goes stale and a catalog's DROP of it deletes the source"
        "Point its readers and catalogs at the new mirror, then delete the old metadata directory.";
    MIRROR_IN_TABLE_ROOT "mirror-in-table-root" Note []
        "The Iceberg mirror shares the source's directory: VACUUM deletes it, and a catalog's DROP deletes the source"
        "Leave --target out, so that the mirror goes in _iceberg.";
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_DOCS=1 cargo test` rewrites the table.
    #[test]
    fn the_docs_list_every_rule() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md");
        let page = std::fs::read_to_string(path).unwrap();
        let header = "| Code | Effect | Readers | Cause | Remedy |\n|---|---|---|---|---|\n";
        let mut wanted = format!("{}{header}", page.split(header).next().unwrap());
        for Rule { code, effect, readers, cause, remedy } in ALL {
            let readers = Vec::from_iter(readers.iter().map(|reader| reader.name())).join(", ");
            wanted += &format!("| `{code}` | {effect} | {readers} | {cause} | {remedy} |\n");
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &wanted).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == wanted, "run UPDATE_DOCS=1 cargo test");
    }
}
