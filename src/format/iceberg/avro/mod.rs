//! As much Avro as manifests need, without a tree of values in between: encoding and decoding
//! entries is most of the work of a first sync.

mod read;
mod schema;
mod write;

pub use read::{Container, Cursor, Decoded};
pub use schema::{Member, Type};
pub use write::{Encode, container, optional, required};

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_LENGTH: usize = 16;
