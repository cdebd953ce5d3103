//! The async runtime on which network calls run. The rest of the crate blocks, so that
//! translation can use plain threads and callers need no runtime of their own.

use std::future::Future;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::error::{Error, Result};

/// Starts a task in the background.
pub fn spawn<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
) -> Result<JoinHandle<T>> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let start = || {
        let workers = crate::parallel::cores().min(4);
        Builder::new_multi_thread().worker_threads(workers).enable_all().build()
    };
    match RUNTIME.get_or_init(start) {
        Ok(runtime) => Ok(runtime.spawn(task)),
        Err(cause) => Err(Error::Failed(format!("cannot start threads: {cause}"))),
    }
}

/// Blocks until a task has ended.
pub fn wait<T>(task: JoinHandle<T>) -> Result<T> {
    futures::executor::block_on(task).map_err(|e| Error::Failed(format!("internal error: {e}")))
}
