//! Reads the manifest of any writer.

use bytes::Bytes;

use super::columns::StatsColumns;
use super::{Boundary, Content, Entry, FileFormat, Parts, Status, schema};
use crate::error::{InFile, Result};
use crate::format::iceberg::avro::{
    Container, Decoded, Decoder, RecordField, SchemaCache, Type, Unit,
};
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::format::iceberg::metadata::{IDENTITY, PartitionField, PartitionSpec};
use crate::format::iceberg::single_value;
use crate::model::{ColumnStats, DataType, FieldId, Value};

static SCHEMAS: SchemaCache = SchemaCache::new(schema::ESSENTIAL_FIELDS);

/// A block's record count is not trusted beyond this when memory is reserved for its entries.
const MAX_RESERVED_ENTRIES: usize = 1024;
/// Some writers make a block of each entry, and whatever receives a batch has work to do for it.
const MIN_BATCH_ENTRIES: usize = 64;

/// Yields the live entries of one manifest, in batches of whole blocks.
pub struct ManifestReader<'a> {
    container: Container,
    manifest: &'a ManifestFile,
    columns: &'a StatsColumns,
    /// For each field of the `partition` record, its index among the spec's fields.
    spec_indexes: Vec<Option<usize>>,
    /// For each of the spec's fields, the unit of its column, if it is the identity of a date or time.
    spec_units: Vec<Option<Unit>>,
    /// How many of the manifest's row ids the entries so far have inherited. `None` once a file
    /// lacks its row count.
    inherited_rows: Option<u64>,
    /// The parts that follow the container's blocks, if only some are read.
    later_parts: std::vec::IntoIter<(Boundary, Bytes)>,
    length: u64,
    live_entries: u64,
    has_ended: bool,
    may_be_truncated: bool,
}

impl<'a> ManifestReader<'a> {
    /// Only the statistics of `columns` are kept.
    pub fn new(
        bytes: Bytes,
        manifest: &'a ManifestFile,
        spec: &PartitionSpec,
        columns: &'a StatsColumns,
    ) -> Result<Self> {
        let length = bytes.len() as u64;
        let container = Container::open(bytes, &SCHEMAS).in_file(&manifest.location)?;
        let spec_indexes = match_spec(&container.schema, spec).in_file(&manifest.location)?;
        Ok(Self {
            container,
            manifest,
            columns,
            spec_indexes,
            spec_units: spec.fields.iter().map(|field| identity_unit(field, columns)).collect(),
            inherited_rows: Some(0),
            later_parts: Default::default(),
            length,
            live_entries: 0,
            has_ended: false,
            may_be_truncated: length != manifest.length,
        })
    }

    /// Reads only some parts. `pieces` are the bytes of [`Parts::ranges`].
    pub fn of_parts(
        pieces: Vec<Bytes>,
        parts: &Parts,
        manifest: &'a ManifestFile,
        spec: &PartitionSpec,
        columns: &'a StatsColumns,
    ) -> Result<Self> {
        let mut pieces = pieces.into_iter();
        let reader = Self::new(pieces.next().unwrap_or_default(), manifest, spec, columns)?;
        let starts = parts.spans.iter().map(|span| span.start);
        let later_parts = Vec::from_iter(starts.zip(pieces)).into_iter();
        Ok(Self { later_parts, may_be_truncated: false, ..reader })
    }

    /// Where the next batch of a whole manifest begins.
    pub fn boundary(&self) -> Boundary {
        Boundary {
            offset: self.length - self.container.unread_length() as u64,
            inherited_rows: self.inherited_rows.unwrap_or(u64::MAX),
        }
    }

    fn next_batch(&mut self) -> Decoded<Option<Vec<Entry>>> {
        let mut entries = Vec::new();
        while entries.len() < MIN_BATCH_ENTRIES && self.read_block(&mut entries)? {}
        if entries.is_empty() {
            self.check_entry_count()?;
            return Ok(None);
        }
        self.live_entries += entries.len() as u64;
        Ok(Some(entries))
    }

