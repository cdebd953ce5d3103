//! Iceberg's REST catalog API, for Iceberg mirrors and Iceberg sources.

mod api;
mod publish;
mod schema_updates;
mod tables;
mod updates;
mod vended;

use std::any::Any;
use std::sync::Arc;

pub use updates::public_properties;

use super::client::Client;
use super::name::TableName;
use super::traits::{Catalog, SourceEntry};
use crate::error::Result;
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::iceberg::{Iceberg, IcebergMirror};
use crate::format::{Mirror, MirrorFormat, TableFormat};
use crate::storage::Storage;
use api::RestApi;

pub struct RestCatalog {
    api: Arc<RestApi>,
}

impl RestCatalog {
    pub fn new(client: Arc<Client>) -> Self {
        Self { api: Arc::new(RestApi::new(client)) }
    }
}

fn committed_metadata(mirror: &dyn Mirror) -> Option<&TableMetadata> {
    (mirror as &dyn Any).downcast_ref::<IcebergMirror>()?.committed()
}

impl Catalog for RestCatalog {
    fn type_name(&self) -> &'static str {
        "rest"
    }

    fn accepts(&self, format: &dyn MirrorFormat) -> bool {
        format.name() == Iceberg.name()
    }

    fn publish(&self, name: &TableName, mirror: &dyn Mirror, storage: &Storage) -> Result<bool> {
        let Some(metadata) = committed_metadata(mirror) else { return Ok(false) };
        publish::publish(&self.api, name, metadata, storage)?;
        Ok(true)
    }

    fn difference(&self, name: &TableName, mirror: &dyn Mirror) -> Result<Option<String>> {
        let Some(metadata) = committed_metadata(mirror) else { return Ok(None) };
        publish::difference(&self.api, name, metadata)
    }

    fn position(&self, name: &TableName) -> Result<Option<String>> {
        publish::position(&self.api, name)
    }

    fn engine_connection(&self) -> Option<&Client> {
        Some(&self.api.client)
    }

    fn has_sources(&self) -> bool {
        true
    }

    fn list(&self, namespace: &[String]) -> Result<Vec<TableName>> {
        self.api.list_tables(namespace)
    }

    fn load(&self, name: &TableName, storage: &Storage) -> Result<SourceEntry> {
        let loaded = self.api.load_table(name)?;
        Ok(SourceEntry {
            format: &Iceberg,
            storage: vended::with_vended(storage, &self.api, name, &loaded),
            metadata_location: loaded.metadata_location,
            metadata: loaded.metadata,
        })
    }
}
