use super::attachment::Attachment;
use super::{duckdb, snowflake, spark};
use crate::catalog::{Client, TableName};
use crate::model::{Format, Location};
use crate::options::Setting;

type Writer = fn(&Attachment<'_>) -> Vec<String>;

/// The statements for a mirror at `s3://b/lake/it's` of a source at `s3://b/lake/t`.
fn script(write: Writer, format: Format, table: &str, catalog: Option<&Client>) -> String {
    let mirror_root = Location::from_normal_form("s3://b/lake/it's");
    let attachment = Attachment {
        format,
        source_root: &Location::from_normal_form("s3://b/lake/t"),
        mirror_root: &mirror_root,
        metadata_file: Some(&mirror_root.join("metadata/v1.metadata.json")),
        name: &TableName { namespace: vec!["sales".into()], table: table.into() },
        catalog,
        findings: &[],
    };
    write(&attachment).join("\n")
}

#[test]
fn duckdb_has_a_function_and_a_version_parameter_for_each_format() {
    let root = Location::from_normal_form("file:///it's");
    assert_eq!(duckdb::scan(Format::Delta, &root, Some("3")), "delta_scan('/it''s', version = 3)");
    assert_eq!(
        duckdb::scan(Format::Iceberg, &root, Some("3")),
        "iceberg_scan('/it''s', snapshot_from_id = 3)"
    );
}

#[test]
fn spark_gets_a_view_where_its_catalog_would_reject_the_name() {
    assert_eq!(
        script(spark::statements, Format::Delta, "t", None),
        r"CREATE TABLE IF NOT EXISTS `t` USING delta LOCATION 's3://b/lake/it\'s';"
    );
    assert_eq!(
        script(spark::statements, Format::Delta, "a`b", None),
        r"CREATE OR REPLACE TEMPORARY VIEW `a``b` USING delta OPTIONS (path 's3://b/lake/it\'s');"
    );
}

#[test]
fn a_snowflake_volume_holds_both_the_data_and_the_mirror() {
    let script = script(snowflake::statements, Format::Iceberg, "t", None);
    assert!(script.contains("STORAGE_BASE_URL = 's3://b/lake/'"), "{script}");
    assert!(script.ends_with("\"T\" REFRESH 'it''s/metadata/v1.metadata.json';"), "{script}");
}

#[test]
fn secrets_become_placeholders() {
    let settings = [Setting::new("credential", "id:sesame"), Setting::new("header.key", "sesame")];
    let catalog = Client::new("http://localhost", &settings).unwrap();
    for write in [duckdb::statements, snowflake::statements, spark::statements] {
        let script = script(write, Format::Iceberg, "t", Some(&catalog));
        assert!(script.contains("<client secret>") && !script.contains("sesame"), "{script}");
    }
}