    /// Adds the next block's live entries. Returns false if there is no further block.
    fn read_block(&mut self, entries: &mut Vec<Entry>) -> Decoded<bool> {
        if self.container.unread_length() == 0
            && let Some((start, blocks)) = self.later_parts.next()
        {
            self.inherited_rows = Some(start.inherited_rows).filter(|rows| *rows != u64::MAX);
            self.container.continue_with(blocks);
        }
        let Some(block) = self.container.next_block()? else { return Ok(false) };
        entries.reserve(block.record_count.min(MAX_RESERVED_ENTRIES));
        block.each_record(|decoder| {
            let mut entry = self.read_entry(decoder)?;
            if entry.status == Status::Deleted {
                return Ok(());
            }
            if entry.content == Content::Data && entry.lineage.first_row_id.is_none() {
                let inherited = self.inherited_rows;
                entry.lineage.first_row_id =
                    self.manifest.first_row_id.and_then(|first| first.checked_add(inherited?));
                self.inherited_rows = inherited.and_then(|rows| rows.checked_add(entry.rows?));
            }
            entries.push(entry);
            Ok(())
        })?;
        Ok(true)
    }

    /// A file that was truncated between two blocks is still valid Avro, so only its count shows
    /// it. If it is as long as its list says, then it is the count that is wrong.
    fn check_entry_count(&self) -> Decoded<()> {
        let found = self.live_entries;
        match self.manifest.files.live() {
            Some(stated) if stated > found && self.may_be_truncated => {
                Err(format!("it lists {found} files, but its manifest list says {stated}").into())
            }
            _ => Ok(()),
        }
    }

    fn read_entry(&self, decoder: &mut Decoder<'_>) -> Decoded<Entry> {
        let manifest = self.manifest;
        let mut entry = Entry { partition: vec![None; self.spec_units.len()], ..Entry::default() };
        let mut snapshot_id = None;
        let mut sequence_number = None;
        let mut file_sequence_number = None;
        decoder.record(&self.container.schema, |decoder, RecordField { id, avro_type, .. }| {
            let Some(id) = *id else { return decoder.skip(avro_type) };
            match id {
                schema::STATUS => entry.status = parse_status(decoder.long(avro_type)?)?,
                schema::SNAPSHOT_ID => snapshot_id = decoder.long(avro_type)?,
                schema::SEQUENCE_NUMBER => sequence_number = decoder.long(avro_type)?,
                schema::FILE_SEQUENCE_NUMBER => file_sequence_number = decoder.long(avro_type)?,
                schema::DATA_FILE => decoder.record(avro_type, |decoder, field| {
                    self.read_file_field(decoder, field, &mut entry)
                })?,
                _ => decoder.skip(avro_type)?,
            }
            Ok(())
        })?;
        if entry.path.is_empty() {
            return Err("an entry has no file path".into());
        }
        if (entry.content == Content::Data) != manifest.is_data() {
            return Err("it has a delete file among data files, or the reverse".into());
        }
        let lineage = &mut entry.lineage;
        lineage.snapshot_id = snapshot_id.unwrap_or(manifest.added_snapshot_id);
        lineage.sequence_number = sequence_number.unwrap_or(manifest.sequence_number);
        lineage.file_sequence_number = file_sequence_number.unwrap_or(manifest.sequence_number);
        entry.stats.retain(|stats| stats.id.is_assigned());
        Ok(entry)
    }

