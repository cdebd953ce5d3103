//! Writes one snapshot.
//!
//! The manifests that hold a touched file are *open*: they are read once to learn what the mirror
//! holds, and once more at the end, when their other entries are carried into new manifests. All
//! other manifests are kept as they are. When every live file is given, every manifest is open.

use crate::model::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::IcebergMirror;
use super::manifests::{Manifests, Output, Writers, subject};
use super::summary::{Tally, summary};
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::iceberg::deletes::{self, DeleteFile};
use crate::format::iceberg::manifest::{Entry, Leaves, Lineage, ManifestReader, Shape, Status};
use crate::format::iceberg::manifest_list::{self, ManifestFile};
use crate::format::iceberg::metadata::{self, Snapshot, TableMetadata};
use crate::format::{Draft, DraftRequest};
use crate::model::{DataFile, FileId, FileMap, State};
use crate::parallel::{self, lock, take};
use crate::storage::{Storage, Uploads};

/// What the mirror holds of a touched data file.
#[derive(Default)]
struct Held {
    lineage: Lineage,
    size: u64,
    deleted_rows: u64,
    delete_file: Option<Box<DeleteFile>>,
    /// Whether the draft has been given the file again.
    stays: AtomicBool,
}

pub struct SnapshotDraft<'a> {
    mirror: &'a mut IcebergMirror,
    request: DraftRequest<'a>,
    /// The mirror's metadata with the new schema and spec.
    metadata: TableMetadata,
    directory: Location,
    snapshot_id: i64,
    writers: Writers,
    /// For the held entries, if their spec is another.
    old_writers: Option<Writers>,
    /// The manifests that are kept, and after `finish` the new ones too.
    manifests: Manifests,
    open: Vec<ManifestFile>,
    held: FileMap<Held>,
    tally: Mutex<Tally>,
    uploads: Uploads,
}

impl<'a> SnapshotDraft<'a> {
    pub fn begin(mirror: &'a mut IcebergMirror, request: DraftRequest<'a>) -> Result<Self> {
        let directory = metadata::directory(&mirror.root);
        let mut metadata = mirror.metadata.clone().unwrap_or_else(TableMetadata::blank);
        metadata.format_version = request.options.format_version.unwrap_or(2);
        metadata.location = mirror.root.to_string();
        let (iceberg_schema, spec) = metadata.adopt(request.schema, request.encoding);
        let shape = Shape::new(metadata.format_version, request.schema, &iceberg_schema, &spec);

        let (mut manifests, mut old_shape) = (Manifests::default(), None);
        let held = mirror.metadata.as_ref().zip(mirror.state.as_ref()).filter(|_| !request.restart);
        if let Some((old, state)) = held {
            manifests = match (&mirror.manifests, old.current_snapshot()) {
                (Some(known), _) => known.clone(),
                (None, Some(head)) => Manifests::load(head, &directory, &mirror.files)?,
                (None, None) => Manifests::default(),
            };
            let old_spec = old.spec(old.default_spec_id).filter(|old_spec| **old_spec != spec);
            if let Some((old_spec, old_schema)) = old_spec.zip(old.schema(old.current_schema_id)) {
                old_shape =
                    Some(Shape::new(old.format_version, &state.schema, old_schema, old_spec));
            }
        }
        let mut draft = Self {
            uploads: Uploads::new(&mirror.storage),
            mirror,
            request,
            metadata,
            directory,
            snapshot_id: (uuid::Uuid::new_v4().as_u64_pair().1 >> 1).max(1) as i64,
            writers: Writers::new(shape),
            old_writers: old_shape.map(Writers::new),
            manifests,
            open: Vec::new(),
            held: FileMap::default(),
            tally: Mutex::default(),
        };
        draft.open_manifests()?;
        Ok(draft)
    }

    fn held_writers(&self) -> &Writers {
        self.old_writers.as_ref().unwrap_or(&self.writers)
    }

    fn is_changed(&self, key: FileId) -> bool {
        self.request.changes.is_none_or(|changes| changes.files.contains_key(&key))
    }

