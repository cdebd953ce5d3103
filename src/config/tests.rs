use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::keys::keys_of;
use super::*;
use crate::options::LogFormat;

fn options<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// The options of a file's only table.
fn only_table(text: &str, overrides: Value) -> Options {
    let mut groups = Config::parse(text).unwrap().tables(&[], &options(overrides)).unwrap();
    assert_eq!(groups.len(), 1);
    groups.remove(0).1
}

fn error_of(text: &str) -> String {
    Config::parse(text).unwrap_err().to_string()
}

#[test]
fn every_visible_flag_is_a_key() {
    fn check<T: clap::Args + DeserializeOwned>() {
        let command = T::augment_args(clap::Command::new("test"));
        let visible = command.get_arguments().filter(|flag| !flag.is_hide_set());
        let flags: Vec<_> = visible.filter_map(clap::Arg::get_long).collect();
        assert_eq!(flags, keys_of::<T>());
    }
    check::<Options>();
    check::<ServerOptions>();
    check::<VerifyOptions>();
}

#[test]
fn overrides_beat_the_table_which_beats_the_defaults() {
    let text = "
        name: default.*
        keep-versions: 1
        keep-for: 1d
        exclude-column: [a, b]
        tables:
          - {source: /t, keep-versions: 2, keep-for: 2d, exclude-column: c}";
    let expected =
        json!({"name": "default.*", "keep-versions": 2, "keep-for": "3d", "exclude-column": "c"});
    assert_eq!(only_table(text, json!({"keep-for": "3d"})), options(expected));
}

#[test]
fn a_table_can_cancel_a_default() {
    let text = "
        tables:
          - {source: /t, recursive: false, exclude-column: [], catalog: null}
        recursive: true
        exclude-column: a
        catalog: http://localhost:1";
    assert_eq!(only_table(text, json!({})), Options::default());
}

#[test]
fn settings_add_up() {
    let text = "
        storage-option: {a: default, b: default}
        catalog-option: {token: t}
        tables:
          - {source: /t, storage-option: [b=table, c=table]}";
    let expected = json!({
        "storage-option": ["a=default", "b=default", "b=table", "c=table", "c=override"],
        "catalog-option": "token=t",
    });
    assert_eq!(only_table(text, json!({"storage-option": "c=override"})), options(expected));
}

#[test]
fn logins_are_replaced_and_reader_settings_add_up() {
    let config = Config::parse("{listen: 'a:1', login: token=old, reader-option: a=1}").unwrap();
    assert_eq!(
        config.server_options(&options(json!({"login": "token=new"}))),
        options(json!({"listen": "a:1", "login": "token=new"}))
    );
    assert_eq!(
        config.verify_options(&options(json!({"reader-option": "b=2"}))),
        options(json!({"reader-option": ["a=1", "b=2"]}))
    );
}

#[test]
fn scalars_stay_as_they_were_typed() {
    let text = "
        name: 1.10
        target: True
        exclude-column: [no, 007, 'null']
        storage-option: {key: 1e3}
        dry-run: TRUE
        rebuild: False
        tables: /t";
    let expected = json!({
        "name": "1.10", "target": "True", "exclude-column": ["no", "007", "null"],
        "storage-option": "key=1e3", "dry-run": true,
    });
    assert_eq!(only_table(text, json!({})), options(expected));
}

#[test]
fn a_byte_order_mark_and_crlf_are_accepted() {
    let text = "\u{feff}jobs: 2\r\ntables:\r\n  - /t\r\n";
    assert_eq!(only_table(text, json!({})), options(json!({"jobs": 2})));
}

