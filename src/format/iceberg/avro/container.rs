//! The framing of a container file: a header, and then blocks of records.
//!
//! It is our own because `apache_avro::Reader` does not give out a block's bytes, and
//! `apache_avro::Writer` takes no encoded records and drops a timestamp's `adjust-to-utc`.

use std::collections::HashMap;
use std::sync::Arc;

use apache_avro::{AvroResult, Codec, DeflateSettings};
use bytes::Bytes;
use libdeflater::{DecompressionError, Decompressor};
use miniz_oxide::deflate::CompressionLevel;

use super::Decoded;
use super::decoder::{Decoder, TRUNCATED};
use super::encode::Encode;
use super::schema::{SchemaCache, Type};

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &str = "avro.schema";
const CODEC_KEY: &str = "avro.codec";
const SYNC_MARKER_LENGTH: usize = 16;
/// A block is ended once its records take this many bytes. It is the least that can be read alone.
const BLOCK_BYTES: usize = 64 << 10;
/// `apache-avro` has the same limit for the other codecs.
const MAX_INFLATED_BYTES: usize = 512 << 20;
/// The most bytes that a block takes besides its records: two numbers and the sync marker.
const BLOCK_OVERHEAD: usize = 2 * 10 + SYNC_MARKER_LENGTH;

/// The metadata at the start of a container file.
pub struct Header {
    metadata: HashMap<Vec<u8>, Bytes>,
    sync_marker: Bytes,
    length: usize,
}

impl Header {
    pub fn read(file: &Bytes) -> Decoded<Self> {
        let mut decoder = Decoder::new(file.strip_prefix(MAGIC).ok_or("it is not an Avro file")?);
        let mut metadata = HashMap::new();
        decoder.each_item(|decoder| {
            let key = decoder.length_prefixed()?.to_vec();
            metadata.insert(key, file.slice_ref(decoder.length_prefixed()?));
            Ok(())
        })?;
        let sync_marker = file.slice_ref(decoder.take(SYNC_MARKER_LENGTH)?);
        Ok(Self { metadata, sync_marker, length: file.len() - decoder.remaining().len() })
    }

    /// `None` if the key is absent or its value is not UTF-8.
    pub fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.bytes(key)?).ok()
    }

    fn bytes(&self, key: &str) -> Option<&[u8]> {
        self.metadata.get(key.as_bytes()).map(|value| &value[..])
    }

    fn codec(&self) -> Decoded<Codec> {
        let Some(name) = self.bytes(CODEC_KEY) else { return Ok(Codec::Null) };
        let name = String::from_utf8_lossy(name);
        Ok(name.parse().map_err(|_| format!("its codec {name} is not supported"))?)
    }
}

/// A container file that is being read.
pub struct Container {
    pub header: Header,
    pub schema: Arc<Type>,
    unread_blocks: Bytes,
    inflater: Option<Inflater>,
}

impl Container {
    pub fn open(file: Bytes, schemas: &SchemaCache) -> Decoded<Self> {
        let header = Header::read(&file)?;
        let schema = schemas.parse(header.bytes(SCHEMA_KEY).ok_or("it has no schema")?)?;
        Ok(Self { unread_blocks: file.slice(header.length..), header, schema, inflater: None })
    }

    pub fn unread_length(&self) -> usize {
        self.unread_blocks.len()
    }

    /// Goes on with some whole blocks from elsewhere in the same file.
    pub fn continue_with(&mut self, blocks: Bytes) {
        self.unread_blocks = blocks;
    }

    pub fn next_block(&mut self) -> Decoded<Option<Block>> {
        let Some((record_count, stored)) = take_block(&mut self.unread_blocks, &self.header)?
        else {
            return Ok(None);
        };
        let records = self.decompress(stored)?;
        if record_count > records.len() {
            return Err(TRUNCATED.into());
        }
        Ok(Some(Block { record_count, records }))
    }

    fn decompress(&mut self, stored: Bytes) -> Decoded<Bytes> {
        let decompressed = match self.header.codec()? {
            Codec::Null => return Ok(stored),
            Codec::Deflate(_) => self.inflater.get_or_insert_default().inflate(&stored),
            codec => {
                let mut bytes = stored.to_vec();
                codec.decompress(&mut bytes).map(|()| bytes).map_err(Into::into)
            }
        };
        Ok(decompressed.map_err(|cause| format!("a block cannot be read ({cause})"))?.into())
    }
}

/// Is kept from block to block, since setting one up takes as long as a small block does.
#[derive(Default)]
struct Inflater {
    decompressor: Decompressor,
    buffer: Vec<u8>,
}

