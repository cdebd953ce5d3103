//! Catalogs, as places to publish mirrors and to find sources. The mirror's directory is the
//! truth, and a catalog follows it.

mod client;
mod name;
mod registry;
pub mod rest;
mod traits;
mod unity;

pub use client::{Client, Signer};
pub use name::{DEFAULT_NAMESPACE, TableName};
pub use registry::CatalogService;
pub use traits::{Catalog, OutOfStep};

/// The properties of a catalog or of a table, as Iceberg's REST specification has them.
type Properties = std::collections::BTreeMap<String, String>;
