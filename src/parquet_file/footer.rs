//! What a data file's footer tells about it.

use crate::model::FieldId;
use arrow_schema::{DataType as ArrowType, Field};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{
    ConvertedType, Encoding, LogicalType, Repetition, TimeUnit as Unit, Type as Physical,
};
use parquet::file::statistics::Statistics;
use parquet::schema::types::{Type, TypePtr};

use super::{ParquetFile, ValueSummary};
use crate::error::Result;
use crate::model::{DataType, FileColumn, FileSchema, ParquetType, TimeUnit};

impl ParquetFile {
    pub fn file_schema(&self) -> FileSchema {
        FileSchema {
            columns: columns(self.metadata.file_metadata().schema().get_fields(), 0, &mut 0),
        }
    }

    /// Whether Spark wrote the columns of this type in its legacy calendar, which is partly Julian.
    pub fn has_legacy_calendar(&self, parquet_type: &ParquetType) -> bool {
        let pairs = self.metadata.file_metadata().key_value_metadata();
        let find = |key| pairs.and_then(|pairs| pairs.iter().find(|pair| pair.key == key));
        let (flag, first_modern_version) = match parquet_type {
            ParquetType::Int96 => ("org.apache.spark.legacyINT96", "3.1"),
            _ => ("org.apache.spark.legacyDateTime", "3.0"),
        };
        let version = find("org.apache.spark.version").and_then(|pair| pair.value.as_deref());
        find(flag).is_some() || version.is_some_and(|version| version < first_modern_version)
    }

    /// Whether its writer has asked Arrow's readers for string or binary views.
    pub fn has_arrow_views(&self) -> bool {
        let metadata = self.metadata.file_metadata();
        let pairs = metadata
            .key_value_metadata()
            .filter(|pairs| pairs.iter().any(|p| p.key == ARROW_SCHEMA_META_KEY));
        let schema =
            pairs.and_then(|_| parquet_to_arrow_schema(metadata.schema_descr(), pairs).ok());
        let is_view = |field: &&Field| {
            matches!(field.data_type(), ArrowType::Utf8View | ArrowType::BinaryView)
        };
        schema.is_some_and(|schema| schema.flattened_fields().iter().any(is_view))
    }

    /// Whether a top-level boolean column has values in the RLE encoding.
    pub fn has_rle_booleans(&self) -> bool {
        let mut chunks = self.metadata.row_groups().iter().flat_map(|group| group.columns());
        chunks.any(|chunk| {
            // Levels are always RLE, so the chunk's own list of encodings can only rule out PLAIN.
            let is_rle = match chunk.page_encoding_stats_mask() {
                Some(of_data_pages) => of_data_pages.is_set(Encoding::RLE),
                None => !chunk.encodings_mask().is_set(Encoding::PLAIN),
            };
            is_rle
                && chunk.column_type() == Physical::BOOLEAN
                && chunk.column_path().parts().len() == 1
        })
    }

