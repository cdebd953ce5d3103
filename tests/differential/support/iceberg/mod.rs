//! Generates and reads Iceberg tables with `iceberg` and `apache-avro`.

pub mod avro;
mod deletes;
mod generator;
pub mod reader;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use generator::IcebergTable;
use tokio::runtime::Runtime;

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

/// Iceberg's locations are literal. Unlike Delta's, they are not percent-encoded.
fn location(path: &Path) -> String {
    format!("file://{}", path.display())
}

pub fn local_path(location: &str) -> PathBuf {
    location.strip_prefix("file://").expect(location).into()
}
