use apache_avro::Codec;
use serde_json::{Value as Json, json};

use super::*;

fn read_longs(file: Vec<u8>) -> Decoded<Vec<i64>> {
    let mut container = Container::open(file.into(), &SchemaCache::new(&[]))?;
    let mut longs = Vec::new();
    while let Some(block) = container.next_block()? {
        block.each_record(|decoder| {
            longs.extend(decoder.long(&container.schema)?);
            Ok(())
        })?;
    }
    Ok(longs)
}

fn write_longs(longs: &[i64], codec: Codec) -> Vec<u8> {
    let mut records = vec![Vec::new(); longs.len()];
    for (record, long) in records.iter_mut().zip(longs) {
        record.long(*long);
    }
    let records: Vec<_> = records.iter().map(Vec::as_slice).collect();
    write_container("\"long\"", &[], &records, codec).unwrap()
}

fn parse(schema: &Json) -> Decoded<std::sync::Arc<Type>> {
    SchemaCache::new(&[("status", 0)]).parse(schema.to_string().as_bytes())
}

#[test]
fn every_codec_is_read() {
    let longs = [0, -1, 64, i64::MIN, i64::MAX];
    for codec in ["null", "deflate", "snappy", "zstandard", "bzip2"] {
        let file = write_longs(&longs, codec.parse().unwrap());
        assert_eq!(read_longs(file).unwrap(), longs, "{codec}");
    }
}

#[test]
fn apache_avro_reads_a_file_of_several_blocks() {
    let longs: Vec<_> = (i64::MAX - 30_000..i64::MAX).collect();
    let file = write_longs(&longs, fast_deflate());
    let values = apache_avro::Reader::new(&file[..]).unwrap().map(Result::unwrap);
    assert!(values.eq(longs.into_iter().map(Into::into)));
}

#[test]
fn a_truncated_block_is_an_error() {
    let mut file = write_longs(&[1, 2], Codec::Null);
    file.pop();
    assert_eq!(read_longs(file).unwrap_err().to_string(), "it is truncated");
}

#[test]
fn a_missing_id_is_found_by_name_except_in_a_partition() {
    let status = json!({"name": "status", "type": "int"});
    let partition = record("r102", vec![status.clone(), required(1000, "my col", "int")]);
    let schema = parse(&record("entry", vec![status, required(102, "partition", partition)]));
    let schema = schema.unwrap();
    let ids = |record: &Type| record.fields().iter().map(|field| field.id).collect::<Vec<_>>();
    assert_eq!(ids(&schema), [Some(0), Some(102)]);
    assert_eq!(ids(schema.field(102).unwrap()), [None, Some(1000)]);
}

#[test]
fn a_named_type_can_be_used_again_but_not_without_limit() {
    let doubled = |levels: usize| {
        let mut schema = record("level0", Vec::new());
        for level in 0..levels {
            let again = required(2, "b", format!("level{level}"));
            schema = record(&format!("level{}", level + 1), vec![required(1, "a", schema), again]);
        }
        schema
    };
    assert_eq!(parse(&doubled(2)).unwrap().field(2).unwrap().fields().len(), 2);
    for schema in [doubled(16), record("r", vec![optional(1, "next", "r")])] {
        assert_eq!(parse(&schema).unwrap_err().to_string(), "its schema is recursive or too large");
    }
}

#[test]
fn a_huge_array_of_nulls_is_an_error() {
    let mut bytes = Vec::new();
    bytes.long(i64::MAX);
    let error = Decoder::new(&bytes).skip(&Type::Array(Box::new(Type::Null))).unwrap_err();
    assert_eq!(error.to_string(), "an array has items that take no bytes");
}
