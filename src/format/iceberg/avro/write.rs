//! Encodes Avro values and container files.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde_json::{Value, json};

use super::MAGIC;

/// Records are compressed in blocks of about this many bytes.
const BLOCK: usize = 256 << 10;

/// A record's member, in a schema.
pub fn required(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": kind.into(), "field-id": id})
}

/// A member that [`Encode::optional`] writes.
pub fn optional(id: i32, name: &str, kind: impl Into<Value>) -> Value {
    json!({"name": name, "type": ["null", kind.into()], "default": null, "field-id": id})
}

pub trait Encode {
    fn long(&mut self, value: i64);
    fn bytes(&mut self, value: &[u8]);
    fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T));
    fn array<T>(&mut self, items: impl Iterator<Item = T> + Clone, write: impl FnMut(&mut Self, T));

    fn count(&mut self, value: u64) {
        self.long(value.try_into().unwrap_or(i64::MAX));
    }
}

impl Encode for Vec<u8> {
    #[inline]
    fn long(&mut self, value: i64) {
        let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
        while zigzag >= 0x80 {
            self.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        self.push(zigzag as u8);
    }

    #[inline]
    fn bytes(&mut self, value: &[u8]) {
        self.long(value.len() as i64);
        self.extend_from_slice(value);
    }

    #[inline]
    fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            write(self, value);
        }
    }

    #[inline]
    fn array<T>(
        &mut self,
        items: impl Iterator<Item = T> + Clone,
        mut write: impl FnMut(&mut Self, T),
    ) {
        if let count @ 1.. = items.clone().count() {
            self.long(count as i64);
            items.for_each(|item| write(self, item));
        }
        self.long(0);
    }
}

/// A file of encoded records. `metadata` must include `avro.schema`.
pub fn container<'a>(
    metadata: &[(&str, &str)],
    records: impl Iterator<Item = &'a [u8]> + Clone,
    deflate: bool,
) -> Vec<u8> {
    let sync = uuid::Uuid::new_v4().into_bytes();
    let mut file = MAGIC.to_vec();
    let codec = ("avro.codec", if deflate { "deflate" } else { "null" });
    file.array(metadata.iter().chain([&codec]), |file, (key, value)| {
        file.bytes(key.as_bytes());
        file.bytes(value.as_bytes());
    });
    file.extend(sync);
    let size: usize = records.clone().map(<[u8]>::len).sum();
    file.reserve(if deflate { size / 2 } else { size + size / 1024 + 64 });
    let mut records = records.peekable();
    let (mut block, mut length) = (Vec::new(), 0);
    while let Some(record) = records.next() {
        block.push(record);
        length += record.len();
        if length >= BLOCK || records.peek().is_none() {
            file.long(block.len() as i64);
            if deflate {
                // The default level is several times slower. Writing to memory cannot fail.
                let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
                file.bytes(
                    &encoder
                        .write_all(&block.concat())
                        .and_then(|()| encoder.finish())
                        .unwrap_or_default(),
                );
            } else {
                file.long(length as i64);
                block.iter().for_each(|record| file.extend_from_slice(record));
            }
            file.extend(sync);
            block.clear();
            length = 0;
        }
    }
    file
}
