//! Opens an ORC data file.

use std::io::{self, Read};

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::{Footer, PostScript, Type};
use orc_rust::reader::ChunkReader;
use orc_rust::{ArrowReaderBuilder, TimestampPrecision};
use prost::Message;

use super::field_ids::Node;
use super::{BATCH_ROWS, Foreign};
use crate::error::{Error, InFile, Result};
use crate::model::{Location, Schema};
use crate::parquet_file::{Content, Sequential};
use crate::storage::Storage;

/// A postscript has at most 255 bytes, and one more byte gives its length.
const POSTSCRIPT_LENGTH: u64 = 256;

#[derive(Clone)]
struct OrcFile {
    storage: Storage,
    location: Location,
    size: u64,
}

impl ChunkReader for OrcFile {
    type T = Sequential;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, start: u64) -> io::Result<Sequential> {
        let content = Content::Stored(self.storage.clone());
        Ok(Sequential::new(content, self.location.clone(), start..self.size))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        if length == 0 {
            return Ok(Bytes::new());
        }
        let range = start..start.saturating_add(length);
        self.storage.get_range(&self.location, range).map_err(io::Error::other)
    }
}

pub fn open(storage: &Storage, location: &Location, size: u64) -> Result<Foreign> {
    let file = OrcFile { storage: storage.clone(), location: location.clone(), size };
    let builder = ArrowReaderBuilder::try_new(file.clone());
    let builder = builder.map_err(|cause| Error::of_decoder(location, cause))?;
    let types = read_types(&file, builder.file_metadata().compression())?;
    // Nanoseconds reach only from 1677 to 2262, so they are used only where the file asks for them.
    let has_nanos = types.iter().any(|it| attribute(it, "iceberg.timestamp-unit") == Some("NANOS"));
    let precision =
        if has_nanos { TimestampPrecision::Nanosecond } else { TimestampPrecision::Microsecond };
    let builder = builder.with_batch_size(BATCH_ROWS).with_timestamp_precision(precision);
    let columns = node(&types, 0, 0).children;
    Ok(Foreign { schema: builder.schema(), columns, batches: Box::new(builder.build()) })
}

/// The types in the footer, the root first.
fn read_types(file: &OrcFile, compression: Option<Compression>) -> Result<Vec<Type>> {
    let OrcFile { storage, location, size } = file;
    let malformed = || Error::corrupt(location, "it does not end in an ORC footer");
    let tail = storage.get_end(location, POSTSCRIPT_LENGTH)?.bytes;
    let (length, before) = tail.split_last().ok_or_else(malformed)?;
    let start = before.len().checked_sub(usize::from(*length)).ok_or_else(malformed)?;
    let postscript = PostScript::decode(&before[start..]).in_file(location)?;
    let end = size.saturating_sub(u64::from(*length) + 1);
    let start = end.checked_sub(postscript.footer_length()).ok_or_else(malformed)?;
    let mut footer = Vec::new();
    Decompressor::new(storage.get_range(location, start..end)?, compression, Vec::new())
        .read_to_end(&mut footer)
        .in_file(location)?;
    Ok(Footer::decode(&footer[..]).in_file(location)?.types)
}

fn attribute<'a>(orc_type: &'a Type, key: &str) -> Option<&'a str> {
    orc_type.attributes.iter().find(|pair| pair.key() == key).map(|pair| pair.value())
}

fn node(types: &[Type], index: usize, depth: usize) -> Node {
    let Some(orc_type) = types.get(index).filter(|_| depth <= Schema::MAX_DEPTH) else {
        return Node::default();
    };
    let children = orc_type.subtypes.iter().map(|child| node(types, *child as usize, depth + 1));
    let id = attribute(orc_type, "iceberg.id").and_then(|id| id.parse().ok());
    Node { id, is_map: false, children: children.collect() }
}