    fn read<'m>(
        &self,
        manifest: &'m ManifestFile,
        leaves: &'m Leaves,
    ) -> Result<ManifestReader<'m>> {
        let spec = &self.held_writers().shape.spec;
        ManifestReader::new(self.mirror.files.get(&manifest.path)?, manifest, spec, leaves)
    }

    fn open_manifests(&mut self) -> Result<()> {
        let wanted = self.request.changes.map(|changes| {
            let mut hashes: Vec<_> =
                changes.files.keys().map(|k| k.short().to_be_bytes()).collect();
            hashes.sort_unstable();
            hashes
        });
        let Manifests { list, index } = &self.manifests;
        let may_hold = |at: &usize| wanted.as_ref().is_none_or(|w| index.may_hold(&list[*at], w));
        let held = Mutex::new(FileMap::<Held>::default());
        let width = Storage::bulk_width(&self.directory);
        let scanned = parallel::map((0..list.len()).filter(may_hold), width, |at| {
            let (mut hashes, mut is_open) = (Vec::new(), false);
            for entries in self.read(&list[at], &Leaves::default())? {
                for entry in entries? {
                    let key = subject(&entry);
                    hashes.push(key.short());
                    if self.is_changed(key) {
                        is_open = true;
                        let mut held = lock(&held);
                        let held = held.entry(key).or_default();
                        match entry.referenced {
                            Some(_) => {
                                held.deleted_rows = entry.rows.unwrap_or(0);
                                let location = Location::from_normal_form(&entry.path);
                                held.delete_file = Some(Box::new(DeleteFile { location, entry }));
                            }
                            None => (held.lineage, held.size) = (entry.lineage, entry.size),
                        }
                    }
                }
            }
            Ok((at, hashes, is_open))
        })?;
        self.held = take(&held);
        let mut is_open = self.manifests.crowded();
        for (at, hashes, holds_changed) in scanned {
            self.manifests.index.learn(&self.manifests.list[at], hashes);
            is_open[at] |= holds_changed;
        }
        let mut is_open = is_open.into_iter();
        self.open = self.manifests.list.extract_if(.., |_| is_open.next() == Some(true)).collect();
        Ok(())
    }

    fn output(&self) -> Output<'_> {
        Output {
            directory: &self.directory,
            snapshot_id: self.snapshot_id,
            sequence: self.metadata.last_sequence_number + 1,
            uploads: &self.uploads,
            files: &self.mirror.files,
        }
    }

    /// Carries an open manifest's untouched entries forward, and marks those that are gone.
    fn close(&self, manifest: &ManifestFile) -> Result<()> {
        let writers @ Writers { shape, .. } = self.held_writers();
        let leaves = if manifest.holds_deletes { &shape.delete_leaves } else { &shape.leaves };
        let writer = if manifest.holds_deletes { &writers.deletes } else { &writers.data };
        let has_spec = self.metadata.spec(shape.spec.spec_id) == Some(&shape.spec);
        for entries in self.read(manifest, leaves)? {
            let mut carried = Vec::new();
            for mut entry in entries? {
                let key = subject(&entry);
                entry.status = match self.held.get(&key) {
                    None => Status::Existing,
                    Some(held) if held.stays.load(Relaxed) && !manifest.holds_deletes => continue,
                    Some(_) => {
                        entry.lineage.snapshot_id = self.snapshot_id;
                        lock(&self.tally).removed_bytes += entry.size;
                        Status::Deleted
                    }
                };
                carried.push((key, entry));
            }
            if has_spec {
                writer.add(carried, shape, &self.output())?;
            }
        }
        Ok(())
    }
}

