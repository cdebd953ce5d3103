//! The deletion vector frame that both formats share: a big-endian length, a magic number, a
//! portable 64-bit Roaring bitmap, and a big-endian CRC-32 of magic and bitmap.

use roaring::{RoaringBitmap, RoaringTreemap};

const PORTABLE: u32 = 1_681_511_377;
/// Spark's first layout: a count, then 32-bit bitmaps for keys 0, 1, ..., each after its length.
const NATIVE: u32 = 1_681_511_376;

/// The bytes of the length and the checksum.
pub const FRAME_OVERHEAD: u64 = 8;

pub fn encode_frame(rows: &RoaringTreemap) -> Vec<u8> {
    let mut compact = rows.clone();
    compact.optimize();
    let mut frame = [[0; 4], PORTABLE.to_le_bytes()].concat();
    // Writing to memory cannot fail.
    let _ = compact.serialize_into(&mut frame);
    let (length, checksum) = (frame.len() as u32 - 4, crc32fast::hash(&frame[4..]));
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame.extend(checksum.to_be_bytes());
    frame
}

/// Reads a frame. According to the metadata it holds `cardinality` rows.
pub fn decode_frame(frame: &[u8], cardinality: u64) -> Result<RoaringTreemap, String> {
    let (length, rest) = frame.split_first_chunk().ok_or(CUT_SHORT)?;
    let (body, checksum) = rest.split_last_chunk().ok_or(CUT_SHORT)?;
    if u32::from_be_bytes(*length) as usize != body.len() {
        return Err("a deletion vector's length is not the one in the table's metadata".into());
    }
    if u32::from_be_bytes(*checksum) != crc32fast::hash(body) {
        return Err("a deletion vector fails its checksum".into());
    }
    decode_bitmap(body, cardinality)
}

const CUT_SHORT: &str = "a deletion vector is cut short";

/// Reads the magic number and the bitmap, without the frame around them.
pub fn decode_bitmap(mut body: &[u8], cardinality: u64) -> Result<RoaringTreemap, String> {
    fn word(bytes: &mut &[u8]) -> Result<u32, &'static str> {
        let (word, rest) = bytes.split_first_chunk().ok_or(CUT_SHORT)?;
        *bytes = rest;
        Ok(u32::from_le_bytes(*word))
    }
    let invalid = |cause| format!("a deletion vector is no Roaring bitmap ({cause})");
    let rows = match word(&mut body)? {
        PORTABLE => RoaringTreemap::deserialize_from(body).map_err(invalid)?,
        NATIVE => {
            let mut bitmaps = Vec::new();
            for key in 0..word(&mut body)? {
                word(&mut body)?;
                bitmaps.push((key, RoaringBitmap::deserialize_from(&mut body).map_err(invalid)?));
            }
            RoaringTreemap::from_bitmaps(bitmaps.into_iter().filter(|(_, b)| !b.is_empty()))
        }
        magic => return Err(format!("a deletion vector has the unknown magic number {magic}")),
    };
    match rows.len() {
        count if count == cardinality => Ok(rows),
        count => Err(format!("a deletion vector holds {count} rows, not {cardinality}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_round_trips_and_any_flipped_byte_is_caught() {
        let rows: RoaringTreemap = (0..9).chain([70_000, 1 << 33]).collect();
        let frame = encode_frame(&rows);
        assert_eq!(frame[4..8], [0xd1, 0xd3, 0x39, 0x64]);
        assert_eq!(decode_frame(&frame, 11), Ok(rows));
        assert!(decode_frame(&frame, 12).is_err());
        for at in 0..frame.len() {
            let mut damaged = frame.clone();
            damaged[at] ^= 1;
            assert!(decode_frame(&damaged, 11).is_err() && decode_frame(&frame[..at], 11).is_err());
        }
    }

    #[test]
    fn sparks_first_layout_is_read() {
        let bitmap = RoaringBitmap::from([3, 4]);
        let words = [NATIVE, 1, bitmap.serialized_size() as u32];
        let mut body = words.map(u32::to_le_bytes).concat();
        bitmap.serialize_into(&mut body).unwrap();
        assert_eq!(decode_bitmap(&body, 2), Ok([3, 4].into()));
    }
}