impl Inflater {
    /// Avro does not say how long the result is, so the buffer grows until it fits.
    fn inflate(&mut self, stored: &[u8]) -> Decoded<Vec<u8>> {
        let mut room = stored.len().saturating_mul(4).max(1 << 10);
        loop {
            self.buffer.resize(room.clamp(self.buffer.len(), MAX_INFLATED_BYTES), 0);
            match self.decompressor.deflate_decompress(stored, &mut self.buffer) {
                Ok(length) => return Ok(self.buffer[..length].to_vec()),
                Err(DecompressionError::InsufficientSpace)
                    if self.buffer.len() < MAX_INFLATED_BYTES =>
                {
                    room = self.buffer.len() * 4;
                }
                Err(DecompressionError::InsufficientSpace) => {
                    return Err(format!("it has over {} MiB", MAX_INFLATED_BYTES >> 20).into());
                }
                Err(cause) => return Err(cause.into()),
            }
        }
    }
}

/// Takes the first of some blocks, and returns its record count and its bytes as they are stored.
fn take_block(blocks: &mut Bytes, header: &Header) -> Decoded<Option<(usize, Bytes)>> {
    let unread = std::mem::take(blocks);
    if unread.is_empty() {
        return Ok(None);
    }
    let mut decoder = Decoder::new(&unread);
    let record_count =
        usize::try_from(decoder.varint()?).map_err(|_| "a block has a negative record count")?;
    let stored = unread.slice_ref(decoder.length_prefixed()?);
    if decoder.take(SYNC_MARKER_LENGTH)? != header.sync_marker {
        return Err("a block does not end with the file's sync marker".into());
    }
    *blocks = unread.slice_ref(decoder.remaining());
    Ok(Some((record_count, stored)))
}

/// Where a container file's header ends, and where each of its blocks does.
pub struct Layout {
    pub header_end: usize,
    /// The record count and the end of each block.
    pub blocks: Vec<(usize, usize)>,
}

impl Layout {
    pub fn of(file: &Bytes) -> Decoded<Self> {
        let header = Header::read(file)?;
        let mut unread = file.slice(header.length..);
        let mut blocks = Vec::new();
        while let Some((record_count, _)) = take_block(&mut unread, &header)? {
            blocks.push((record_count, file.len() - unread.len()));
        }
        Ok(Self { header_end: header.length, blocks })
    }
}

/// Some encoded records, decompressed.
pub struct Block {
    pub record_count: usize,
    records: Bytes,
}

impl Block {
    /// Calls `read` at the start of each record. It must consume the whole record.
    pub fn each_record(
        &self,
        mut read: impl FnMut(&mut Decoder<'_>) -> Decoded<()>,
    ) -> Decoded<()> {
        let mut decoder = Decoder::new(&self.records);
        for _ in 0..self.record_count {
            read(&mut decoder)?;
        }
        if !decoder.remaining().is_empty() {
            return Err("a block has bytes after its last record".into());
        }
        Ok(())
    }
}

/// Deflate at its fastest level. The default level is several times slower.
pub fn fast_deflate() -> Codec {
    Codec::Deflate(DeflateSettings::new(CompressionLevel::BestSpeed))
}

/// A container file of records that are already encoded as the JSON `schema` describes.
pub fn write_container(
    schema: &str,
    metadata: &[(&str, &str)],
    records: &[&[u8]],
    codec: Codec,
) -> AvroResult<Vec<u8>> {
    let sync_marker: [u8; SYNC_MARKER_LENGTH] = uuid::Uuid::new_v4().into_bytes();
    let mut file = MAGIC.to_vec();
    let metadata = [&[(SCHEMA_KEY, schema)], metadata, &[(CODEC_KEY, codec.into())]].concat();
    file.long(metadata.len() as i64);
    for (key, value) in metadata {
        file.bytes(key.as_bytes());
        file.bytes(value.as_bytes());
    }
    file.end_items();
    file.extend(sync_marker);

    let size: usize = records.iter().map(|record| record.len()).sum();
    let expected_size = if codec == Codec::Null { size } else { size / 2 };
    file.reserve(expected_size + size.div_ceil(BLOCK_BYTES) * BLOCK_OVERHEAD);

    let mut block = Vec::new();
    let mut record_count = 0;
    for (index, record) in records.iter().enumerate() {
        block.extend_from_slice(record);
        record_count += 1;
        if block.len() >= BLOCK_BYTES || index + 1 == records.len() {
            codec.compress(&mut block)?;
            file.long(record_count);
            file.bytes(&block);
            file.extend(sync_marker);
            block.clear();
            record_count = 0;
        }
    }
    Ok(file)
}
