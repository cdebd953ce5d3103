//! What a job needs of a mirror besides writing it: to open it, and to show it to catalogs.

use super::route::Route;
use super::takeover;
use crate::catalog::{self, Client, TableName, unity};
use crate::error::Result;
use crate::format::Mirror;
use crate::format::delta::DeltaMirror;
use crate::format::iceberg::IcebergMirror;
use crate::storage::Storage;

/// The head of an Iceberg mirror.
#[derive(Clone)]
pub struct Served {
    pub file: String,
    pub storage: Storage,
    /// Differs for every head that a mirror at this place has ever had.
    pub tag: String,
}

pub trait Published: Mirror {
    fn open(storage: &Storage, root: &str) -> Result<Self>
    where
        Self: Sized;

    /// A mirror that continues another tool's, if there is one to continue. `is_occupied` says
    /// whether the mirror's own directory holds a table.
    fn taking_over(route: &Route<'_>, is_occupied: bool) -> Result<Option<Self>>
    where
        Self: Sized;

    /// Brings the catalog into step with what is committed. False if nothing is.
    fn publish(&self, client: &Client, name: &TableName, storage: &Storage) -> Result<bool>;

    /// How the catalog differs from what is committed, if it does.
    fn disagreement(&self, client: &Client, name: &TableName) -> Result<Option<String>>;

    /// What a REST catalog would answer with.
    fn served(&self, _: &Storage) -> Option<Served> {
        None
    }
}

impl Published for IcebergMirror {
    fn taking_over(route: &Route<'_>, is_occupied: bool) -> Result<Option<Self>> {
        let old = if is_occupied && !route.is_in_place() {
            None
        } else {
            takeover::iceberg_mirror(route)?
        };
        old.map(|old| Self::taking_over(route.mirror_storage(), &route.mirror, old)).transpose()
    }

    fn open(storage: &Storage, root: &str) -> Result<Self> {
        Self::open(storage, root)
    }

    fn publish(&self, client: &Client, name: &TableName, storage: &Storage) -> Result<bool> {
        let published =
            self.committed().map(|metadata| catalog::publish(client, name, metadata, storage));
        Ok(published.transpose()?.is_some())
    }

    fn disagreement(&self, client: &Client, name: &TableName) -> Result<Option<String>> {
        self.committed().map_or(Ok(None), |metadata| catalog::disagreement(client, name, metadata))
    }

    fn served(&self, storage: &Storage) -> Option<Served> {
        let tag = format!("{:x}", self.committed()?.current_snapshot_id?);
        Some(Served { file: self.head_file(), storage: storage.clone(), tag })
    }
}

impl Published for DeltaMirror {
    fn taking_over(route: &Route<'_>, is_occupied: bool) -> Result<Option<Self>> {
        is_occupied.then(|| Self::taking_over(route.mirror_storage(), &route.mirror)).transpose()
    }

    fn open(storage: &Storage, root: &str) -> Result<Self> {
        Self::open(storage, root)
    }

    fn publish(&self, client: &Client, name: &TableName, _: &Storage) -> Result<bool> {
        let head = self.committed().zip(self.state());
        let registered =
            head.map(|(metadata, state)| unity::register(client, name, &state.mirror, &metadata));
        Ok(registered.transpose()?.is_some())
    }

    fn disagreement(&self, client: &Client, name: &TableName) -> Result<Option<String>> {
        self.committed().zip(self.state()).map_or(Ok(None), |(metadata, state)| {
            unity::disagreement(client, name, &state.mirror, &metadata)
        })
    }
}