impl Draft for SnapshotDraft<'_> {
    fn deleted_rows(&self, file: FileId) -> Option<u64> {
        self.held.get(&file).map(|held| held.deleted_rows)
    }

    fn add(&self, files: Vec<DataFile>) -> Result<()> {
        let out = self.output();
        let (snapshot_id, sequence) = (self.snapshot_id, out.sequence);
        let new = Lineage { snapshot_id, sequence, file_sequence: sequence, first_row_id: None };
        let (mut data, mut vectors) = (Vec::with_capacity(files.len()), Vec::new());
        let mut tally = Tally::default();
        for mut file in files {
            let key = file.id;
            let held = self.held.get(&key);
            if let Some(before) = held
                .and_then(|held| held.delete_file.as_ref())
                .filter(|_| file.deleted.is_incremental)
            {
                self.mirror.files.staged.finish()?;
                file.deleted.rows |=
                    deletes::read_one(&self.mirror.storage, before, &file.location)?;
            }
            let value = |source_id| file.partition_value(source_id).cloned();
            let partition: Vec<_> =
                self.writers.shape.spec.fields.iter().map(|f| value(f.source_id)).collect();
            let deleted = &file.deleted.rows;
            if !deleted.is_empty() {
                let directory = self.mirror.root.join("deletes");
                let version = self.metadata.format_version;
                let (bytes, DeleteFile { location, entry }) =
                    deletes::write(&directory, &file.location, deleted, version)?;
                self.uploads.put(&location, bytes.into())?;
                tally.added_bytes += entry.size;
                vectors.push((key, Entry { lineage: new, partition: partition.clone(), ..entry }));
            }
            tally.added_bytes = tally.added_bytes.saturating_add(file.size);
            if let Some(held) = held {
                held.stays.store(true, Relaxed);
                tally.removed_bytes = tally.removed_bytes.saturating_add(held.size);
                tally.deleted_rows |= deleted.len() > held.deleted_rows;
                tally.restored_rows |= deleted.len() < held.deleted_rows;
            }
            let (status, lineage) =
                held.map_or((Status::Added, new), |h| (Status::Existing, h.lineage));
            let DataFile { location, size, rows, stats, .. } = file;
            let path = location.into();
            let entry =
                Entry { status, lineage, path, partition, rows, size, stats, ..Entry::default() };
            data.push((key, entry));
        }
        lock(&self.tally).add(&tally);
        self.writers.data.add(data, &self.writers.shape, &out)?;
        self.writers.deletes.add(vectors, &self.writers.shape, &out)
    }

    fn finish(&mut self) -> Result<u64> {
        let width = Storage::bulk_width(&self.directory);
        parallel::map(&self.open, width, |manifest| self.close(manifest))?;
        let mut written = Vec::new();
        for Writers { shape, data, deletes } in [&self.writers].into_iter().chain(&self.old_writers)
        {
            written.extend(data.finish(shape, &self.output())?);
            written.extend(deletes.finish(shape, &self.output())?);
        }
        for (manifest, hashes) in written {
            self.manifests.index.learn(&manifest, hashes);
            self.manifests.list.push(manifest);
        }
        let data = self.manifests.list.iter().filter(|manifest| !manifest.holds_deletes);
        Ok(data.filter_map(ManifestFile::live_files).sum())
    }

    fn stage(self: Box<Self>, state: State) -> Result<()> {
        let Self {
            mirror,
            request,
            mut metadata,
            directory,
            snapshot_id,
            mut manifests,
            uploads,
            ..
        } = *self;
        let old = mirror.metadata.as_ref();
        let parent = old.and_then(TableMetadata::current_snapshot);
        // Footers may have taught the table more since the draft began.
        metadata.schemas.truncate(old.map_or(0, |old| old.schemas.len()));
        metadata.adopt(&state.schema, &state.encoding);
        metadata.set_properties(&state.schema, &state.encoding);
        if request.restart {
            metadata.forget_history();
        }

        let first_row_id =
            (metadata.format_version >= 3).then(|| metadata.next_row_id.unwrap_or(0));
        let mut next_row_id = first_row_id;
        for manifest in
            manifests.list.iter_mut().filter(|m| !m.holds_deletes && m.added_by == snapshot_id)
        {
            manifest.first_row_id = next_row_id;
            let added = manifest.rows[Status::Added as usize].unwrap_or(0);
            next_row_id = next_row_id.map(|id| id.saturating_add(added));
        }
        if next_row_id > Some(i64::MAX as u64) {
            return Err(Error::Precondition(
                "the source's row counts add up to more than 2^63".into(),
            ));
        }
        let sequence_number = metadata.last_sequence_number + 1;
        let mut summary =
            summary(&request, snapshot_id, parent, &manifests.list, &lock(&self.tally));
        summary.insert(super::SHAPE_KEY.into(), metadata.shape());
        let list_location = directory.join(format!("snap-{snapshot_id}-{sequence_number}.avro"));
        let snapshot = Snapshot {
            sequence_number,
            snapshot_id,
            parent_snapshot_id: parent.map(|parent| parent.snapshot_id),
            // Never in the future, which readers and catalogs reject, and always rising.
            timestamp_ms: request.info.timestamp_ms.min(now_ms()).max(metadata.last_updated_ms + 1),
            summary,
            manifest_list: list_location.to_string(),
            manifests: None,
            schema_id: Some(metadata.current_schema_id),
            first_row_id,
            added_rows: next_row_id.zip(first_row_id).map(|(next, first)| next - first),
        };
        let index = manifests.index.save(&manifests.list, &directory, &uploads)?;
        let index: Vec<_> = index.iter().map(|(key, value)| (*key, value.as_str())).collect();
        let list =
            manifest_list::write(&manifests.list, &snapshot, metadata.format_version, &index);
        uploads.put(&list_location, list.into())?;
        metadata.append(snapshot, state.retention());
        manifests.list.retain(|manifest| manifest.live_files() != Some(0));

        mirror.files.staged.adopt(&uploads)?;
        (mirror.metadata, mirror.state, mirror.manifests) =
            (Some(metadata), Some(state), Some(manifests));
        mirror.staged += 1;
        Ok(())
    }
}
