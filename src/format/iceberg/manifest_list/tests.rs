use serde_json::{Value as Json, json};

use super::*;

#[test]
fn a_list_keeps_its_manifests_its_metadata_and_its_field_ids() {
    let file = Location::from_normal_form("file:///t/list.avro");
    let snapshot = serde_json::from_value(json!({"snapshot-id": 7, "timestamp-ms": 0})).unwrap();
    for (format_version, first_row_id) in [(2, None), (3, Some(11))] {
        let summary = FieldSummary { lower_bound: Some(vec![1, 2]), ..FieldSummary::default() };
        let manifests = [ManifestFile {
            location: Location::from_normal_form("file:///t/m.avro"),
            length: 100,
            spec_id: 10,
            content: ManifestContent::Deletes,
            sequence_number: 9,
            min_sequence_number: 8,
            added_snapshot_id: 7,
            files: Counts { added: Some(1), existing: Some(2), deleted: Some(3) },
            rows: Counts { added: Some(4), existing: Some(5), deleted: Some(6) },
            partitions: Some(vec![summary]),
            first_row_id,
        }];
        let bytes = write(&manifests, &snapshot, format_version, vec![("key", "value".into())]);
        let list = read_own(bytes.unwrap().into(), &file).unwrap();
        assert_eq!(list.manifests, manifests);
        assert_eq!(list.header.text("key"), Some("value"));
        let written: Json = serde_json::from_str(list.header.text("avro.schema").unwrap()).unwrap();
        assert_eq!(written, schema::to_json(format_version));
    }
}
