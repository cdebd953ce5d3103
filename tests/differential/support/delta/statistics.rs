//! Prints and parses the `stats` of an `add` with `serde_json`, `chrono` and `arrow-cast`.

use std::collections::BTreeMap;

use arrow_array::types::Decimal128Type;
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, SecondsFormat};
use delta_kernel::schema::{DataType, PrimitiveType as DeltaType, StructType};
use fastrand::Rng;
use iceberg::spec::{
    Datum, NestedFieldRef, PrimitiveLiteral as Literal, PrimitiveType, Schema, Type,
};
use serde_json::json;
use serde_json::value::RawValue;

use super::partition_value;
use crate::support::data_file::Rows;
use crate::support::live_files::{ColumnMetrics, Value};
use crate::support::random::{one_in, pick};

/// The statistics of `rows`. Their order and white space vary, as they do between writers.
pub fn print(rng: &mut Rng, schema: &Schema, rows: &Rows) -> String {
    let fields = schema.as_struct().fields();
    let minimum = |rng: &mut Rng, id| print_bound(rng, &rows.bounds(id)?.0);
    // Spark ranks NaN above every number.
    let maximum = |rng: &mut Rng, id| match rows.nan_count(id) {
        0 => print_bound(rng, &rows.bounds(id)?.1),
        _ => Some(json!("NaN").to_string()),
    };
    let null_count = |_: &mut Rng, id| Some(rows.null_count(id).to_string());
    let members = vec![
        ("numRecords", rows.count.to_string()),
        ("minValues", print_struct(rng, fields, &minimum)),
        ("maxValues", print_struct(rng, fields, &maximum)),
        ("nullCount", print_struct(rng, fields, &null_count)),
    ];
    print_object(rng, members)
}

fn print_struct(
    rng: &mut Rng,
    fields: &[NestedFieldRef],
    statistic: &dyn Fn(&mut Rng, i32) -> Option<String>,
) -> String {
    let mut members = Vec::new();
    for field in fields {
        let value = match &*field.field_type {
            Type::Struct(nested) => Some(print_struct(rng, nested.fields(), statistic)),
            _ => statistic(rng, field.id),
        };
        members.extend(value.map(|value| (field.name.as_str(), value)));
    }
    print_object(rng, members)
}

fn print_object(rng: &mut Rng, mut members: Vec<(&str, String)>) -> String {
    if one_in(rng, 3) {
        rng.shuffle(&mut members);
    }
    let (colon, comma) = pick(rng, &[(":", ","), (":", ","), (": ", ", "), (" : ", ",\n")]);
    let members = members.iter().map(|(key, value)| format!("{}{colon}{value}", json!(key)));
    format!("{{{}}}", members.collect::<Vec<_>>().join(comma))
}

fn print_bound(rng: &mut Rng, datum: &Datum) -> Option<String> {
    let text = match (datum.literal(), datum.data_type()) {
        (Literal::Binary(_), _) => return None,
        (Literal::Long(micros), PrimitiveType::Timestamp) => {
            DateTime::from_timestamp_micros(*micros)?.format("%FT%T%.3f").to_string()
        }
        (Literal::Long(micros), PrimitiveType::Timestamptz) => {
            let time = DateTime::from_timestamp_micros(*micros)?;
            // An earlier time with an offset is a known difference, which has its own test.
            let minutes = if time.year() > 1972 { pick(rng, &[0, -480, 345]) } else { 0 };
            let time = time.with_timezone(&FixedOffset::east_opt(minutes * 60)?);
            time.to_rfc3339_opts(SecondsFormat::Millis, true)
        }
        _ => partition_value::print(rng, datum),
    };
    let is_string = datum.data_type() == &PrimitiveType::String;
    let is_number_or_boolean = !is_string && serde_json::from_str::<&RawValue>(&text).is_ok();
    Some(if is_number_or_boolean { text } else { json!(text).to_string() })
}

/// The members of an object, each as the text that it has there.
type Object<'a> = BTreeMap<String, &'a RawValue>;

/// The record count, and the null count and bounds of each column.
pub fn parse(text: &str, schema: &StructType) -> (u64, BTreeMap<String, ColumnMetrics>) {
    let stats: Object<'_> = serde_json::from_str(text).expect(text);
    let mut metrics = BTreeMap::<String, ColumnMetrics>::new();
    for statistic in ["minValues", "maxValues", "nullCount"] {
        let Some(object) = stats.get(statistic) else { continue };
        for (name, primitive, json) in leaves(object, schema) {
            let column = metrics.entry(name).or_default();
            match statistic {
                "minValues" => column.lower_bound = Some(parse_bound(json, primitive)),
                "maxValues" => column.upper_bound = Some(parse_bound(json, primitive)),
                _ => column.null_count = Some(json.parse().unwrap()),
            }
        }
    }
    (stats["numRecords"].get().parse().unwrap(), metrics)
}

/// The name, type and JSON text of each primitive value in `object`.
fn leaves<'a>(
    object: &'a RawValue,
    schema: &'a StructType,
) -> Vec<(String, &'a DeltaType, &'a str)> {
    let mut found = Vec::new();
    for (name, value) in serde_json::from_str::<Object<'a>>(object.get()).unwrap() {
        match schema.field(&name).expect(&name).data_type() {
            DataType::Primitive(primitive) => found.push((name, primitive, value.get())),
            DataType::Struct(nested) => {
                for (child, primitive, json) in leaves(value, nested) {
                    found.push((format!("{name}.{child}"), primitive, json));
                }
            }
            other => panic!("{name} is a {other}, which has no statistics"),
        }
    }
    found
}

fn parse_bound(json: &str, primitive: &DeltaType) -> Value {
    let string = || serde_json::from_str::<String>(json).expect(json);
    // JSON has no numbers for NaN and the infinities, so they are strings.
    let float = || serde_json::from_str::<f64>(json).unwrap_or_else(|_| string().parse().unwrap());
    Value(match primitive {
        DeltaType::Boolean => Literal::Boolean(serde_json::from_str(json).unwrap()),
        DeltaType::Integer => Literal::Int(serde_json::from_str(json).unwrap()),
        DeltaType::Long => Literal::Long(serde_json::from_str(json).unwrap()),
        DeltaType::Float => Literal::Float((float() as f32).into()),
        DeltaType::Double => Literal::Double(float().into()),
        DeltaType::String => Literal::String(string()),
        DeltaType::Date => Literal::Int(string().parse::<NaiveDate>().unwrap().to_epoch_days()),
        DeltaType::Timestamp => {
            Literal::Long(DateTime::parse_from_rfc3339(&string()).unwrap().timestamp_micros())
        }
        DeltaType::TimestampNtz => {
            Literal::Long(string().parse::<NaiveDateTime>().unwrap().and_utc().timestamp_micros())
        }
        DeltaType::Decimal(decimal) => {
            let (precision, scale) = (decimal.precision(), decimal.scale().cast_signed());
            let parsed = arrow_cast::parse::parse_decimal::<Decimal128Type>(json, precision, scale);
            Literal::Int128(parsed.unwrap())
        }
        other => panic!("a {other} column has the bound {json}"),
    })
}
