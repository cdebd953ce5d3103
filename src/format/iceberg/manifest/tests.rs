use serde_json::json;

use super::*;
use crate::error::Result;
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::model::{ColumnResolution, DataType, Field, Location, Schema};

/// An encoder for columns with the ids 1, 2, 3 and so on, partitioned by the first.
fn encoder(types: &[DataType]) -> ManifestEncoder {
    let field = |(id, data_type): (i32, &DataType)| Field {
        id: FieldId(id),
        ..Field::new(&format!("c{id}"), data_type.clone())
    };
    let schema = Schema::new((1..).zip(types).map(field).collect(), ColumnResolution::Id);
    let field = json!({"name": "1 a", "transform": "identity", "source-id": 1, "field-id": 1000});
    let spec = serde_json::from_value(json!({"spec-id": 0, "fields": [field]})).unwrap();
    let iceberg_schema = json!({"type": "struct", "schema-id": 0, "fields": []});
    ManifestEncoder::new(3, &schema, &serde_json::from_value(iceberg_schema).unwrap(), &spec)
}

fn assert_round_trip(encoder: &ManifestEncoder, entry: Entry) {
    let location = Location::from_normal_form("s3://b/m.avro");
    let mut manifest = ManifestFile { location, ..ManifestFile::default() };
    let encoded = encoder.encode_entry(entry.clone(), &mut Vec::new());
    let bytes = encoder.encode_manifest(&[&encoded], &mut manifest).unwrap();
    assert_eq!(apache_avro::Reader::new(&bytes[..]).unwrap().map(Result::unwrap).count(), 1);
    let columns = encoder.columns(manifest.content);
    let reader = ManifestReader::new(bytes.into(), &manifest, &encoder.spec, columns).unwrap();
    assert_eq!(reader.collect::<Result<Vec<_>>>().unwrap(), [[entry]]);
}

fn entry(partition: Option<Value>) -> Entry {
    let path = "s3://b/f.parquet".into();
    Entry { path, partition: vec![partition], rows: Some(3), size: 9, ..Entry::default() }
}

#[test]
fn partition_values_are_read_back() {
    for (data_type, value) in [
        (DataType::Boolean, Value::Bool(true)),
        (DataType::Timestamp, Value::Int(-5)),
        (DataType::Float, Value::Float(0.5)),
        (DataType::Decimal { precision: 9, scale: 2 }, Value::Decimal(-129)),
        (DataType::String, Value::Text("é".into())),
        (DataType::Uuid, Value::Bytes(vec![7; 16])),
    ] {
        let encoder = encoder(&[data_type]);
        assert_round_trip(&encoder, entry(Some(value)));
        assert_round_trip(&encoder, entry(None));
    }
}

#[test]
fn statistics_are_read_back_whether_their_count_takes_one_byte_or_two() {
    for count in [63, 64] {
        let column = |id: i32| ColumnStats {
            id: FieldId(id),
            values: Some(3),
            nulls: Some(1),
            nans: None,
            lower: Some(Value::Int(-1)),
            upper: Some(Value::Int(id.into())),
        };
        let entry = Entry { stats: (1..=count).map(column).collect(), ..entry(None) };
        assert_round_trip(&encoder(&vec![DataType::Long; count as usize]), entry);
    }
}