    /// Reads one field of the `data_file` record into `entry`.
    fn read_file_field(
        &self,
        decoder: &mut Decoder<'_>,
        RecordField { id, avro_type, .. }: &RecordField,
        entry: &mut Entry,
    ) -> Decoded<()> {
        let Some(id) = *id else { return decoder.skip(avro_type) };
        let stats = &mut entry.stats;
        match id {
            schema::CONTENT => entry.content = parse_content(decoder.long(avro_type)?)?,
            schema::FILE_PATH => entry.path = decoder.text(avro_type)?.unwrap_or_default().into(),
            schema::FILE_FORMAT => entry.format = parse_format(decoder.text(avro_type)?)?,
            schema::PARTITION => self.read_partition(decoder, avro_type, &mut entry.partition)?,
            schema::RECORD_COUNT => entry.rows = decoder.count(avro_type)?,
            schema::FILE_SIZE_IN_BYTES => entry.size = decoder.count(avro_type)?.unwrap_or(0),
            schema::VALUE_COUNTS => {
                self.read_counts(decoder, avro_type, stats, |s| &mut s.values)?
            }
            schema::NULL_VALUE_COUNTS => {
                self.read_counts(decoder, avro_type, stats, |s| &mut s.nulls)?
            }
            schema::NAN_VALUE_COUNTS => {
                self.read_counts(decoder, avro_type, stats, |s| &mut s.nans)?
            }
            schema::LOWER_BOUNDS => {
                self.read_bounds(decoder, avro_type, stats, |s| &mut s.lower)?
            }
            schema::UPPER_BOUNDS => {
                self.read_bounds(decoder, avro_type, stats, |s| &mut s.upper)?
            }
            schema::EQUALITY_IDS => decoder.array(avro_type, |decoder, item| {
                entry.equality_ids.extend(decoder.int(item)?.map(FieldId));
                Ok(())
            })?,
            schema::FIRST_ROW_ID => entry.lineage.first_row_id = decoder.count(avro_type)?,
            schema::REFERENCED_DATA_FILE => {
                entry.referenced_data_file = decoder.text(avro_type)?.map(str::to_owned);
            }
            schema::CONTENT_OFFSET => entry.content_offset = decoder.count(avro_type)?,
            schema::CONTENT_SIZE_IN_BYTES => entry.content_size = decoder.count(avro_type)?,
            _ => decoder.skip(avro_type)?,
        }
        Ok(())
    }

    fn read_partition(
        &self,
        decoder: &mut Decoder<'_>,
        record: &Type,
        partition: &mut [Option<Value>],
    ) -> Decoded<()> {
        let mut spec_indexes = self.spec_indexes.iter();
        decoder.record(record, |decoder, field| {
            let Some(&Some(index)) = spec_indexes.next() else {
                return decoder.skip(&field.avro_type);
            };
            partition[index] = decoder.value(&field.avro_type)?;
            // Some writers use another unit than the column's, and say so in the Avro type.
            if let Some(Value::Int(count)) = &mut partition[index]
                && let (Some(written), Some(wanted)) = (field.unit, self.spec_units[index])
            {
                *count =
                    written.convert(*count, wanted).ok_or("a partition value is out of range")?;
            }
            Ok(())
        })
    }

    #[inline]
    fn read_counts(
        &self,
        decoder: &mut Decoder<'_>,
        map: &Type,
        stats: &mut Vec<ColumnStats>,
        count_of: impl Fn(&mut ColumnStats) -> &mut Option<u64>,
    ) -> Decoded<()> {
        self.read_stats_map(decoder, map, stats, |decoder, avro_type, _, column| {
            *count_of(column) = decoder.count(avro_type)?;
            Ok(())
        })
    }

    #[inline]
    fn read_bounds(
        &self,
        decoder: &mut Decoder<'_>,
        map: &Type,
        stats: &mut Vec<ColumnStats>,
        bound_of: impl Fn(&mut ColumnStats) -> &mut Option<Value>,
    ) -> Decoded<()> {
        self.read_stats_map(decoder, map, stats, |decoder, avro_type, data_type, column| {
            // Java orders uuids as signed numbers and others as bytes, so their bounds prove nothing.
            let bytes = decoder.bytes(avro_type)?.filter(|_| !matches!(data_type, DataType::Uuid));
            *bound_of(column) = bytes.and_then(|bytes| single_value::from_bytes(data_type, bytes));
            Ok(())
        })
    }

