//! Reads the manifest list of any writer.
//!
//! This uses our own decoder and not `apache-avro`'s, because a backlog of 1,000 appends has
//! 500,000 records in its lists.

use bytes::Bytes;

use super::{FieldSummary, ManifestContent, ManifestFile, schema};
use crate::error::{InFile, Result};
use crate::format::iceberg::avro::{
    Container, Decoded, Decoder, Header, RecordField, SchemaCache, Type,
};
use crate::model::{Location, Value};

static SCHEMAS: SchemaCache = SchemaCache::new(schema::REQUIRED_FIELDS);

pub struct ManifestList {
    pub header: Header,
    pub manifests: Vec<ManifestFile>,
}

/// `locate` turns each manifest's recorded path into its location.
pub fn read(
    bytes: Bytes,
    file: &Location,
    locate: impl Fn(&str) -> Location,
) -> Result<ManifestList> {
    decode_list(bytes, &locate).in_file(file)
}

/// Reads a manifest list that lakemirror wrote, whose paths are locations already.
pub fn read_own(bytes: Bytes, file: &Location) -> Result<ManifestList> {
    read(bytes, file, |path| Location::from_normal_form(path))
}

fn decode_list(bytes: Bytes, locate: &impl Fn(&str) -> Location) -> Decoded<ManifestList> {
    let mut container = Container::open(bytes, &SCHEMAS)?;
    let mut manifests = Vec::new();
    while let Some(block) = container.next_block()? {
        block.each_record(|decoder| {
            manifests.push(decode_manifest(decoder, &container.schema, locate)?);
            Ok(())
        })?;
    }
    Ok(ManifestList { header: container.header, manifests })
}

fn decode_manifest(
    decoder: &mut Decoder<'_>,
    record: &Type,
    locate: &impl Fn(&str) -> Location,
) -> Decoded<ManifestFile> {
    let mut manifest = ManifestFile::default();
    decoder.record(record, |decoder, RecordField { id, avro_type, .. }| {
        let Some(id) = *id else { return decoder.skip(avro_type) };
        match id {
            schema::MANIFEST_PATH => {
                let path = decoder.text(avro_type)?.filter(|path| !path.is_empty());
                manifest.location = path.map(locate).unwrap_or_default();
            }
            schema::MANIFEST_LENGTH => manifest.length = decoder.count(avro_type)?.unwrap_or(0),
            schema::PARTITION_SPEC_ID => manifest.spec_id = decoder.int(avro_type)?.unwrap_or(0),
            schema::CONTENT => {
                manifest.content = match decoder.long(avro_type)? {
                    None | Some(0) => ManifestContent::Data,
                    Some(_) => ManifestContent::Deletes,
                };
            }
            schema::SEQUENCE_NUMBER => {
                manifest.sequence_number = decoder.long(avro_type)?.unwrap_or(0);
            }
            schema::MIN_SEQUENCE_NUMBER => {
                manifest.min_sequence_number = decoder.long(avro_type)?.unwrap_or(0);
            }
            schema::ADDED_SNAPSHOT_ID => {
                manifest.added_snapshot_id = decoder.long(avro_type)?.unwrap_or(0);
            }
            schema::ADDED_FILES_COUNT => manifest.files.added = decoder.count(avro_type)?,
            schema::EXISTING_FILES_COUNT => manifest.files.existing = decoder.count(avro_type)?,
            schema::DELETED_FILES_COUNT => manifest.files.deleted = decoder.count(avro_type)?,
            schema::ADDED_ROWS_COUNT => manifest.rows.added = decoder.count(avro_type)?,
            schema::EXISTING_ROWS_COUNT => manifest.rows.existing = decoder.count(avro_type)?,
            schema::DELETED_ROWS_COUNT => manifest.rows.deleted = decoder.count(avro_type)?,
            schema::PARTITIONS => decoder.array(avro_type, |decoder, item| {
                manifest.partitions.get_or_insert_default().push(decode_summary(decoder, item)?);
                Ok(())
            })?,
            schema::FIRST_ROW_ID => manifest.first_row_id = decoder.count(avro_type)?,
            _ => decoder.skip(avro_type)?,
        }
        Ok(())
    })?;
    if manifest.location.is_empty() {
        return Err("it lists a manifest without a path".into());
    }
    Ok(manifest)
}

fn decode_summary(decoder: &mut Decoder<'_>, record: &Type) -> Decoded<FieldSummary> {
    let may_be_true = |value: Value| value != Value::Bool(false);
    let mut summary = FieldSummary::default();
    decoder.record(record, |decoder, RecordField { id, avro_type, .. }| {
        let Some(id) = *id else { return decoder.skip(avro_type) };
        match id {
            schema::CONTAINS_NULL => {
                summary.contains_null = decoder.value(avro_type)?.is_none_or(may_be_true);
            }
            schema::CONTAINS_NAN => {
                summary.contains_nan = decoder.value(avro_type)?.map(may_be_true)
            }
            schema::LOWER_BOUND => summary.lower_bound = decoder.bytes(avro_type)?.map(Vec::from),
            schema::UPPER_BOUND => summary.upper_bound = decoder.bytes(avro_type)?.map(Vec::from),
            _ => decoder.skip(avro_type)?,
        }
        Ok(())
    })?;
    Ok(summary)
}
