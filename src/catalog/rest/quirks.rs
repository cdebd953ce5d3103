//! The ways in which a catalog's server may depart from the specification.

#[derive(Clone, Copy, Default)]
pub struct Quirks {
    /// Nessie shows only the current snapshot, removes no snapshot, schema or spec, and lacks
    /// format version 3.
    pub is_nessie: bool,
    /// Java rejects a snapshot that is a minute older than the table's last change.
    pub needs_recent_timestamps: bool,
    /// Older servers lack `remove-schemas`.
    pub keeps_schemas: bool,
}

impl Quirks {
    /// Whether the server takes updates that remove snapshots, schemas and specs.
    pub fn can_remove(self) -> bool {
        !self.is_nessie
    }

    pub fn can_remove_schemas(self) -> bool {
        self.can_remove() && !self.keeps_schemas
    }

    /// Whether the server keeps any ref but `main`.
    pub fn has_tags(self) -> bool {
        !self.is_nessie
    }
}
