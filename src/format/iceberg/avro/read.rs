//! Decodes Avro container files, led by the writer's schema.

use std::collections::HashMap;
use std::io::Read;

use bytes::Bytes;

use super::{MAGIC, Member, SYNC_LENGTH, Type};
use crate::model::Value;

/// The error says what is wrong, and the caller adds the file.
pub type Decoded<T> = Result<T, crate::error::Cause>;

/// The most that one block may decompress to.
const MAX_BLOCK: u64 = 256 << 20;
const CUT_SHORT: &str = "it is cut short";

pub struct Container {
    pub schema: Type,
    metadata: HashMap<Vec<u8>, Bytes>,
    sync: Bytes,
    /// The blocks that have not been taken yet.
    rest: Bytes,
}

/// Some records, still compressed.
pub struct Block {
    pub count: usize,
    codec: Option<Bytes>,
    data: Bytes,
}

impl Container {
    pub fn open(file: Bytes) -> Decoded<Self> {
        let mut cursor = Cursor(file.strip_prefix(MAGIC).ok_or("it is no Avro file")?);
        let mut metadata = HashMap::new();
        cursor.blocks(|cursor| {
            metadata.insert(cursor.sized()?.to_vec(), file.slice_ref(cursor.sized()?));
            Ok(())
        })?;
        let schema = Type::parse(metadata.get(&b"avro.schema"[..]).ok_or("it has no schema")?)?;
        let sync = file.slice_ref(cursor.take(SYNC_LENGTH)?);
        Ok(Self { schema, metadata, sync, rest: file.slice_ref(cursor.0) })
    }

    pub fn metadata(&self, key: &str) -> Option<&[u8]> {
        self.metadata.get(key.as_bytes()).map(|value| &value[..])
    }

    pub fn next_block(&mut self) -> Decoded<Option<Block>> {
        let rest = std::mem::take(&mut self.rest);
        if rest.is_empty() {
            return Ok(None);
        }
        let mut cursor = Cursor(&rest);
        let count = usize::try_from(cursor.varint()?).map_err(|_| "a block's count is negative")?;
        let data = rest.slice_ref(cursor.sized()?);
        if cursor.take(SYNC_LENGTH)? != self.sync {
            return Err("a block does not end in the file's marker".into());
        }
        self.rest = rest.slice_ref(cursor.0);
        Ok(Some(Block { count, codec: self.metadata.get(&b"avro.codec"[..]).cloned(), data }))
    }

    /// Decodes every record that is left.
    pub fn records<T>(
        &mut self,
        mut read: impl FnMut(&mut Cursor<'_>, &Type) -> Decoded<T>,
    ) -> Decoded<Vec<T>> {
        let mut records = Vec::new();
        while let Some(block) = self.next_block()? {
            block.each(|cursor| read(cursor, &self.schema).map(|record| records.push(record)))?;
        }
        Ok(records)
    }
}

impl Block {
    /// Calls `read` with a cursor at each record.
    pub fn each(&self, mut read: impl FnMut(&mut Cursor<'_>) -> Decoded<()>) -> Decoded<()> {
        let data = self.decompress()?;
        let mut cursor = Cursor(&data);
        if self.count > data.len() {
            return Err(CUT_SHORT.into());
        }
        (0..self.count).try_for_each(|_| read(&mut cursor))?;
        if cursor.0.is_empty() { Ok(()) } else { Err("a block is longer than its records".into()) }
    }

    fn decompress(&self) -> Decoded<Bytes> {
        let too_large = || format!("a block decompresses to over {} MiB", MAX_BLOCK >> 20).into();
        let failed =
            |cause: &dyn std::fmt::Display| format!("a block does not decompress ({cause})");
        let inflate = |decoder: &mut dyn Read| -> Decoded<Bytes> {
            let mut plain = Vec::with_capacity(self.data.len() * 4);
            decoder.take(MAX_BLOCK + 1).read_to_end(&mut plain).map_err(|e| failed(&e))?;
            if plain.len() as u64 > MAX_BLOCK { Err(too_large()) } else { Ok(plain.into()) }
        };
        let data = &self.data[..];
        match self.codec.as_deref().unwrap_or(b"null") {
            b"null" => Ok(self.data.clone()),
            b"deflate" => inflate(&mut flate2::bufread::DeflateDecoder::new(data)),
            b"zstandard" => inflate(&mut zstd::Decoder::with_buffer(data).map_err(|e| failed(&e))?),
            b"snappy" => {
                let (data, checksum) = data.split_last_chunk().ok_or(CUT_SHORT)?;
                if snap::raw::decompress_len(data).is_ok_and(|length| length as u64 > MAX_BLOCK) {
                    return Err(too_large());
                }
                let plain =
                    snap::raw::Decoder::new().decompress_vec(data).map_err(|e| failed(&e))?;
                match crc32fast::hash(&plain) == u32::from_be_bytes(*checksum) {
                    true => Ok(plain.into()),
                    false => Err("a block fails its checksum".into()),
                }
            }
            other => Err(format!("its codec {} is unknown", String::from_utf8_lossy(other)).into()),
        }
    }
}

/// The bytes that are still to be decoded. The methods that take a type read one value of it,
/// through a union if it is one, and give `None` or do nothing for null.
pub struct Cursor<'a>(&'a [u8]);

#[cold]
fn mistyped<T>(wanted: &str) -> Decoded<T> {
    Err(format!("its schema has another type where {wanted} belongs").into())
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        Ok(self.0.split_off(..length).ok_or(CUT_SHORT)?)
    }

