//! Iceberg REST catalogs. The mirror's directory is the truth, and a catalog follows it.

mod client;
mod name;
mod publish;
mod tables;
mod updates;

pub use client::Client;
pub use name::TableName;
pub use publish::publish;
