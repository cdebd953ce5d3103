//! The schemas of the generated tables. Delta tables are described with Iceberg's types too.

use iceberg::spec::{NestedField, PrimitiveType, Schema, StructType, Transform, Type};

/// The types that both formats have. The decimals take 1, 4, 7 and 16 bytes as partition values.
pub fn shared_types() -> Vec<PrimitiveType> {
    use PrimitiveType::*;
    let decimal = |precision, scale| Decimal { precision, scale };
    let mut types = vec![Boolean, Int, Long, Float, Double, Date, Timestamp, Timestamptz];
    types.extend([String, Binary, decimal(2, 2), decimal(7, 0), decimal(15, 3), decimal(38, 10)]);
    types
}

/// The name of the column that [`schema`] makes for the partition type at `index`.
pub fn partition_column(index: usize) -> String {
    format!("p{index}")
}

/// An identity partition field for each of the first `count` columns of a [`schema`].
pub fn identity_partitions(count: usize) -> Vec<(String, Transform)> {
    (0..count).map(|index| (partition_column(index), Transform::Identity)).collect()
}

/// A column for each of `partition_types` and each of `data_types`, and then a struct of two
/// fields whose names need escapes in JSON.
pub fn schema(partition_types: &[PrimitiveType], data_types: &[PrimitiveType]) -> Schema {
    let mut ids = 1..;
    let mut field = |name: String, field_type: Type| {
        NestedField::optional(ids.next().unwrap(), name, field_type).into()
    };
    let mut fields = Vec::new();
    for (index, primitive) in partition_types.iter().enumerate() {
        fields.push(field(partition_column(index), primitive.clone().into()));
    }
    for (index, primitive) in data_types.iter().enumerate() {
        fields.push(field(format!("c{index}"), primitive.clone().into()));
    }
    let children = vec![
        field("a\"é".into(), PrimitiveType::Long.into()),
        field("b\\".into(), PrimitiveType::String.into()),
    ];
    fields.push(field("nested".into(), StructType::new(children).into()));
    Schema::builder().with_fields(fields).build().unwrap()
}

/// An unpartitioned schema with exactly `count` primitive fields.
pub fn wide_schema(count: usize) -> Schema {
    let types: Vec<_> = shared_types().into_iter().cycle().take(count - 2).collect();
    schema(&[], &types)
}
