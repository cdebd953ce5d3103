//! Decodes Avro values by the writer's schema. It is our own because `apache-avro` takes three
//! times as long, and a backlog of commits decodes each manifest list in full.

use super::Decoded;
use super::schema::{RecordField, Type};
use crate::model::Value;

pub const TRUNCATED: &str = "it is truncated";
const MAX_VARINT_BYTES: usize = 10;

/// The bytes that are still to be decoded.
///
/// Each method that takes a [`Type`] reads one value of that type. If the type is a union, it reads
/// the branch first. For a null it returns `None`, or does nothing.
pub struct Decoder<'a>(&'a [u8]);

#[cold]
fn wrong_type<T>(expected: &str) -> Decoded<T> {
    Err(format!("its schema has the wrong type for a field that must be {expected}").into())
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn remaining(&self) -> &'a [u8] {
        self.0
    }

    #[inline(always)]
    pub(super) fn take(&mut self, length: usize) -> Decoded<&'a [u8]> {
        Ok(self.0.split_off(..length).ok_or(TRUNCATED)?)
    }

    fn take_array<const N: usize>(&mut self) -> Decoded<[u8; N]> {
        Ok(self.take(N)?.try_into().map_err(|_| TRUNCATED)?)
    }

    #[inline(always)]
    pub(super) fn varint(&mut self) -> Decoded<i64> {
        // Ids, lengths and most counts take one byte.
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(i64::from(byte >> 1) ^ -i64::from(byte & 1));
        }
        self.multibyte_varint()
    }

    #[inline]
    fn multibyte_varint(&mut self) -> Decoded<i64> {
        let mut zigzag = 0;
        for (at, byte) in self.0.iter().take(MAX_VARINT_BYTES).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * at);
            if *byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(TRUNCATED.into())
    }

    #[inline(always)]
    pub(super) fn length_prefixed(&mut self) -> Decoded<&'a [u8]> {
        let length = self.varint()?;
        self.take(usize::try_from(length).unwrap_or(usize::MAX))
    }

    /// Calls `read` at each item of an array or a map. Items come in blocks, each after its count.
    #[inline]
    pub(super) fn each_item(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Decoded<()>,
    ) -> Decoded<()> {
        loop {
            let count = self.varint()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                // A negative count is followed by the block's size in bytes.
                self.varint()?;
            }
            for _ in 0..count.unsigned_abs() {
                let before = self.0.len();
                read(self)?;
                // If items took no bytes, a small file could ask for 2^63 turns of this loop.
                if self.0.len() == before {
                    return Err("an array has items that take no bytes".into());
                }
            }
        }
    }

    #[inline(always)]
    fn branch<'t>(&mut self, avro_type: &'t Type) -> Decoded<&'t Type> {
        let Type::Union(branches) = avro_type else { return Ok(avro_type) };
        let branch = usize::try_from(self.varint()?).ok().and_then(|at| branches.get(at));
        Ok(branch.ok_or("a value names a branch that its union lacks")?)
    }

    #[inline(always)]
    pub fn long(&mut self, avro_type: &Type) -> Decoded<Option<i64>> {
        match self.branch(avro_type)? {
            Type::Long => self.varint().map(Some),
            Type::Null => Ok(None),
            _ => wrong_type("a number"),
        }
    }

    pub fn int(&mut self, avro_type: &Type) -> Decoded<Option<i32>> {
        let Some(long) = self.long(avro_type)? else { return Ok(None) };
        Ok(Some(long.try_into().map_err(|_| "an int is out of range")?))
    }

    /// Reads a count. Some writers give an unknown count as a negative one, which becomes `None`.
    #[inline(always)]
    pub fn count(&mut self, avro_type: &Type) -> Decoded<Option<u64>> {
        Ok(self.long(avro_type)?.and_then(|count| count.try_into().ok()))
    }

    #[inline(always)]
    pub fn bytes(&mut self, avro_type: &Type) -> Decoded<Option<&'a [u8]>> {
        match self.branch(avro_type)? {
            Type::String | Type::Bytes { length: None, .. } => self.length_prefixed().map(Some),
            Type::Bytes { length: Some(length), .. } => self.take(*length).map(Some),
            Type::Null => Ok(None),
            _ => wrong_type("text or bytes"),
        }
    }

    pub fn text(&mut self, avro_type: &Type) -> Decoded<Option<&'a str>> {
        let Some(bytes) = self.bytes(avro_type)? else { return Ok(None) };
        Ok(Some(str::from_utf8(bytes).map_err(|_| "a string is not UTF-8")?))
    }

    /// Reads a value of any primitive type.
    pub fn value(&mut self, avro_type: &Type) -> Decoded<Option<Value>> {
        Ok(match self.branch(avro_type)? {
            Type::Null => None,
            Type::Boolean => Some(Value::Bool(self.take_array()? != [0])),
            Type::Long => Some(Value::Int(self.varint()?)),
            Type::Float => Some(Value::Float(f32::from_le_bytes(self.take_array()?).into())),
            Type::Double => Some(Value::Float(f64::from_le_bytes(self.take_array()?))),
            avro_type @ Type::String => {
                self.text(avro_type)?.map(|text| Value::Text(text.to_owned()))
            }
            avro_type @ Type::Bytes { is_decimal: true, .. } => {
                let decimal = self.bytes(avro_type)?.and_then(Value::decimal_from_bytes);
                Some(decimal.ok_or("a decimal has no digits or too many")?)
            }
            avro_type => self.bytes(avro_type)?.map(|bytes| Value::Bytes(bytes.to_vec())),
        })
    }

    /// Calls `read` at each item, with the items' type.
    #[inline]
    pub fn array(
        &mut self,
        avro_type: &Type,
        mut read: impl FnMut(&mut Self, &Type) -> Decoded<()>,
    ) -> Decoded<()> {
        match self.branch(avro_type)? {
            Type::Array(item) => self.each_item(|decoder| read(decoder, item)),
            Type::Null => Ok(()),
            _ => wrong_type("an array"),
        }
    }

    /// Calls `read` at each field, which it must read or skip.
    #[inline]
    pub fn record(
        &mut self,
        avro_type: &Type,
        mut read: impl FnMut(&mut Self, &RecordField) -> Decoded<()>,
    ) -> Decoded<()> {
        match self.branch(avro_type)? {
            Type::Record(fields) => fields.iter().try_for_each(|field| read(self, field)),
            Type::Null => Ok(()),
            _ => wrong_type("a record"),
        }
    }

    pub fn skip(&mut self, avro_type: &Type) -> Decoded<()> {
        match self.branch(avro_type)? {
            Type::Null => Ok(()),
            Type::Boolean => self.take(1).map(drop),
            Type::Long => self.varint().map(drop),
            Type::Float => self.take(size_of::<f32>()).map(drop),
            Type::Double => self.take(size_of::<f64>()).map(drop),
            // A fast path for `column_sizes`, which is skipped in every entry.
            Type::Array(item) if matches!(item.as_pair(), Some([Type::Long, Type::Long])) => {
                self.each_item(|decoder| decoder.varint().and_then(|_| decoder.varint()).map(drop))
            }
            Type::Array(item) => self.each_item(|decoder| decoder.skip(item)),
            Type::Map(value) => self
                .each_item(|decoder| decoder.length_prefixed().and_then(|_| decoder.skip(value))),
            Type::Record(fields) => fields.iter().try_for_each(|field| self.skip(&field.avro_type)),
            avro_type => self.bytes(avro_type).map(drop),
        }
    }
}
