use serde_json::{Value, json};

use super::{Fields, from_model, needs_v3, to_model};
use crate::model::{ColumnResolution, DataType, Schema};

fn fields(json: &Value) -> Fields {
    serde_json::from_str(&json.to_string()).unwrap()
}

fn column(field_type: Value) -> Value {
    json!([{"id": 1, "name": "a", "required": false, "type": field_type}])
}

fn nested_columns() -> Value {
    json!([
        {"id": 1, "name": "price", "required": true, "type": "decimal(9, 2)", "doc": "In euros"},
        {"id": 2, "name": "tags", "required": false, "type": {
            "type": "list", "element-id": 5, "element": "fixed[16]", "element-required": true,
        }},
        {"id": 3, "name": "stock", "required": false, "type": {
            "type": "map", "key-id": 6, "key": "string", "value-id": 7,
            "value": {"type": "struct", "fields": [
                {"id": 8, "name": "at", "required": true, "type": "timestamptz"},
            ]},
            "value-required": false,
        }},
        {"id": 4, "name": "count", "required": false, "type": "int", "initial-default": 7},
    ])
}

#[test]
fn a_schema_comes_back_from_the_model_with_the_same_text() {
    let columns = to_model(&fields(&nested_columns())).unwrap();
    let written = from_model(&Schema::new(columns, ColumnResolution::Id));
    assert_eq!(serde_json::to_string(&written).unwrap(), nested_columns().to_string());
}

#[test]
fn unknown_and_malformed_parts_are_written_back() {
    for json in [
        json!([{"id": 1, "name": "a", "required": true, "type": "Int128", "write-default": 1}]),
        json!([{"name": "without an id"}]),
        column(json!({"type": "tensor", "rank": 2})),
        json!("no list"),
    ] {
        assert_eq!(serde_json::to_string(&fields(&json)).unwrap(), json.to_string());
    }
}

#[test]
fn primitive_names_are_read_in_any_case() {
    for (name, expected) in [
        ("LONG", DataType::Long),
        ("timestamp", DataType::TimestampNtz),
        ("Decimal(9,2)", DataType::Decimal { precision: 9, scale: 2 }),
        ("fixed[ 4 ]", DataType::Fixed(4)),
        ("GEOMETRY(OGC:CRS84)", DataType::Geometry("(OGC:CRS84)".into())),
        ("decimal(99, 2)", DataType::Other("decimal(99, 2)".into())),
        ("Int128", DataType::Other("Int128".into())),
    ] {
        assert_eq!(to_model(&fields(&column(json!(name)))).unwrap()[0].data_type, expected);
    }
}

#[test]
fn a_field_needs_only_an_id_a_name_and_a_type() {
    let json = json!([
        {"id": 1, "name": "a", "type": "int"},
        {"id": 2, "name": "b", "type": "int", "required": null, "doc": 5, "initial-default": null},
    ]);
    let columns = to_model(&fields(&json)).unwrap();
    assert_eq!(columns.len(), 2);
    for column in columns {
        assert_eq!((column.required, column.doc, column.default), (false, None, None));
    }
}

#[test]
fn an_error_names_the_column() {
    let in_struct = |field: Value| column(json!({"type": "struct", "fields": [field]}));
    for (json, expected) in [
        (json!(null), "its schema has no list of fields"),
        (json!([{"id": 1, "name": "a"}]), "column a has no valid type"),
        (column(json!({"type": "list", "element": "int"})), "column a has no valid type"),
        (in_struct(json!({"id": 2, "type": "int"})), "column a has a field without a name"),
        (in_struct(json!({"id": "2", "name": "b"})), "column a.b has no valid id"),
        (in_struct(json!({"id": -2, "name": "b", "type": "int"})), "column a.b has no valid id"),
    ] {
        assert_eq!(to_model(&fields(&json)).unwrap_err(), expected);
    }
}

#[test]
fn a_type_that_nests_too_deep_is_unsupported_and_no_error() {
    let mut field_type = json!("int");
    for id in 2..120 {
        field_type = json!({"type": "list", "element-id": id, "element": field_type});
    }
    let columns = to_model(&fields(&column(field_type))).unwrap();
    let path: Vec<_> =
        std::iter::successors(columns.first(), |field| field.children.first()).collect();
    assert_eq!(path.len(), Schema::MAX_DEPTH);
    assert_eq!(path.last().unwrap().data_type, DataType::too_deep());
}

#[test]
fn partition_columns_and_the_fields_of_optional_structs_are_optional() {
    let inner = json!([{"id": 3, "name": "c", "required": true, "type": "int"}]);
    let json = json!([
        {"id": 1, "name": "a", "required": true, "type": "int"},
        {"id": 2, "name": "b", "required": false, "type": {"type": "struct", "fields": inner}},
    ]);
    let mut schema = Schema::new(to_model(&fields(&json)).unwrap(), ColumnResolution::Id);
    schema.partition_by = vec!["a".into()];
    let written = json!(from_model(&schema));
    assert_eq!(written[0]["required"], false);
    assert_eq!(written[1]["type"]["fields"][0]["required"], false);
}

#[test]
fn new_types_and_defaults_need_version_3() {
    let list_of = |name| column(json!({"type": "list", "element-id": 2, "element": name}));
    assert!(needs_v3(&fields(&nested_columns())));
    assert!(needs_v3(&fields(&list_of("variant"))));
    assert!(needs_v3(&fields(&list_of("timestamp_ns"))));
    assert!(!needs_v3(&fields(&list_of("timestamp"))));
}
