//! What is unusual about a file's pages: their encodings, their compression, and the Arrow types
//! that the footer asks for.

use std::collections::BTreeSet;

use arrow_schema::DataType as ArrowType;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{Compression, Encoding, LogicalType, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;

use super::ParquetFile;
use crate::model::{ArrowHint, Codec, Fact};

impl ParquetFile {
    pub fn storage_facts(&self) -> BTreeSet<Fact> {
        let mut facts = BTreeSet::from_iter(self.arrow_hints().into_iter().map(Fact::ArrowHint));
        for chunk in self.metadata.row_groups().iter().flat_map(|group| group.columns()) {
            facts.extend(unusual_codec(chunk.compression()).map(Fact::Codec));
            add_encoding_facts(chunk, &mut facts);
            if matches!(chunk.column_descr().logical_type_ref(), Some(LogicalType::Time(_))) {
                facts.insert(Fact::TimeColumn);
            }
        }
        facts
    }

    fn arrow_hints(&self) -> Vec<ArrowHint> {
        let metadata = self.metadata.file_metadata();
        let pairs = metadata.key_value_metadata();
        if pairs.is_none_or(|pairs| pairs.iter().all(|pair| pair.key != ARROW_SCHEMA_META_KEY)) {
            return Vec::new();
        }
        let Ok(schema) = parquet_to_arrow_schema(metadata.schema_descr(), pairs) else {
            return Vec::new();
        };
        schema.flattened_fields().iter().filter_map(|field| hint(field.data_type())).collect()
    }
}

fn hint(arrow_type: &ArrowType) -> Option<ArrowHint> {
    const NAMES_OF_UTC: [&str; 4] = ["UTC", "+00:00", "Etc/UTC", "Z"];
    match arrow_type {
        ArrowType::Utf8View | ArrowType::BinaryView => Some(ArrowHint::Views),
        ArrowType::Timestamp(_, Some(zone)) if !NAMES_OF_UTC.contains(&&**zone) => {
            Some(ArrowHint::ZoneOrDecimalWidth)
        }
        ArrowType::Decimal32(..) | ArrowType::Decimal64(..) | ArrowType::Decimal256(..) => {
            Some(ArrowHint::ZoneOrDecimalWidth)
        }
        ArrowType::Date64 | ArrowType::FixedSizeList(..) => Some(ArrowHint::Date64OrFixedList),
        ArrowType::Duration(_) => Some(ArrowHint::Duration),
        _ => None,
    }
}

fn unusual_codec(compression: Compression) -> Option<Codec> {
    match compression {
        Compression::UNCOMPRESSED
        | Compression::SNAPPY
        | Compression::GZIP(_)
        | Compression::ZSTD(_) => None,
        Compression::BROTLI(_) => Some(Codec::Brotli),
        Compression::LZ4 => Some(Codec::Lz4),
        Compression::LZ4_RAW => Some(Codec::Lz4Raw),
        Compression::LZO => Some(Codec::Lzo),
    }
}

fn add_encoding_facts(chunk: &ColumnChunkMetaData, facts: &mut BTreeSet<Fact>) {
    let has = |encoding| chunk.encodings_mask().is_set(encoding);
    let physical = chunk.column_type();
    if has(Encoding::BYTE_STREAM_SPLIT) {
        let is_float = matches!(physical, Physical::FLOAT | Physical::DOUBLE);
        facts.insert(if is_float { Fact::SplitFloats } else { Fact::SplitOtherValues });
    }
    if physical == Physical::FIXED_LEN_BYTE_ARRAY
        && (has(Encoding::BYTE_STREAM_SPLIT) || has(Encoding::DELTA_BYTE_ARRAY))
    {
        facts.insert(Fact::EncodedFixedValues);
    }
    if physical == Physical::BOOLEAN && chunk.column_path().parts().len() == 1 {
        // Levels are always RLE, so the chunk's own list of encodings can only rule out PLAIN.
        let is_rle = match chunk.page_encoding_stats_mask() {
            Some(of_data_pages) => of_data_pages.is_set(Encoding::RLE),
            None => !has(Encoding::PLAIN),
        };
        if is_rle {
            facts.insert(Fact::RleBooleans);
        }
    }
}