#[test]
fn a_shared_target_is_the_parent_of_the_mirrors() {
    let text = "{target: /out, tables: [/a, /b, {source: /c, target: /own}]}";
    let config = Config::parse(text).unwrap();
    let summary = |sources: &[String]| -> Vec<_> {
        let groups = config.tables(sources, &Options::default()).unwrap();
        groups.iter().map(|(group, options)| (group.join(" "), options.target_is_parent)).collect()
    };
    assert_eq!(summary(&[]), [("/a /b".into(), true), ("/c".into(), false)]);
    assert_eq!(summary(&["/a".into()]), [("/a".into(), true)]);
    assert_eq!(summary(&["file:/c/".into()]), [("file:/c/".into(), false)]);
    assert!(!only_table("{target: /out, tables: [/a]}", json!({})).target_is_parent);
}

#[test]
fn no_table_at_all_is_an_error() {
    let error = Config::parse("").unwrap().tables(&[], &Options::default()).unwrap_err();
    assert!(error.to_string().starts_with("no source is given"), "{error}");
}

#[test]
fn the_commands_keys_are_read() {
    let text = "{json: true, log-format: json, shutdown-timeout: 3s, junit: out.xml}";
    let expected = CommandOptions {
        json: true,
        log_format: Some(LogFormat::Json),
        shutdown_timeout: Some(Duration::from_secs(3)),
        junit: Some("out.xml".into()),
        html: None,
    };
    assert_eq!(Config::parse(text).unwrap().command_options(), &expected);
}

#[test]
fn an_error_gives_its_line() {
    let cases = [
        ("jobs: 2\n\ntaget: x", "line 3: taget is not a key of the config. Did you mean target?"),
        ("jobs: 2\nkeep-for: soon\nname: a.b", "line 2: keep-for: invalid value 'soon'"),
        ("jobs: 2\nlog-format: xml", "line 2: log-format: invalid value 'xml'"),
        ("tables:\n- source: /t\n  to: hudi", "line 3: to: invalid value 'hudi'"),
        ("tables:\n- source: /t\n  jobs: 2", "line 3: jobs is not a key of a table"),
        ("tables:\n- /t\n- history: all", "line 3: a table needs a source"),
        ("jobs: 1\n'jobs': 2", "line 2: duplicated key"),
        ("jobs: 1\n---\njobs: 2", "line 3: a second YAML document"),
        ("- /t", "line 1: the config must be a map"),
        ("login:\n  a: b\n  token: [hunter2]", "line 3: each entry of login must be one value"),
        ("jobs: 1\nlogin: hunter2", "line 2: login: expected KEY=VALUE"),
        ("catalog: {token: hunter2}", "line 1: catalog: expected one value, but found a map"),
        ("sourceFormat: DELTA\ntargetFormats: [hudi]", "line 2: targetFormats has HUDI"),
        ("sourceFormat: DELTA\ntargetFormats: [DELTA]", "line 1: sourceFormat and targetFormats"),
    ];
    for (text, expected) in cases {
        let error = error_of(text);
        assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn xtables_datasets_become_named_tables() {
    let text = "
        sourceFormat: ICEBERG
        targetFormats: [ICEBERG, delta]
        datasets:
          - {tableBasePath: /a, tableName: a, namespace: my.db, partitionSpec: 'day:VALUE'}
          - {tableBasePath: /b, tableName: b, namespace: null}
          - {tableBasePath: /c, namespace: db}
          - {tableBasePath: /d}";
    let tables = Config::parse(text).unwrap().tables;
    let names: Vec<_> = tables.iter().map(|table| table.options.name.as_deref()).collect();
    assert_eq!(names, [Some("my.db.a"), Some("default.b"), Some("db.*"), None]);
    assert_eq!(tables[3].source, "/d");
    assert_eq!(tables[3].options, options(json!({"to": "delta"})));
}

#[test]
fn load_names_the_file_in_its_errors() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("lake.yaml");
    let error = Config::load(&path).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot read {}", path.display())), "{error}");

    std::fs::write(&path, "jobs: many").unwrap();
    let error = Config::load(&path).unwrap_err().to_string();
    assert!(error.starts_with(&format!("{}, line 1: jobs: ", path.display())), "{error}");
}
