//! Encodes Avro values. It is our own because `apache-avro` takes eight times as long to encode a
//! manifest's entries.

pub trait Encode {
    fn long(&mut self, value: i64);
    fn bytes(&mut self, value: &[u8]);

    /// Writes a `long`, or the largest one if the count does not fit.
    fn count(&mut self, value: u64) {
        self.long(value.try_into().unwrap_or(i64::MAX));
    }

    /// Writes a union of null and one other type, in that order.
    #[inline]
    fn optional<T>(&mut self, value: Option<T>, write: impl FnOnce(&mut Self, T)) {
        self.long(value.is_some().into());
        if let Some(value) = value {
            write(self, value);
        }
    }

    /// Ends an array or a map.
    #[inline]
    fn end_items(&mut self) {
        self.long(0);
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
}