    fn array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        Ok(self.take(N)?.try_into().map_err(|_| CUT_SHORT)?)
    }

    #[inline(always)]
    fn varint(&mut self) -> Decoded<i64> {
        // Ids, lengths and most counts take one byte.
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(i64::from(byte >> 1) ^ -i64::from(byte & 1));
        }
        self.long_varint()
    }

    #[inline]
    fn long_varint(&mut self) -> Decoded<i64> {
        let mut zigzag = 0;
        for (at, byte) in self.0.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * at);
            if *byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(CUT_SHORT.into())
    }

    #[inline(always)]
    fn sized(&mut self) -> Decoded<&'a [u8]> {
        let length = self.varint()?;
        self.take(usize::try_from(length).unwrap_or(usize::MAX))
    }

    /// The items of an array or map.
    #[inline]
    fn blocks(&mut self, mut item: impl FnMut(&mut Self) -> Decoded<()>) -> Decoded<()> {
        loop {
            let count = self.varint()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                self.varint()?;
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                item(self)?;
                // No list in a manifest has empty items, and counting those off could take years.
                if self.0.len() == before {
                    return mistyped("a list's item");
                }
            }
        }
    }

    #[inline(always)]
    fn branch<'t>(&mut self, kind: &'t Type) -> Decoded<&'t Type> {
        let Type::Union(branches) = kind else { return Ok(kind) };
        let branch = usize::try_from(self.varint()?).ok().and_then(|at| branches.get(at));
        Ok(branch.ok_or("a union has no such branch")?)
    }

    #[inline(always)]
    pub fn long(&mut self, kind: &Type) -> Decoded<Option<i64>> {
        match self.branch(kind)? {
            Type::Long => self.varint().map(Some),
            Type::Null => Ok(None),
            _ => mistyped("a number"),
        }
    }

    pub fn int(&mut self, kind: &Type) -> Decoded<Option<i32>> {
        Ok(self.long(kind)?.map(i32::try_from).transpose().map_err(|_| "an int is out of range")?)
    }

    /// A count, which some writers make negative when they do not know it.
    #[inline(always)]
    pub fn count(&mut self, kind: &Type) -> Decoded<Option<u64>> {
        Ok(self.long(kind)?.and_then(|count| count.try_into().ok()))
    }

    #[inline(always)]
    pub fn bytes(&mut self, kind: &Type) -> Decoded<Option<&'a [u8]>> {
        match self.branch(kind)? {
            Type::String | Type::Bytes { length: None, .. } => self.sized().map(Some),
            Type::Bytes { length: Some(length), .. } => self.take(*length).map(Some),
            Type::Null => Ok(None),
            _ => mistyped("text or bytes"),
        }
    }

    pub fn text(&mut self, kind: &Type) -> Decoded<Option<&'a str>> {
        Ok(self
            .bytes(kind)?
            .map(str::from_utf8)
            .transpose()
            .map_err(|_| "a string is not UTF-8")?)
    }

    /// A value of any primitive type.
    pub fn value(&mut self, kind: &Type) -> Decoded<Option<Value>> {
        Ok(match self.branch(kind)? {
            Type::Null => None,
            Type::Boolean => Some(Value::Bool(self.array()? != [0])),
            Type::Long => Some(Value::Int(self.varint()?)),
            Type::Float => Some(Value::Float(f32::from_le_bytes(self.array()?).into())),
            Type::Double => Some(Value::Float(f64::from_le_bytes(self.array()?))),
            kind @ Type::String => self.text(kind)?.map(|text| Value::Text(text.to_owned())),
            kind @ Type::Bytes { is_decimal: true, .. } => {
                let decimal = self.bytes(kind)?.and_then(Value::decimal_from_bytes);
                Some(decimal.ok_or("a decimal has no digits or too many")?)
            }
            kind => self.bytes(kind)?.map(|bytes| Value::Bytes(bytes.to_vec())),
        })
    }

    #[inline]
    pub fn items(
        &mut self,
        kind: &Type,
        mut read: impl FnMut(&mut Self, &Type) -> Decoded<()>,
    ) -> Decoded<()> {
        match self.branch(kind)? {
            Type::Array(item) => self.blocks(|cursor| read(cursor, item)),
            Type::Null => Ok(()),
            _ => mistyped("a list"),
        }
    }

    /// `read` must read or skip each member.
    #[inline]
    pub fn members(
        &mut self,
        kind: &Type,
        mut read: impl FnMut(&mut Self, &Member) -> Decoded<()>,
    ) -> Decoded<()> {
        match self.branch(kind)? {
            Type::Record(members) => members.iter().try_for_each(|member| read(self, member)),
            Type::Null => Ok(()),
            _ => mistyped("a record"),
        }
    }

    pub fn skip(&mut self, kind: &Type) -> Decoded<()> {
        match self.branch(kind)? {
            Type::Null => Ok(()),
            Type::Boolean => self.take(1).map(drop),
            Type::Long => self.varint().map(drop),
            Type::Float => self.take(4).map(drop),
            Type::Double => self.take(8).map(drop),
            // Every entry has such a map, of column sizes.
            Type::Array(item) if matches!(item.pair(), Some([Type::Long, Type::Long])) => {
                self.blocks(|cursor| cursor.varint().and_then(|_| cursor.varint()).map(drop))
            }
            Type::Array(item) => self.blocks(|cursor| cursor.skip(item)),
            Type::Map(value) => {
                self.blocks(|cursor| cursor.sized().and_then(|_| cursor.skip(value)))
            }
            Type::Record(members) => members.iter().try_for_each(|member| self.skip(&member.kind)),
            kind => self.bytes(kind).map(drop),
        }
    }
}