    /// Reads a map from column ids to one statistic. `stats` gets a slot for every wanted column,
    /// and the slot of a column that no map mentions keeps an unassigned id.
    #[inline]
    fn read_stats_map(
        &self,
        decoder: &mut Decoder<'_>,
        map: &Type,
        stats: &mut Vec<ColumnStats>,
        read_value: impl Fn(&mut Decoder<'_>, &Type, &DataType, &mut ColumnStats) -> Decoded<()>,
    ) -> Decoded<()> {
        decoder.array(map, |decoder, item| {
            let Some([key, value]) = item.as_pair() else { return decoder.skip(item) };
            let id = decoder.long(key)?.and_then(|id| id.try_into().ok());
            let id = id.map_or(FieldId::UNASSIGNED, FieldId);
            let Some((index, data_type)) = self.columns.find(id) else {
                return decoder.skip(value);
            };
            if stats.is_empty() {
                stats.resize_with(self.columns.len(), ColumnStats::default);
            }
            stats[index].id = id;
            read_value(decoder, value, data_type, &mut stats[index])
        })
    }
}

impl Iterator for ManifestReader<'_> {
    type Item = Result<Vec<Entry>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let batch = self.next_batch().in_file(&self.manifest.location);
        self.has_ended = !matches!(batch, Ok(Some(_)));
        batch.transpose()
    }
}

fn identity_unit(field: &PartitionField, columns: &StatsColumns) -> Option<Unit> {
    if field.transform != IDENTITY {
        return None;
    }
    match columns.data_type(field.source_id)? {
        DataType::Date => Some(Unit::Days),
        DataType::Time | DataType::Timestamp | DataType::TimestampNtz => Some(Unit::Micros),
        DataType::TimestampNanos | DataType::TimestampNtzNanos => Some(Unit::Nanos),
        _ => None,
    }
}

/// For each field of a manifest's `partition` record, finds its index among the spec's fields.
fn match_spec(entry: &Type, spec: &PartitionSpec) -> Decoded<Vec<Option<usize>>> {
    let data_file = entry.field(schema::DATA_FILE).ok_or("it is not a manifest")?;
    let fields = data_file.field(schema::PARTITION).map(Type::fields).unwrap_or_default();
    let index_of = |id| spec.fields.iter().position(|field| Some(field.field_id) == id);
    let by_id: Vec<_> = fields.iter().map(|field| index_of(field.id)).collect();
    if by_id.iter().flatten().count() == spec.fields.len() {
        return Ok(by_id);
    }
    // Format version 1 did not keep the ids of partition fields, so they match by position.
    if fields.len() == spec.fields.len() {
        return Ok((0..fields.len()).map(Some).collect());
    }
    Err("its partition fields are not those of its partition spec".into())
}

#[inline]
fn parse_status(number: Option<i64>) -> Decoded<Status> {
    match number {
        Some(0) => Ok(Status::Existing),
        Some(1) => Ok(Status::Added),
        Some(2) => Ok(Status::Deleted),
        _ => Err("an entry has an unknown status".into()),
    }
}

#[inline]
fn parse_content(number: Option<i64>) -> Decoded<Content> {
    match number {
        None | Some(0) => Ok(Content::Data),
        Some(1) => Ok(Content::PositionDeletes),
        Some(2) => Ok(Content::EqualityDeletes),
        _ => Err("an entry has an unknown content type".into()),
    }
}

fn parse_format(name: Option<&str>) -> Decoded<FileFormat> {
    let name = name.unwrap_or_default();
    FileFormat::parse(name)
        .ok_or_else(|| format!("an entry has the unknown file format {name:?}").into())
}
