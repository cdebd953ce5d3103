//! A large file on local disk, which is flushed while it is still being written. Leaving all of
//! that to the end would keep every core idle for a quarter of a first sync.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::JoinHandle;

use super::{SPOOL_PREFIX, Upload};
use crate::error::{Error, Result};
use crate::model::Location;
use crate::runtime;
use crate::storage::Storage;

/// Small enough to stay in the processor's cache.
pub const PART: usize = 256 << 10;
/// How much is written before a flush is worth starting.
const FLUSH_INTERVAL: usize = 8 << 20;

pub struct Local {
    path: PathBuf,
    /// Whether its directory exists only for temporary files, and so goes with the last of them.
    /// An empty `_delta_log` would make other tools take its parent for a Delta table.
    owns_directory: bool,
    file: Arc<File>,
    unflushed: usize,
    flush: Option<JoinHandle<io::Result<()>>>,
}

impl Local {
    pub fn begin(storage: &Storage, location: &Location, path: &Path) -> Result<Self> {
        let owns_directory = path.parent().is_some_and(is_absent_or_only_spools);
        // This also creates the directory, durably.
        storage.put(location, Default::default())?;
        let file = File::options().write(true).open(path).map_err(|e| failed(path, e))?;
        Ok(Self {
            path: path.to_owned(),
            owns_directory,
            file: file.into(),
            unflushed: 0,
            flush: None,
        })
    }

    /// Appends the first `length` bytes of a file. The kernel moves them, or even shares their blocks.
    pub fn copy_from(&mut self, original: &Path, length: u64) -> Result<()> {
        let copied = File::open(original)
            .and_then(|original| io::copy(&mut original.take(length), &mut &*self.file));
        match copied {
            Ok(count) if count == length => Ok(()),
            Ok(count) => Err(Error::corrupt(
                &Location::local(original),
                format!("it is cut short, at {count} bytes"),
            )),
            Err(cause) => Err(Error::storage(
                format!("cannot copy {} to {}", original.display(), self.path.display()),
                cause,
            )),
        }
    }

    /// The system reports a failed flush only once, so the result of each must be checked.
    fn await_flush(&mut self) -> io::Result<()> {
        let Some(flush) = self.flush.take() else { return Ok(()) };
        runtime::wait(flush).map_err(io::Error::other)?
    }

    fn write(&mut self, part: &[u8]) -> io::Result<()> {
        (&*self.file).write_all(part)?;
        self.unflushed += part.len();
        if self.unflushed >= FLUSH_INTERVAL
            && self.flush.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.await_flush()?;
            let file = self.file.clone();
            let started = runtime::spawn_blocking(move || flush(&file));
            self.flush = Some(started.map_err(io::Error::other)?);
            self.unflushed = 0;
        }
        Ok(())
    }
}

fn is_absent_or_only_spools(directory: &Path) -> bool {
    let Ok(entries) = directory.read_dir() else { return true };
    let mut names = entries.flatten().map(|entry| entry.file_name()).peekable();
    names.peek().is_some() && names.all(|name| name.to_string_lossy().starts_with(SPOOL_PREFIX))
}

/// Makes what was written durable, and lets the page cache reuse its pages. A commit of a million
/// files would otherwise take gigabytes of fresh ones, which are slow to come by in a virtual machine.
fn flush(file: &File) -> io::Result<()> {
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
    Ok(())
}

impl Upload for Local {
    fn send(&mut self, part: &[u8]) -> Result<()> {
        self.write(part).map_err(|cause| failed(&self.path, cause))
    }

    fn complete(&mut self) -> Result<()> {
        self.await_flush()
            .and_then(|()| self.file.sync_all())
            .map_err(|cause| failed(&self.path, cause))
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
        if self.owns_directory
            && let Some(directory) = self.path.parent()
        {
            // This fails, as it should, if the directory holds anything.
            let _ = std::fs::remove_dir(directory);
        }
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    Error::storage(format!("cannot write {}", path.display()), cause)
}
