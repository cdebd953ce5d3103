//! Reads a manifest as any writer leaves it.

use crate::model::FieldId;
use bytes::Bytes;

use super::{Content, Entry, FileFormat, Leaves, Status};
use crate::error::{InFile, Result};
use crate::format::iceberg::avro::{Container, Cursor, Decoded, Member, Type};
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::format::iceberg::metadata::PartitionSpec;
use crate::format::iceberg::single_value;
use crate::model::{ColumnStats, DataType};

/// The members that must not be missed if a writer leaves their ids out.
const IDS: &[(&str, i32)] = &[
    ("status", 0),
    ("snapshot_id", 1),
    ("data_file", 2),
    ("sequence_number", 3),
    ("file_sequence_number", 4),
    ("file_path", 100),
    ("file_format", 101),
    ("partition", 102),
    ("record_count", 103),
    ("file_size_in_bytes", 104),
    ("content", 134),
    ("equality_ids", 135),
    ("referenced_data_file", 143),
    ("content_offset", 144),
    ("content_size_in_bytes", 145),
];

/// Yields the live entries of one manifest, a block at a time.
pub struct ManifestReader<'a> {
    container: Container,
    manifest: &'a ManifestFile,
    leaves: &'a Leaves,
    /// For each member of the partition record, its place among the spec's fields.
    places: Vec<Option<usize>>,
    partition_fields: usize,
    next_row_id: Option<u64>,
    live: u64,
    ended: bool,
}

impl<'a> ManifestReader<'a> {
    /// Only the statistics of `leaves` are kept.
    pub fn new(
        bytes: Bytes,
        manifest: &'a ManifestFile,
        spec: &PartitionSpec,
        leaves: &'a Leaves,
    ) -> Result<Self> {
        let mut container = Container::open(bytes).in_file(&manifest.path)?;
        container.schema.identify(IDS);
        fn member(of: &Type, id: i32) -> Option<&Type> {
            of.members().iter().find(|member| member.id == Some(id)).map(|member| &member.kind)
        }
        let file =
            member(&container.schema, 2).ok_or("it is no manifest").in_file(&manifest.path)?;
        let members = member(file, 102).map_or(&[][..], Type::members);
        let by_id =
            |member: &Member| spec.fields.iter().position(|f| Some(f.field_id) == member.id);
        let places: Vec<_> = match members.iter().map(by_id).collect::<Vec<_>>() {
            places if places.iter().flatten().count() == spec.fields.len() => places,
            // Version 1 did not keep partition field ids.
            _ if members.len() == spec.fields.len() => (0..members.len()).map(Some).collect(),
            _ => return Err("its partitions do not fit their spec").in_file(&manifest.path),
        };
        let (partition_fields, next_row_id) = (spec.fields.len(), manifest.first_row_id);
        let (live, ended) = (0, false);
        Ok(Self { container, manifest, leaves, places, partition_fields, next_row_id, live, ended })
    }

    fn next_block(&mut self) -> Decoded<Option<Vec<Entry>>> {
        let Some(block) = self.container.next_block()? else {
            // A file that is cut between two blocks is valid Avro.
            return match self.manifest.live_files() {
                Some(stated) if stated > self.live => {
                    Err(format!("it lists {} files, not {stated}", self.live).into())
                }
                _ => Ok(None),
            };
        };
        let mut entries = Vec::with_capacity(block.count.min(1024));
        block.each(|cursor| {
            let mut entry = self.entry(cursor)?;
            if entry.status == Status::Deleted {
                return Ok(());
            }
            if entry.content == Content::Data && entry.lineage.first_row_id.is_none() {
                entry.lineage.first_row_id = self.next_row_id;
                self.next_row_id = self.next_row_id.and_then(|id| id.checked_add(entry.rows?));
            }
            entries.push(entry);
            Ok(())
        })?;
        self.live += entries.len() as u64;
        Ok(Some(entries))
    }

    fn entry(&self, cursor: &mut Cursor<'_>) -> Decoded<Entry> {
        let manifest = self.manifest;
        let mut entry =
            Entry { partition: vec![None; self.partition_fields], ..Default::default() };
        let (mut snapshot_id, mut sequence, mut file_sequence) = (None, None, None);
        cursor.members(&self.container.schema, |cursor, Member { id, kind, .. }| {
            match id {
                Some(0) => {
                    entry.status = match cursor.long(kind)? {
                        Some(0) => Status::Existing,
                        Some(1) => Status::Added,
                        Some(2) => Status::Deleted,
                        _ => return Err("an entry has an unknown status".into()),
                    }
                }
                Some(1) => snapshot_id = cursor.long(kind)?,
                Some(2) => cursor.members(kind, |c, member| self.file(c, member, &mut entry))?,
                Some(3) => sequence = cursor.long(kind)?,
                Some(4) => file_sequence = cursor.long(kind)?,
                _ => cursor.skip(kind)?,
            }
            Ok(())
        })?;
        if entry.path.is_empty() || (entry.content != Content::Data) != manifest.holds_deletes {
            return Err("an entry has no path, or is of the wrong kind for this manifest".into());
        }
        entry.lineage.snapshot_id = snapshot_id.unwrap_or(manifest.added_by);
        entry.lineage.sequence = sequence.unwrap_or(manifest.sequence);
        entry.lineage.file_sequence = file_sequence.unwrap_or(manifest.sequence);
        entry.stats.retain(|stats| stats.id.is_assigned());
        Ok(entry)
    }