    /// Whether a struct, list or map is null in some row in which its parent is not.
    pub fn has_null(&self, column: &FileColumn) -> Result<bool> {
        let Some(level) = column.null_level else { return Ok(false) };
        for (group, metadata) in self.metadata.row_groups().iter().enumerate() {
            let Some(chunk) = metadata.columns().get(column.leaf) else { continue };
            let null_count = chunk.definition_level_histogram().and_then(|h| h.get(level as usize));
            let found = match (null_count, chunk.statistics().and_then(Statistics::null_count_opt))
            {
                (Some(count), _) => count > 0,
                (None, Some(0)) => false,
                (None, _) => self.any_cell(group, column.leaf, |defined, _| defined == level)?,
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The bytes that a leaf takes in the file.
    pub fn leaf_size(&self, leaf: usize) -> i64 {
        let groups = self.metadata.row_groups().iter();
        groups.fold(0, |sum, group| sum.saturating_add(group.column(leaf).compressed_size()))
    }

    /// The least and greatest value of a date, timestamp or unsigned leaf, in days, microseconds or
    /// units. The leaf is read unless the footer has them. `None` if all are null.
    pub fn extremes(&self, column: &FileColumn) -> Result<Option<(i64, i64)>> {
        let data_type =
            if column.parquet_type == ParquetType::Date { DataType::Date } else { DataType::Long };
        let mut summary = ValueSummary::default();
        match self.footer_summary(column, &data_type) {
            Some(from_footer) => summary = from_footer,
            None => self.values(column, &data_type, |_, value| summary.include(value))?,
        }
        Ok(summary.range.and_then(|(least, greatest)| least.as_int().zip(greatest.as_int())))
    }
}

/// `level` is the definition level of the nodes' parent.
fn columns(nodes: &[TypePtr], level: i16, next_leaf: &mut usize) -> Vec<FileColumn> {
    let of_node = |node: &TypePtr| {
        let inner = column(node, level, next_leaf);
        if !is_repeated(node) {
            return inner;
        }
        // A repeated field outside any list is a list of itself.
        let parquet_type = ParquetType::List { group: inner.name.clone() };
        let element = inner.clone();
        FileColumn { parquet_type, children: vec![FileColumn { id: None, ..element }], ..inner }
    };
    nodes.iter().map(of_node).collect()
}

fn is_repeated(node: &Type) -> bool {
    let info = node.get_basic_info();
    info.has_repetition() && info.repetition() == Repetition::REPEATED
}

fn column(node: &Type, level: i16, next_leaf: &mut usize) -> FileColumn {
    let info = node.get_basic_info();
    let leaf = *next_leaf;
    let (parquet_type, children) = if node.is_primitive() {
        *next_leaf += 1;
        (primitive(node), Vec::new())
    } else {
        group(node, level.saturating_add(node.is_optional().into()), next_leaf)
    };
    let id = info.has_id().then(|| FieldId(info.id()));
    let null_level = (node.is_optional() && !is_repeated(node)).then_some(level);
    FileColumn { name: node.name().to_owned(), id, parquet_type, children, leaf, null_level }
}

fn group(node: &Type, level: i16, next_leaf: &mut usize) -> (ParquetType, Vec<FileColumn>) {
    use ConvertedType::{LIST, MAP, MAP_KEY_VALUE};
    let info = node.get_basic_info();
    let level_below = level.saturating_add(1);
    match (info.converted_type(), node.get_fields()) {
        (LIST, [inner]) if is_repeated(inner) => {
            // The Parquet specification's rules for telling the old two-level lists.
            let is_element = inner.is_primitive()
                || !matches!(inner.get_fields(), [only] if !is_repeated(only))
                || inner.name() == "array"
                || inner.name() == format!("{}_tuple", node.name());
            let element = if is_element {
                vec![column(inner, level, next_leaf)]
            } else {
                columns(inner.get_fields(), level_below, next_leaf)
            };
            (ParquetType::List { group: inner.name().to_owned() }, element)
        }
        (MAP | MAP_KEY_VALUE, [inner]) if is_repeated(inner) && inner.is_group() => {
            let parquet_type = ParquetType::Map { group: inner.name().to_owned() };
            (parquet_type, columns(inner.get_fields(), level_below, next_leaf))
        }
        (_, fields) => {
            let is_variant = matches!(info.logical_type_ref(), Some(LogicalType::Variant(_)));
            (
                if is_variant { ParquetType::Variant } else { ParquetType::Struct },
                columns(fields, level, next_leaf),
            )
        }
    }
}

fn primitive(node: &Type) -> ParquetType {
    let info = node.get_basic_info();
    match info.logical_type_ref() {
        Some(LogicalType::Unknown) => return ParquetType::Null,
        Some(LogicalType::Timestamp(timestamp)) => {
            return ParquetType::Timestamp(match timestamp.unit {
                Unit::MILLIS => TimeUnit::Millis,
                Unit::MICROS => TimeUnit::Micros,
                Unit::NANOS => TimeUnit::Nanos,
            });
        }
        _ => {}
    }
    match (info.converted_type(), node.get_physical_type()) {
        (ConvertedType::DECIMAL, _) => {
            ParquetType::Decimal { precision: node.get_precision(), scale: node.get_scale() }
        }
        (ConvertedType::DATE, _) => ParquetType::Date,
        (ConvertedType::TIMESTAMP_MILLIS, _) => ParquetType::Timestamp(TimeUnit::Millis),
        (ConvertedType::TIMESTAMP_MICROS, _) => ParquetType::Timestamp(TimeUnit::Micros),
        (ConvertedType::UINT_8, _) => ParquetType::Unsigned { bits: 8 },
        (ConvertedType::UINT_16, _) => ParquetType::Unsigned { bits: 16 },
        (ConvertedType::UINT_32, _) => ParquetType::Unsigned { bits: 32 },
        (ConvertedType::UINT_64, _) => ParquetType::Unsigned { bits: 64 },
        (ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => ParquetType::String,
        (_, Physical::BOOLEAN) => ParquetType::Boolean,
        (_, Physical::INT32) => ParquetType::Int,
        (_, Physical::INT64) => ParquetType::Long,
        (_, Physical::INT96) => ParquetType::Int96,
        (_, Physical::FLOAT) => ParquetType::Float,
        (_, Physical::DOUBLE) => ParquetType::Double,
        (_, Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY) => ParquetType::Bytes,
    }
}
