//! A file that is created atomically, and may be too large for memory.

mod local;
mod parts;

use bytes::Bytes;
use object_store::ObjectStoreExt;

use super::{Storage, Store, location};
use crate::error::Result;

/// How the name of an unfinished file begins.
pub const SPOOL_PREFIX: &str = ".lakemirror-";
/// How much of its end tells our file from another writer's.
const SIGNATURE: usize = 4096;

/// No store makes an upload in parts conditional, so a large file is written under a hidden name
/// and then copied, or on local disk linked, if its own is free. Dropping a spool leaves nothing behind.
pub struct Spool {
    storage: Storage,
    location: String,
    /// A file of up to this size is created in one request.
    part: usize,
    buffer: Vec<u8>,
    hidden: Option<(String, Box<dyn Upload>)>,
}

/// A file that is being written, in parts of one size but for the last. Dropping it deletes it;
/// what cannot be cleared away is only an orphan.
trait Upload: Send + Sync {
    fn send(&mut self, part: &[u8]) -> Result<()>;

    /// Makes the file whole and durable.
    fn complete(&mut self) -> Result<()>;
}

impl Spool {
    pub fn new(storage: &Storage, location: String) -> Self {
        let part =
            if location::local_path(&location).is_some() { local::PART } else { parts::PART };
        Self { storage: storage.clone(), location, part, buffer: Vec::new(), hidden: None }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        let whole = self.buffer.len().saturating_sub(SIGNATURE) / self.part * self.part;
        for part in self.buffer[..whole].chunks(self.part) {
            let (_, upload) = match &mut self.hidden {
                Some(hidden) => hidden,
                None => self.hidden.insert(begin(&self.storage, &self.location)?),
            };
            upload.send(part)?;
        }
        self.buffer.drain(..whole);
        Ok(())
    }

    /// As [`Storage::create`]. The file's end must differ from what any other writer would put.
    pub fn create(mut self) -> Result<bool> {
        let last = Bytes::from(std::mem::take(&mut self.buffer));
        let Some((hidden, upload)) = &mut self.hidden else {
            return self.storage.create(&self.location, last);
        };
        upload.send(&last)?;
        upload.complete()?;
        let from = self.storage.open(hidden)?.1;
        let copy = |store: Store, to| async move { store.copy_if_not_exists(&from, &to).await };
        self.storage.claim(&self.location, copy, || {
            let signature = &last[last.len().saturating_sub(SIGNATURE)..];
            Ok(self.storage.end(&self.location, signature.len() as u64)?.bytes == signature)
        })
    }
}

fn begin(storage: &Storage, beside: &str) -> Result<(String, Box<dyn Upload>)> {
    let directory = location::parent_and_name(beside).0;
    let hidden = format!("{directory}/{SPOOL_PREFIX}{}.tmp", uuid::Uuid::new_v4());
    let upload: Box<dyn Upload> = match location::local_path(&hidden) {
        Some(path) => Box::new(local::Local::begin(storage, &hidden, path)?),
        None => Box::new(parts::Parts::begin(storage, &hidden)?),
    };
    Ok((hidden, upload))
}

impl std::io::Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_large_files_with_one_name_the_first_stands_whole_and_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let (storage, path) =
            (Storage::new(Default::default()).unwrap(), scratch.path().join("d/f"));
        let location = location::from_user(path.to_str().unwrap()).unwrap();
        storage.trust(&location);
        let mut dropped = [(); 2].map(|()| Spool::new(&storage, location.clone()));
        dropped.iter_mut().for_each(|spool| spool.append(&[0; 1 << 20]).unwrap());
        drop(dropped);
        assert!(!path.parent().unwrap().exists(), "dropped spools left their directory");
        let contents =
            [1, 2].map(|seed| Vec::from_iter((0..9u32 << 20).map(|n| (n % 251 + seed) as u8)));
        let created = contents.each_ref().map(|content| {
            let mut spool = Spool::new(&storage, location.clone());
            content.chunks(300_000).for_each(|chunk| spool.append(chunk).unwrap());
            spool.create().unwrap()
        });
        assert_eq!(created, [true, false]);
        assert!(std::fs::read(&path).unwrap() == contents[0]);
        assert_eq!(path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}
