//! The parts of Avro that `apache-avro` cannot do for us.
//!
//! That crate compresses every block, decompresses all but deflate, and writes manifest lists.
//! Encoding and decoding entries is most of the work of a sync, so those loops are our own. Each
//! module says why it exists.

mod container;
mod decoder;
mod encode;
mod schema;
#[cfg(test)]
mod tests;

pub use container::{Container, Header, Layout, fast_deflate, write_container};
pub use decoder::Decoder;
pub use encode::Encode;
pub use schema::{RecordField, SchemaCache, Type, Unit, optional, record, required};

/// The error says what is wrong, and the caller adds the file's name.
pub type Decoded<T> = Result<T, crate::error::Cause>;