    fn file(&self, cursor: &mut Cursor<'_>, member: &Member, entry: &mut Entry) -> Decoded<()> {
        let (kind, stats) = (&member.kind, &mut entry.stats);
        let bound = |cursor: &mut Cursor<'_>, of: &Type, kind: &DataType| -> Decoded<_> {
            Ok(cursor.bytes(of)?.and_then(|bytes| single_value::from_bytes(kind, bytes)))
        };
        match member.id.unwrap_or(-1) {
            100 => entry.path = cursor.text(kind)?.unwrap_or_default().to_owned(),
            101 => entry.format = format(cursor.text(kind)?.unwrap_or_default())?,
            102 => {
                let mut places = self.places.iter();
                cursor.members(kind, |cursor, member| match places.next() {
                    Some(Some(at)) => cursor.value(&member.kind).map(|v| entry.partition[*at] = v),
                    _ => cursor.skip(&member.kind),
                })?;
            }
            103 => entry.rows = cursor.count(kind)?,
            104 => entry.size = cursor.count(kind)?.unwrap_or(0),
            109 => {
                self.stats(cursor, kind, stats, |c, of, _, s| c.count(of).map(|n| s.values = n))?
            }
            110 => {
                self.stats(cursor, kind, stats, |c, of, _, s| c.count(of).map(|n| s.nulls = n))?
            }
            137 => {
                self.stats(cursor, kind, stats, |c, of, _, s| c.count(of).map(|n| s.nans = n))?
            }
            125 => {
                self.stats(cursor, kind, stats, |c, of, k, s| bound(c, of, k).map(|v| s.lower = v))?
            }
            128 => {
                self.stats(cursor, kind, stats, |c, of, k, s| bound(c, of, k).map(|v| s.upper = v))?
            }
            134 => {
                entry.content = match cursor.long(kind)? {
                    None | Some(0) => Content::Data,
                    Some(1) => Content::PositionDeletes,
                    Some(2) => Content::EqualityDeletes,
                    _ => return Err("an entry has an unknown content type".into()),
                }
            }
            135 => cursor.items(kind, |c, id| {
                c.int(id).map(|id| entry.equality_ids.extend(id.map(FieldId)))
            })?,
            142 => entry.lineage.first_row_id = cursor.count(kind)?,
            143 => entry.referenced = cursor.text(kind)?.map(str::to_owned),
            144 => entry.offset = cursor.count(kind)?,
            145 => entry.length = cursor.count(kind)?,
            _ => cursor.skip(kind)?,
        }
        Ok(())
    }

    /// Reads a map from column ids to one statistic. A column that no map mentions keeps an unassigned id.
    #[inline]
    fn stats(
        &self,
        cursor: &mut Cursor<'_>,
        map: &Type,
        stats: &mut Vec<ColumnStats>,
        read: impl Fn(&mut Cursor<'_>, &Type, &DataType, &mut ColumnStats) -> Decoded<()>,
    ) -> Decoded<()> {
        cursor.items(map, |cursor, pair| {
            let Some([key, value]) = pair.pair() else { return cursor.skip(pair) };
            let id = cursor
                .long(key)?
                .and_then(|id| id.try_into().ok())
                .map_or(FieldId::UNASSIGNED, FieldId);
            let Some((place, kind)) = self.leaves.find(id) else { return cursor.skip(value) };
            if stats.is_empty() {
                stats.resize_with(self.leaves.columns.len(), ColumnStats::default);
            }
            stats[place].id = id;
            read(cursor, value, kind, &mut stats[place])
        })
    }
}

impl Iterator for ManifestReader<'_> {
    type Item = Result<Vec<Entry>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let block = self.next_block().in_file(&self.manifest.path);
        self.ended = !matches!(block, Ok(Some(_)));
        block.transpose()
    }
}

fn format(name: &str) -> Decoded<FileFormat> {
    use FileFormat::*;
    let known = [("parquet", Parquet), ("puffin", Puffin), ("orc", Orc), ("avro", Avro)];
    let found = known.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    Ok(found.ok_or_else(|| format!("{name:?} is no file format"))?.1)
}
